// twite verify
#include "commands.h"
#include "files/npy.h"
#include "inputs.h"
#include "load.h"
#include "sources.h"
#include "terminal.h"
#include "twite/files.h"

namespace twite::cli {
namespace {

std::vector<std::string> save(const Departure& departure, const std::string& folder,
                              const std::vector<std::string>& sources) {
  PendingFiles files;
  std::vector<std::string> paths;
  const auto add = [&](const std::string& name, std::string_view contents) {
    files.add(paths.emplace_back(formatted("{}/{}", folder, name)), contents);
  };
  const auto [format, bytes] = serialize_departure(departure);
  add(formatted("layer.{}", format), bytes);
  for (int i = 0; const Tensor& input : departure.inputs) {
    add(formatted("input{}.npy", i++), encode_npy(input));
  }
  for (int i = 0; const Tensor& output : departure.outputs) {
    add(formatted("expected{}.npy", i++), encode_npy(output));
  }
  require_separate(sources, paths);
  files.commit();
  return paths;
}

}  // namespace

VerifiedModel verify(const Options& options) {
  const Model model = load_protected(options);
  require_runnable(model);
  const Feed feed(model.inputs, options, Feed::Missing::kSeed);
  VerifiedModel report{verify_model(model, feed.views(), {options.session, options.tolerance})};
  if (!report.departure) return report;
  report.failure = formatted("{}: {}", model.name, *report.departure);
  try {
    std::vector<std::string> sources = model.paths;
    sources.insert(sources.end(), feed.paths().begin(), feed.paths().end());
    if (!options.output_folder.empty()) {
      report.files = save(*report.departure, options.output_folder, sources);
    }
  } catch (const Error& error) {  // The finding matters more than its file.
    report.notes.push_back(formatted("the layer was not saved: {}", error.what()));
  }
  return report;
}

ComparedModels compare(const Options& options) {
  const Model model = load_protected(options);
  const Model other = zip::load_model(options.against, {.memory_limit = options.load.memory_limit});
  std::optional<Feed> feed;
  if (!options.inputs.empty()) feed.emplace(model.inputs, options, Feed::Missing::kSeed);
  if (!feed) note("the inputs are seeded noise; real ones give more telling errors");
  ComparedModels report{compare_models(model, other, feed ? feed->views() : Inputs(),
                                       {options.session, options.tolerance}),
                        options.model, options.against};
  if (report.departure) {
    report.failure =
        formatted("{} departs from {}, first at {}: the error is {}, and the tolerance {}",
                  report.other, report.model, report.departure->layer,
                  significant(report.departure->error), report.tolerance);
  }
  return report;
}

}  // namespace twite::cli
