#include "quantize/histogram.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace twite::quant {
namespace {

constexpr int kDroppedBits = 17, kPerOctave = 1 << (23 - kDroppedBits);

constexpr int key_of(float x) {
  return static_cast<int>((std::bit_cast<uint32_t>(x) & INT32_MAX) >> kDroppedBits);
}

constexpr int kFirstKey = key_of(0x1p-40F);  // The first bin counts as zero.
constexpr int kHugeBin = key_of(0x1p40F) - kFirstKey;

// Exporters hide positions from a softmax with -10000, -65504 or -1e9 as well as with infinity.
constexpr int kMaskBin = key_of(8192) - kFirstKey, kMaskGap = 4 * kPerOctave;

float bottom_of(int bin) {
  return std::bit_cast<float>(static_cast<uint32_t>(bin + kFirstKey) << kDroppedBits);
}

// A limit for one sign, and what follows from it.
struct Cut {
  double limit = 0;
  double clipping_error = 0;
  double rounded = 0;  // How many values are within it, besides zeros.
};

}  // namespace

Histogram::Side::Side() : counts(kHugeBin + 1) {}

// A mask is a large value with nothing just below it.
int Histogram::Side::end_of_ordinary(bool may_hold_mask) const {
  int end = 1;
  for (int bin = 1; bin < kHugeBin; ++bin) {
    if (counts[bin] == 0) continue;
    if (may_hold_mask && bin >= kMaskBin && bin - end >= kMaskGap) break;
    end = bin + 1;
  }
  return end;
}

float Histogram::Side::top_of(int bin) const {
  return bin == 0 ? 0 : std::min(bottom_of(bin + 1), largest);
}

void Histogram::add(std::span<const float> values) {
  const std::array counts = {sides_[0].counts.data(), sides_[1].counts.data()};
  float high = sides_[0].largest, low = -sides_[1].largest;
  for (const float x : values) {
    const int bin = std::clamp(key_of(x) - kFirstKey, 0, kHugeBin);
    ++counts[std::signbit(x)][bin];
    if (bin == kHugeBin) continue;
    high = std::max(high, x);
    low = std::min(low, x);
  }
  sides_[0].largest = high;
  sides_[1].largest = -low;
}

std::array<int, 2> Histogram::ends() const {
  return {sides_[0].end_of_ordinary(false), sides_[1].end_of_ordinary(true)};
}

bool Histogram::is_unbounded() const {
  return sides_[0].counts.back() + sides_[1].counts.back() > 0 ||
         sides_[1].end_of_ordinary(true) != sides_[1].end_of_ordinary(false);
}

Range Histogram::min_max() const {
  const auto [above, below] = ends();
  return {-sides_[1].top_of(below - 1), sides_[0].top_of(above - 1)};
}

Range Histogram::percentile(double kept) const {
  const std::array<int, 2> end = ends();
  double total = 0;
  for (const int sign : {0, 1}) {
    total +=
        std::accumulate(sides_[sign].counts.begin(), sides_[sign].counts.begin() + end[sign], 0.0);
  }
  const int tails = std::max((end[0] > 1) + (end[1] > 1), 1);
  const auto limit = [&](int sign) {
    double spare = total * (100 - kept) / 100 / tails;
    int bin = end[sign] - 1;
    while (bin > 0 && (spare -= static_cast<double>(sides_[sign].counts[bin])) >= 0) --bin;
    return sides_[sign].top_of(bin > 0 ? bin : end[sign] - 1);  // A rare sign is not dropped whole.
  };
  return {-limit(1), limit(0)};
}

Range Histogram::least_error(int bits) const {
  constexpr int kSearchedBins = 4 * kPerOctave;
  const std::array<int, 2> end = ends();
  std::array<std::vector<Cut>, 2> cuts;
  for (const int sign : {0, 1}) {
    const Side& side = sides_[sign];
    const double all =
        std::accumulate(side.counts.begin() + 1, side.counts.begin() + end[sign], 0.0);
    double clipped = 0, sum = 0, squares = 0;
    for (int bin = end[sign] - 1; bin >= std::max(end[sign] - kSearchedBins, 0); --bin) {
      const double limit = side.top_of(bin), middle = (bottom_of(bin) + limit) / 2;
      cuts[sign].push_back(
          {limit, squares - 2 * limit * sum + limit * limit * clipped, all - clipped});
      const auto count = static_cast<double>(side.counts[bin]);
      clipped += count;
      sum += count * middle;
      squares += count * middle * middle;
    }
  }
  Range best;
  double least = INFINITY;
  const double steps = std::ldexp(1, bits) - 1;
  for (const Cut& high : cuts[0]) {
    for (const Cut& low : cuts[1]) {
      const double step = (high.limit + low.limit) / steps;
      const double error = high.clipping_error + low.clipping_error +
                           (high.rounded + low.rounded) * step * step / 12;
      if (error >= least) continue;
      least = error;
      best = {-static_cast<float>(low.limit), static_cast<float>(high.limit)};
    }
  }
  return best;
}

}  // namespace twite::quant
