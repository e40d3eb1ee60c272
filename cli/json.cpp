// Prints reports for programs.
#include <cmath>

#include <nlohmann/json.hpp>

#include "reports.h"
#include "terminal.h"

namespace twite::cli {
namespace {

using Json = nlohmann::ordered_json;

// ASCII only, and bytes that are not UTF-8 become U+FFFD.
std::string text_of(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace);
}

void print(const Json& json) { print_line(text_of(json)); }

template <class Range, class Convert>
Json array_of(const Range& range, Convert convert) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(convert(item));
  return array;
}

template <class Range>
Json array_of(const Range& numbers) {
  return array_of(numbers, [](auto number) { return Json(number); });
}

Json describe_type(const Type& type) {
  Json json = {{"dtype", to_string(type.dtype())},
               {"shape", type.ranked ? array_of(type.shape) : Json()},
               {"quantization", nullptr}};
  if (const Quantization* quantization = type.element.quantization()) {
    json["quantization"] = {{"scales", array_of(quantization->scales)},
                            {"zero_points", array_of(quantization->zero_points)},
                            {"axis", quantization->axis}};
  }
  return json;
}

Json merged(Json first, const Json& second) {
  first.update(second);
  return first;
}

Json describe_tensor(const TensorInfo& tensor) {
  Json json = merged({{"name", tensor.name}}, describe_type(tensor.type));
  if (!tensor.alias.empty()) json["alias"] = tensor.alias;
  json["default_shape"] = array_of(tensor.default_shape);
  const auto& [mean, deviation, labels_file] = tensor.metadata;
  if (!mean.empty()) json["mean"] = array_of(mean);
  if (!deviation.empty()) json["std"] = array_of(deviation);
  if (!labels_file.empty()) json["labels_file"] = labels_file;
  return json;
}

Json describe_model(const Model& model) {
  Json json = {{"model", model.name},
               {"format", model.format},
               {"inputs", array_of(model.inputs, describe_tensor)},
               {"outputs", array_of(model.outputs, describe_tensor)},
               {"operator_counts", Json::object()}};
  for (const auto& [name, count] : model.operator_counts) json["operator_counts"][name] = count;
  if (!model.signatures.empty()) {
    json["signatures"] = model.signatures;
    json["signature"] = model.signature;
  }
  return json;
}

Json describe_layer(const Layer& layer) { return {{"name", layer.name}, {"op", layer.op}}; }

Json describe_step(const StepInfo& step) {
  return {{"layers", array_of(step.layers, describe_layer)},
          {"operators", step.operators},
          {"backend", step.backend},
          {"kernel", step.kernel},
          {"output", describe_type(step.output)},
          {"multiply_adds", step.multiply_adds},
          {"bytes", step.bytes},
          {"reason", step.reason.empty() ? Json() : Json(step.reason)}};
}

Json describe_device(const DeviceInfo& device) {
  return {{"name", device.name},
          {"kind", to_string(device.kind)},
          {"vendor", device.vendor},
          {"platform", device.platform},
          {"version", device.version},
          {"driver", device.driver},
          {"compute_units", device.compute_units},
          {"memory_bytes", device.memory_bytes}};
}

Json describe_placement(const PlacementReport& placement) {
  return {{"device", describe_device(placement.device)},
          {"step_counts", placement.steps},
          {"transfers", placement.transfers},
          {"transferred_bytes", placement.transferred_bytes},
          {"off_device", array_of(placement.off_device, describe_step)},
          {"complete", placement.complete}};
}

Json in_milliseconds(const Statistics& statistics) {
  Json json;
  for (const auto& [statistic, seconds] : statistics) json[statistic] = seconds * 1e3;
  return json;
}

Json describe_profiled(const ProfiledStep& step) {
  const bool is_rated = !step.limit.empty();
  return merged(describe_step(step),
                {{"ms", step.seconds * 1e3},
                 {"limit", is_rated ? Json(step.limit) : Json()},
                 {"share_of_limit", is_rated ? Json(step.least_seconds / step.seconds) : Json()}});
}

