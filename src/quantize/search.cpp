#include "quantize/search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/sizes.h"

namespace twite::quant {
namespace {

constexpr size_t kMaxPruningTrials = 64;

std::vector<size_t> indices(size_t count) {
  std::vector<size_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

std::vector<double> measure_harms(size_t layers, const std::function<double(LayerIndices)>& error,
                                  const Progress& progress) {
  struct Group {
    LayerIndices members;
    double error;
  };
  const std::vector<size_t> all = indices(layers);
  const size_t trials = std::min(layers, kMaxHarmTrials);
  std::vector<double> harms(layers);
  std::vector<Group> groups;  // Of several layers.
  size_t done = 0;
  const auto measure = [&](LayerIndices members) {
    const double harm = error(members);
    for (const size_t i : members) harms[i] = harm / std::sqrt(static_cast<double>(members.size()));
    if (members.size() > 1) groups.push_back({members, harm});
    if (progress) progress("ranking layers", ++done, trials);
  };

  // Half of the trials go to the first groups.
  const size_t first = layers == trials ? layers : trials / 2;
  for (size_t i = 0; i < first; ++i) {
    const size_t begin = i * layers / first;
    measure(LayerIndices(all).subspan(begin, (i + 1) * layers / first - begin));
  }
  for (size_t left = trials - first; left > 0; left -= 2) {
    const auto worst =
        std::max_element(groups.begin(), groups.end(),
                         [](const Group& a, const Group& b) { return a.error < b.error; });
    const LayerIndices members = worst->members;
    groups.erase(worst);
    measure(members.first(members.size() / 2));
    measure(members.subspan(members.size() / 2));
  }
  return harms;
}

std::optional<std::vector<size_t>> fewest_layers(std::span<const double> harms,
                                                 const std::function<bool(LayerIndices)>& suffices,
                                                 const Progress& progress) {
  if (suffices({})) return std::vector<size_t>();
  std::vector<size_t> kept = indices(harms.size());
  std::stable_sort(kept.begin(), kept.end(),
                   [&](size_t a, size_t b) { return harms[a] > harms[b]; });

  size_t too_few = 0, enough = kept.size();
  const auto halvings = static_cast<size_t>(std::bit_width(enough));
  for (size_t step = 1; step <= halvings; ++step) {
    if (const size_t middle = (too_few + enough) / 2; middle > too_few) {
      (suffices(LayerIndices(kept).first(middle)) ? enough : too_few) = middle;
    }
    if (progress) progress("choosing layers", step, halvings);
  }
  if (enough == 0) return {};
  kept.resize(enough);

  // The last is needed, or the list would be shorter. Try without the others, least harmful first.
  const size_t stride = std::max<size_t>(ceil_div(enough - 1, kMaxPruningTrials), 1);
  for (size_t end = enough - 1; end > 0;) {
    const size_t begin = end - std::min(end, stride);
    std::vector<size_t> fewer = kept;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(begin),
                fewer.begin() + static_cast<ptrdiff_t>(end));
    if (suffices(fewer)) kept = std::move(fewer);
    end = begin;
    if (progress) progress("pruning the choice", enough - 1 - end, enough - 1);
  }
  if (kept.size() == harms.size()) return {};
  return kept;
}

}  // namespace twite::quant
