// Prints reports for people. Every name from a file goes through printable().
#include "reports.h"
#include "terminal.h"

namespace twite::cli {
namespace {

std::string brief(const Type& type) {
  return formatted("{}{}", type.dtype(), type.ranked ? to_string(type.shape) : "[...]");
}

std::string layer_names(const std::vector<Layer>& layers) {
  if (layers.empty()) return "";
  const size_t more = layers.size() - 1;
  // TFLite's converter joins the names of all that it fused, which can fill several lines.
  constexpr size_t kLongest = 64;
  const std::string& name = layers[0].name;
  return printable(name.substr(0, kLongest)) + (name.size() > kLongest ? "..." : "") +
         (more > 0 ? formatted(" (+{})", more) : "");
}

// In billions a second; blank where there is nothing to count.
std::string rate(int64_t amount, double seconds) {
  return amount > 0 && seconds > 0 ? fixed(static_cast<double>(amount) / seconds / 1e9, 1) : "";
}

std::string percent(double part, double whole, int decimals) {
  return whole > 0 ? fixed(part / whole * 100, decimals) + "%" : "";
}

void print_setting(const Setting& setting) {
  print_line(formatted("{}: {}, {} thread{}, {} run{}", printable(setting.model),
                       setting.instruction_set, setting.threads, setting.threads == 1 ? "" : "s",
                       setting.runs, setting.runs == 1 ? "" : "s"));
  if (setting.device) print_line("on " + printable(setting.device->name));
}

void print_section(std::string_view title, const Table& table) {
  if (table.empty()) return;
  print_line(formatted("\n{}", title));
  table.print("  ");
}

std::string listed(const std::vector<float>& numbers) {
  std::string text;
  for (const float number : numbers) text += formatted("{}{}", text.empty() ? "" : ",", number);
  return text;
}

Table tensor_table(const std::vector<TensorInfo>& tensors) {
  Table table("lll");
  for (const auto& [name, type, default_shape, metadata, alias] : tensors) {
    std::string details;
    if (type.element.per_axis()) {
      details = formatted("quantized along axis {}  ", type.element.quantization()->axis);
    } else if (type.element.is_quantized()) {
      details =
          formatted("scale {}, zero point {}  ", type.element.scale(), type.element.zero_point());
    }
    if (default_shape != type.shape) details += formatted("by default {}  ", default_shape);
    if (!metadata.mean.empty()) details += formatted("mean {}  ", listed(metadata.mean));
    if (!metadata.deviation.empty()) details += formatted("std {}  ", listed(metadata.deviation));
    if (!metadata.labels_file.empty()) details += "labels " + printable(metadata.labels_file);
    const bool has_alias = !alias.empty() && alias != name;
    table.add(
        {printable(has_alias ? formatted("{} ({})", name, alias) : name), brief(type), details});
  }
  return table;
}

void print_contents(const Model& model) {
  Table signatures("ll");
  for (const std::string& name : model.signatures) {
    signatures.add({printable(name), name == model.signature ? "shown here" : ""});
  }
  if (!model.signatures.empty()) print_section("signatures", signatures);
  print_section("inputs", tensor_table(model.inputs));
  print_section("outputs", tensor_table(model.outputs));

  Table operators("rl");
  for (const auto& [name, count] : model.operator_counts) {
    operators.add({std::to_string(count), printable(name)});
  }
  print_section("operators", operators);
}

Table limits_table(const MachineLimits& limits) {
  Table table("lrl");
  table.add({"float", fixed(limits.float_multiply_adds / 1e9, 1), "GMAC/s"});
  table.add({"8-bit", fixed(limits.integer_multiply_adds / 1e9, 1), "GMAC/s"});
  for (const auto& [bytes, speed] : limits.copies) {
    table.add({"copy within " + byte_size(bytes), fixed(speed / 1e9, 1), "GB/s"});
  }
  return table;
}

void print_placement(const PlacementReport& placement) {
  Table totals("rl");
  for (const auto& [backend, steps] : placement.steps) {
    totals.add({std::to_string(steps), formatted("step{} on {}", steps == 1 ? "" : "s", backend)});
  }
  totals.add(
      {std::to_string(placement.transfers),
       formatted("transfers, of {}", byte_size(static_cast<size_t>(placement.transferred_bytes)))});
  print_section("placement for " + printable(placement.device.name), totals);
  if (!placement.complete) print_line("  the rest is placed when the data gives its sizes");

  std::map<std::string, Table> reasons;
  for (const StepInfo& step : placement.off_device) {
    reasons.try_emplace(step.reason, "lll")
        .first->second.add({step.backend, printable(step.operators), layer_names(step.layers)});
  }
  for (const auto& [reason, steps] : reasons) print_section("not on the device: " + reason, steps);
}

void print_plan(const PlanInfo& plan) {
  Table table("rllllrl");
  table.add({"#", "operators", "back end", "kernel", "output", "MACs", "layer"});
  for (int index = 0; const StepInfo& step : plan.steps) {
    table.add({std::to_string(index++), printable(step.operators), step.backend, step.kernel,
               brief(step.output), step.multiply_adds > 0 ? std::to_string(step.multiply_adds) : "",
               layer_names(step.layers)});
  }
  print_section("plan", table);
  print_line(formatted("  arena {}; at most {} is alive at once", byte_size(plan.arena_bytes),
                       byte_size(plan.peak_live_bytes)));
  if (plan.device_arena_bytes > 0)
    print_line("  arena on the device " + byte_size(plan.device_arena_bytes));
  if (!plan.complete) print_line("  the rest is planned when the data gives its sizes");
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

void print_text(const DevicesReport& report) {
  if (report.devices.empty()) return print_line("There is no OpenCL device, or no driver for one.");
  for (int index = 0; const ListedDevice& device : report.devices) {
    Table table("ll");
    table.add(
        {"kind", formatted("{}, {} compute units, {}", to_string(device.kind), device.compute_units,
                           byte_size(static_cast<size_t>(
                               std::min<uint64_t>(device.memory_bytes, SIZE_MAX))))});
    table.add({"platform", printable(device.platform)});
    table.add({"driver", printable(formatted("{} ({})", device.driver, device.version))});
    table.add({"features", device.features.empty() ? "none beyond OpenCL 1.2"
                                                   : comma_separated(device.features)});
    if (device.failure) table.add({"error", printable(*device.failure)});
    print_line(formatted("{}  {}", index++, printable(device.name)));
    table.print("   ");
  }
}

void print_text(const RunReport& report) {
  Table classes("rrl");
  for (const auto& [index, label, score] : report.classes) {
    classes.add({fixed(score, 4), std::to_string(index), printable(label)});
  }
  if (!report.classes.empty()) return classes.print();

  for (const OutputSummary& output : report.outputs) {
    const std::string title = formatted("{}  {}", printable(output.name), brief(output.type));
    print_line(output.file.empty() ? title : formatted("{}  {}", printable(output.file), title));
    if (!output.file.empty() || output.first.empty()) continue;
    std::string values = " ";
    for (const double value : output.first) values += " " + significant(value);
    if (std::ssize(output.first) < output.type.elements()) {
      values += formatted(" ...\n  min {}, max {}, mean {}", significant(output.min),
                          significant(output.max), significant(output.mean));
    }
    print_line(values + (output.type.element.is_quantized() ? " (dequantized)" : ""));
  }
}

void print_text(const BenchReport& report) {
  print_setting(report.setting);
  Table table("lr");
  if (report.setting.device) table.add({"open the device", duration(report.context_seconds)});
  table.add({"load", duration(report.load_seconds)});
  if (report.cache) table.add({"cache", report.cache->hit ? "hit" : "miss"});
  table.add({"first run", duration(report.first_run_seconds)});
  if (report.setting.device) {
    table.add(
        {"open device to first result", duration(report.load_seconds + report.first_run_seconds)});
  }
  for (const auto& [statistic, seconds] : report.latency_seconds) {
    table.add({"latency " + statistic, duration(seconds)});
  }
  for (const auto& [statistic, seconds] : report.device_seconds) {
    table.add({"data on the device " + statistic, duration(seconds)});
  }
  table.add({"arena", byte_size(report.arena_bytes)});
  if (report.setting.device)
    table.add({"arena on the device", byte_size(report.device_arena_bytes)});
  table.add({"peak memory", byte_size(report.peak_resident_bytes)});
  table.print("  ");
}

void print_text(const ProfileReport& report) {
  // The columns that steps and kernels have in common, and then the rest.
  const auto row = [&](std::string first, const auto& work, bool is_rated,
                       std::vector<std::string> rest) {
    rest.insert(rest.begin(),
                {std::move(first), fixed(work.seconds * 1e6, 1),
                 percent(work.seconds, report.total.seconds, 1),
                 rate(work.multiply_adds, work.seconds), rate(work.bytes, work.seconds),
                 is_rated ? percent(work.least_seconds, work.seconds, 0) : ""});
    return rest;
  };
  Table steps("rrrrrrlllll");
  steps.add({"#", "us", "share", "GMAC/s", "GB/s", "of limit", "", "kernel", "operators", "output",
             "layer"});
  for (int index = 0; const ProfiledStep& step : report.steps) {
    steps.add(row(std::to_string(index++), step, !step.limit.empty(),
                  {std::string(step.limit), step.kernel, printable(step.operators),
                   brief(step.output), layer_names(step.layers)}));
  }
  Table kernels("rrrrrrl");
  kernels.add({"steps", "us", "share", "GMAC/s", "GB/s", "of limit", "kernel"});
  for (const KernelTotal& kernel : report.kernels) {
    kernels.add(row(std::to_string(kernel.steps), kernel, kernel.is_rated, {kernel.kernel}));
  }
  kernels.add(row(std::to_string(report.total.steps), report.total, report.total.is_rated,
                  {report.total.kernel}));

  print_setting(report.setting);
  if (report.limits) print_section("limits", limits_table(*report.limits));
  print_section("by step", steps);
  print_section("by kernel", kernels);
}

void print_text(const InspectReport& report) {
  if (report.dot) return print_line(*report.dot);
  const Model& model = report.model;
  print_line(formatted("{}: {}", printable(model.name), model.format));
  print_contents(model);

  Table blockers("l");
  for (const auto& [layer, reason] : model.blockers) {
    blockers.add({formatted("{}: {}", layer, reason)});
  }
  if (!model.blockers.empty()) print_section("blockers", blockers);
  if (report.placement) print_placement(*report.placement);
  if (report.graph) print_line("\n" + *report.graph);
  if (report.plan) print_plan(*report.plan);
}

void print_text(const ConvertReport& report) {
  const Model& model = report.model;
  print_line(formatted("{}: {}, {}", printable(model.name), model.format, byte_size(report.bytes)));
  print_contents(model);
  Table transposes("ll");
  for (const auto& [layer, type] : report.transposes)
    transposes.add({brief(type), printable(layer.name)});
  print_section(formatted("transposes left: {}", report.transposes.size()), transposes);
}

void print_text(const QuantizedFile& report) {
  const auto samples = [](size_t count) {
    return formatted("{} sample{}", count, count == 1 ? "" : "s");
  };
  const auto gain = [](double before, double after, std::string_view better,
                       std::string_view worse) {
    if (before <= 0 || after <= 0) return std::string();
    return formatted("{}x {}", fixed(std::max(before / after, after / before), 2),
                     before >= after ? better : worse);
  };
  std::string title =
      formatted("{}{}: {}, {}", printable(report.path), report.failure ? " (not written)" : "",
                report.format, report.scheme);
  if (report.calibration_samples > 0)
    title += ", calibrated on " + samples(report.calibration_samples);
  print_line(title);
  Table totals("lrrl");
  totals.add({"", "float", std::string(to_string(report.scheme))});
  totals.add({"size", byte_size(report.float_bytes), byte_size(report.bytes),
              gain(static_cast<double>(report.float_bytes), static_cast<double>(report.bytes),
                   "smaller", "larger")});
  totals.add({"one run here", duration(report.float_seconds), duration(report.seconds),
              gain(report.float_seconds, report.seconds, "faster", "slower")});
  totals.print("  ");

  Table outputs("rl");
  for (const auto& [name, error] : report.outputs)
    outputs.add({percent(error, 1, 3), printable(name)});
  print_section(formatted("relative error of each output, on {} {}", samples(report.test_samples),
                          report.tested_apart ? "kept apart from calibration" : "of the data"),
                outputs);
  if (report.outputs.empty()) print_line("\nThe error is not measured without --data.");

  constexpr int kMostShown = 5;
  Table harmful("rll");
  Table kept("rll");
  for (int shown = 0; const auto& [layers, harm, kept_float] : report.layers) {
    if (!kept_float && (harm <= 0 || ++shown > kMostShown)) continue;
    (kept_float ? kept : harmful)
        .add({percent(harm, 1, 3), layers.empty() ? "" : printable(layers[0].op),
              layer_names(layers)});
  }
  print_section("most harmful layers, by the error that each causes alone", harmful);
  print_section("kept in float", kept);

  Table notes("l");
  for (const std::string& text : report.notes) notes.add({text});
  print_section("notes", notes);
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