Json describe_limits(const MachineLimits& limits) {
  return {{"float_multiply_adds_per_second", limits.float_multiply_adds},
          {"integer_multiply_adds_per_second", limits.integer_multiply_adds},
          {"copies", array_of(limits.copies, [](const MachineLimits::Copy& copy) -> Json {
             return {{"bytes", copy.bytes}, {"bytes_per_second", copy.rate}};
           })}};
}

Json describe_setting(const Setting& setting) {
  return {{"model", setting.model},
          {"instruction_set", setting.instruction_set},
          {"threads", setting.threads},
          {"runs", setting.runs},
          {"device", setting.device ? describe_device(*setting.device) : Json()}};
}

Json describe_difference(const Difference& difference) {
  return {{"error", difference.error},
          {"tolerance", difference.tolerance},
          {"is_integer", difference.is_integer},
          {"beyond", difference.beyond},
          {"elements", difference.elements}};
}

Json describe_departure(const Departure& departure) {
  const auto optional = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return merged({{"kind", to_string(departure.kind)},
                 {"message", to_string(departure)},
                 {"layers", array_of(departure.layers, describe_layer)},
                 {"pass", optional(departure.pass)},
                 {"rule", optional(departure.rule)},
                 {"backend", optional(departure.backend)},
                 {"kernel", optional(departure.kernel)},
                 {"output", optional(departure.output)}},
                describe_difference(departure.difference));
}

Json describe_match(const LayerMatch& match) {
  return {{"layer", describe_layer(match.layer)},
          {"other", describe_layer(match.other)},
          {"error", match.error},
          {"transposed", match.transposed}};
}

}  // namespace

void print_json(const DevicesReport& report) {
  print({{"devices", array_of(report.devices, [](const ListedDevice& device) {
            return merged(describe_device(device),
                          {{"features", device.features},
                           {"failure", device.failure ? Json(*device.failure) : Json()}});
          })}});
}

void print_json(const RunReport& report) {
  Json json;
  json["outputs"] = array_of(report.outputs, [](const OutputSummary& output) {
    return merged(merged({{"name", output.name}}, describe_type(output.type)),
                  {{"file", output.file.empty() ? Json() : Json(output.file)},
                   {"first", array_of(output.first)},
                   {"min", output.min},
                   {"max", output.max},
                   {"mean", output.mean}});
  });
  json["classes"] = array_of(report.classes, [](const RankedClass& entry) -> Json {
    return {{"index", entry.index}, {"label", entry.label}, {"score", entry.score}};
  });
  print(json);
}

void print_json(const BenchReport& report) {
  Json json = describe_setting(report.setting);
  json["load_ms"] = report.load_seconds * 1e3;
  if (const auto& cache = report.cache) {
    json["cache"] = {{"hit", cache->hit},
                     {"bytes_read", cache->bytes_read},
                     {"bytes_written", cache->bytes_written}};
  }
  json["first_run_ms"] = report.first_run_seconds * 1e3;
  json["latency_ms"] = in_milliseconds(report.latency_seconds);
  if (report.setting.device) {
    json["context_ms"] = report.context_seconds * 1e3;
    json["first_result_ms"] = (report.load_seconds + report.first_run_seconds) * 1e3;
    json["device_latency_ms"] = in_milliseconds(report.device_seconds);
    json["device_arena_bytes"] = report.device_arena_bytes;
  }
  json["arena_bytes"] = report.arena_bytes;
  json["peak_resident_bytes"] = report.peak_resident_bytes;
  print(json);
}

void print_json(const ProfileReport& report) {
  Json json = describe_setting(report.setting);
  json["total_ms"] = report.total.seconds * 1e3;
  json["limits"] = report.limits ? describe_limits(*report.limits) : Json();
  json["steps"] = array_of(report.steps, describe_profiled);
  print(json);
}

void print_json(const VerifiedModel& report) {
  const auto describe_output = [](const OutputDifference& output) {
    return merged({{"name", output.name}}, describe_difference(output.difference));
  };
  print({{"passes", report.passes},
         {"rewrites", report.rewrites},
         {"steps", report.steps},
         {"pass_error", report.pass_error},
         {"step_error", report.step_error},
         {"outputs", array_of(report.outputs, describe_output)},
         {"departure", report.departure ? describe_departure(*report.departure) : Json()},
         {"files", report.files},
         {"notes", report.notes}});
}

