// twite run
#include <cmath>
#include <filesystem>
#include <numeric>

#include "commands.h"
#include "files/file.h"
#include "files/labels.h"
#include "files/npy.h"
#include "files/png.h"
#include "inputs.h"
#include "sources.h"
#include "terminal.h"
#include "twite/files.h"
#include "zip.h"

namespace twite::cli {
namespace {

constexpr size_t kValuesShown = 12;

OutputSummary summarize(const std::string& name, const ConstView& view) {
  const std::vector<double> values = to_reals(as_real_parts(view));
  OutputSummary summary{.name = name, .type = view.type, .min = NAN, .max = NAN};
  for (const double value : values) {
    if (summary.first.size() < kValuesShown) summary.first.push_back(value);
    summary.min = std::fmin(summary.min, value);
    summary.max = std::fmax(summary.max, value);
    summary.mean += value;
  }
  summary.mean = values.empty() ? NAN : summary.mean / static_cast<double>(values.size());
  return summary;
}

// Empty if the labels are for another number of classes.
std::vector<RankedClass> best_classes(const ConstView& output, const Labels& labels, int top) {
  const auto names = labels.for_classes(static_cast<size_t>(output.type.elements()));
  if (!names) return {};
  const std::vector<double> scores = to_reals(output);
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](size_t i) { return std::isnan(scores[i]) ? -HUGE_VAL : scores[i]; };
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return rank(a) > rank(b); });
  order.resize(std::min(order.size(), static_cast<size_t>(top)));
  std::vector<RankedClass> classes;
  for (const size_t index : order) classes.push_back({index, (*names)[index], scores[index]});
  return classes;
}

// Ranks the first output whose size fits the labels.
std::vector<RankedClass> by_given_labels(std::span<const ConstView> outputs, const Labels& labels,
                                         const Options& options) {
  std::string sizes;
  for (const ConstView& output : outputs) {
    sizes += formatted("{}{}", sizes.empty() ? "" : " or ", output.type.elements());
    std::vector<RankedClass> classes = best_classes(output, labels, options.top);
    if (!classes.empty()) return classes;
  }
  fail("{} has {} labels, but the model gives {} scores", options.labels, labels.size(), sizes);
}

// Ranks the first output that is one row of scores with labels of its own. The run has succeeded,
// so labels that cannot be read cost only a note.
std::vector<RankedClass> by_appended_labels(std::span<const ConstView> outputs,
                                            const std::vector<TensorInfo>& infos,
                                            const Options& options) {
  constexpr uint64_t kMaxAppendedBytes = 64 << 20;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = infos[i].metadata.labels_file;
    if (name.empty() || !outputs[i].shape().contains(outputs[i].type.elements())) continue;
    try {
      zip::Files files = zip::Archive(options.model).unpack(kMaxAppendedBytes);
      require(files.contains(name), "the model's zip archive lacks it");
      const Labels labels(std::move(files[name]), "it");
      std::vector<RankedClass> classes = best_classes(outputs[i], labels, options.top);
      require(!classes.empty(), "it has {} labels for {} scores", labels.size(),
              outputs[i].type.elements());
      return classes;
    } catch (const Error& error) {
      note(formatted("the label file {} is not used: {}", in_quotes(name), error.what()));
    }
  }
  return {};
}

}  // namespace

RunReport run(const Options& options) {
  Session session(load_protected(options), options.session);
  std::optional<Labels> labels;
  if (!options.labels.empty()) labels.emplace(read_file(options.labels), options.labels);
  protect({options.labels}, options);
  const Feed feed(session.inputs(), options, Feed::Missing::kRefuse);
  const std::span<const ConstView> outputs = session.run(feed.views());

  RunReport report;
  report.classes = labels ? by_given_labels(outputs, *labels, options)
                          : by_appended_labels(outputs, session.outputs(), options);
  const std::filesystem::path target = options.output_folder;
  const bool draws = extension_of(target) == ".png";
  const auto drawn = std::ranges::find_if(outputs, is_picture, &ConstView::shape);
  require(!draws || drawn != outputs.end(), "cannot write {}: no output has the shape of a picture",
          options.output_folder);
  PendingFiles files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    OutputSummary& summary =
        report.outputs.emplace_back(summarize(session.outputs()[i].name, outputs[i]));
    if (target.empty() || (draws && &outputs[i] != &*drawn)) continue;
    summary.file = draws ? target : target / formatted("{}.npy", i);
    require_separate(feed.paths(), {summary.file});
    files.add(summary.file, draws ? encode_png(outputs[i], summary.name) : encode_npy(outputs[i]));
  }
  files.commit();
  return report;
}

}  // namespace twite::cli
