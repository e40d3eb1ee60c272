#include "verify.h"

#include "files/npy.h"
#include "inputs.h"
#include "load.h"
#include "terminal.h"
#include "twite/files.h"

namespace twite::cli {
namespace {

std::vector<std::string> save(const Departure& departure, const std::string& folder) {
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
  files.commit();
  return paths;
}

void print_matches(std::string_view title, std::span<const LayerMatch> matches) {
  Table table("rll");
  for (const auto& [layer, other, error, transposed] : matches) {
    table.add({significant(error), printable(layer.name),
               (other.name == layer.name ? "" : "= " + printable(other.name)) +
                   (transposed ? " (transposed)" : "")});
  }
  print_line(title);
  table.print("  ");
}

}  // namespace

VerifiedModel verify(const Options& options) {
  const Model model = zip::load_model(options.model, options.load);
  require_runnable(model);
  const Feed feed(model.inputs, options, Feed::Missing::kSeed);
  VerifiedModel report{verify_model(model, feed.views(), {options.session, options.tolerance})};
  if (!report.departure) return report;
  report.failure = formatted("{}: {}", model.name, *report.departure);
  try {
    if (!options.output_folder.empty())
      report.files = save(*report.departure, options.output_folder);
  } catch (const Error& error) {  // The finding matters more than its file.
    report.notes.push_back(formatted("the layer was not saved: {}", error.what()));
  }
  return report;
}

ComparedModels compare(const Options& options) {
  const Model model = zip::load_model(options.model, options.load);
  const Model other = zip::load_model(options.against, {});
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

void print_text(const VerifiedModel& report) {
  const auto largest = [](double error) {
    return error == 0 ? "" : formatted("floats are {}", Difference{error});
  };
  Table table("lrl");
  table.add({"passes", std::to_string(report.passes), ""});
  table.add({"rewrites", std::to_string(report.rewrites), largest(report.pass_error)});
  table.add({"steps", std::to_string(report.steps), largest(report.step_error)});
  print_line("checked");
  table.print("  ");

  Table outputs("ll");
  for (const auto& [name, difference] : report.outputs) {
    outputs.add({printable(name), to_string(difference)});
  }
  print_line("\nwhole run");
  outputs.print("  ");

  if (!report.departure) {
    print_line("\nnothing departs from the reference");
  } else if (!report.departure->layers.empty()) {
    print_line("\nfirst departure");
    for (const Layer& layer : report.departure->layers) print_line(formatted("  {}", layer));
  }
  if (!report.files.empty()) print_line("\nsaved");
  for (const std::string& file : report.files) print_line("  " + file);
  for (const std::string& text : report.notes) note(text);
}

void print_text(const ComparedModels& report) {
  print_matches("layers, with the norm of the difference over that of the first's", report.layers);
  print_matches("\noutputs", report.outputs);
  print_line(formatted("\n{} matched; not matched, as when fused: {} of {}, and {} of {}",
                       report.layers.size(), report.unmatched.size(), report.model,
                       report.unmatched_in_other.size(), report.other));
}

}  // namespace twite::cli