void print_json(const ComparedModels& report) {
  print({{"layers", array_of(report.layers, describe_match)},
         {"outputs", array_of(report.outputs, describe_match)},
         {"unmatched", array_of(report.unmatched, describe_layer)},
         {"unmatched_in_other", array_of(report.unmatched_in_other, describe_layer)},
         {"tolerance", report.tolerance},
         {"departure", report.departure ? describe_match(*report.departure) : Json()}});
}

std::string trace_of(const ProfileReport& report) {
  Json events = Json::array();
  events.push_back({{"ph", "M"},
                    {"name", "process_name"},
                    {"pid", 1},
                    {"args", {{"name", report.setting.model}}}});
  // Perfetto counts whole nanoseconds, and a gap of one keeps rounding from overlapping slices.
  double start = 0;
  for (const ProfiledStep& step : report.steps) {
    const double nanoseconds = std::ceil(step.seconds * 1e9);
    events.push_back({{"ph", "X"},
                      {"name", step.layers.empty() ? step.operators : step.layers[0].name},
                      {"cat", step.kernel},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start / 1e3},
                      {"dur", nanoseconds / 1e3},
                      {"args", describe_profiled(step)}});
    start += nanoseconds + 1;
  }
  Json about = describe_setting(report.setting);
  if (report.limits) about.update(describe_limits(*report.limits));
  return text_of({{"traceEvents", events}, {"otherData", about}}) + "\n";
}

void print_json(const InspectReport& report) {
  const Model& model = report.model;
  Json json = describe_model(model);
  json["blockers"] = array_of(model.blockers, [](const Blocker& blocker) {
    return merged(describe_layer(blocker.layer), {{"reason", blocker.reason}});
  });
  json["failure"] = report.failure ? Json(*report.failure) : Json();
  if (report.placement) json["placement"] = describe_placement(*report.placement);
  if (report.dot) json["dot"] = *report.dot;
  if (report.graph) json["graph"] = *report.graph;
  if (report.plan) {
    json["plan"] = {{"steps", array_of(report.plan->steps, describe_step)},
                    {"arena_bytes", report.plan->arena_bytes},
                    {"peak_live_bytes", report.plan->peak_live_bytes},
                    {"device_arena_bytes", report.plan->device_arena_bytes},
                    {"complete", report.plan->complete}};
  }
  print(json);
}

void print_json(const ConvertReport& report) {
  const auto describe_transpose = [](const auto& transpose) {
    return merged({{"layer", describe_layer(transpose.first)}}, describe_type(transpose.second));
  };
  print(merged(describe_model(report.model),
               {{"bytes", report.bytes},
                {"transposes", array_of(report.transposes, describe_transpose)},
                {"notes", array_of(report.notes)}}));
}

void print_json(const QuantizedFile& report) {
  const auto describe_output = [](const OutputAccuracy& output) {
    return Json{{"name", output.name}, {"error", output.error}};
  };
  const auto describe_harm = [](const LayerHarm& layer) {
    return Json{{"layers", array_of(layer.layers, describe_layer)},
                {"harm", layer.harm},
                {"kept_float", layer.kept_float}};
  };
  print({{"file", report.failure ? Json() : Json(report.path)},
         {"scheme", to_string(report.scheme)},
         {"format", to_string(report.format)},
         {"float_bytes", report.float_bytes},
         {"bytes", report.bytes},
         {"float_ms", report.float_seconds * 1e3},
         {"ms", report.seconds * 1e3},
         {"calibration_samples", report.calibration_samples},
         {"test_samples", report.test_samples},
         {"tested_apart", report.tested_apart},
         {"outputs", array_of(report.outputs, describe_output)},
         {"layers", array_of(report.layers, describe_harm)},
         {"meets_max_error", report.meets_max_error ? Json(*report.meets_max_error) : Json()},
         {"notes", report.notes}});
}

}  // namespace twite::cli
