// The commands' arguments, and their help.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "commands.h"
#include "twite/passes.h"

namespace twite::cli {
namespace {

void add_shape(LoadOptions& options, const std::string& argument) {
  const size_t equals = argument.rfind('=');
  const char* end = argument.data() + argument.size();
  bool valid = equals != std::string::npos;
  Shape shape;
  for (const char* separator = valid ? &argument[equals] : end; valid && separator != end;) {
    int64_t size = 0;
    const auto [next, error] = std::from_chars(separator + 1, end, size);
    valid = error == std::errc() && size >= 0 && (next == end || *next == ',');
    shape.push_back(size);
    separator = next;
  }
  require(valid, "expected the form NAME=1,3,224,224, not {}", in_quotes(argument));
  options.shapes[argument.substr(0, equals)] = shape;
}

Pin parse_pin(const std::string& argument) {
  const size_t equals = argument.rfind('=');
  require(equals != std::string::npos, "expected the form LAYERS=BACKEND, not {}",
          in_quotes(argument));
  return {argument.substr(0, equals), parse_backend(argument.substr(equals + 1))};
}

double parse_number(const std::string& text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [next, error] = std::from_chars(text.data(), end, number);
  require(error == std::errc() && next == end && std::isfinite(number), "{} is not a number",
          in_quotes(text));
  return number;
}

double parse_share(const std::string& text) {
  if (text.ends_with('%')) return parse_number(text.substr(0, text.size() - 1)) / 100;
  require(parse_number(text) < 1, "{} would be over 100%; did you mean {}%?", text, text);
  return parse_number(text);
}

size_t parse_bytes(const std::string& text) {
  const size_t unit = text.empty() ? text.npos : std::string_view("KMG").find(text.back());
  const double bytes = unit == text.npos ? parse_number(text)
                                         : std::ldexp(parse_number(text.substr(0, text.size() - 1)),
                                                      10 * static_cast<int>(unit + 1));
  require(bytes >= 1 && bytes < static_cast<double>(SIZE_MAX), "{} is no size", in_quotes(text));
  return static_cast<size_t>(bytes);
}

void require_among(const std::vector<std::string>& names, const std::string& name) {
  require(std::ranges::count(names, name) > 0, "{} is not one of {}", in_quotes(name),
          comma_separated(names));
}

Command add_command(Command program, const char* name, const char* help, Options& options) {
  const Command command = program.add_command(name, help);
  command.add_flag("--json", options.json, "Print the result as JSON");
  return command;
}

void add_model_options(Command command, const char* operand, Options& options) {
  command.add_text(operand, "", options.model, "The model file").required();
  command
      .add_parsed("--shape", "NAME=1,3,...", "Replace an input's shape",
                  [&](const std::string& text) { add_shape(options.load, text); })
      .repeated();
  command.add_text("--signature", "NAME", options.load.signature,
                   "The entry point, in a file that has several");
  command.add_parsed("--memory-limit", "BYTES", "Such as 512M or 2G; by default, the machine's",
                     [&](const std::string& text) {
                       options.load.memory_limit = options.session.memory_limit = parse_bytes(text);
                     });
  command
      .add_parsed("--disable", "RULE", "Leave out a rewrite rule, a pass, or all",
                  [&](const std::string& text) {
                    std::vector<std::string> names = pass_names();
                    for (std::string& rule : rule_names()) names.push_back(std::move(rule));
                    names.emplace_back("all");
                    require_among(names, text);
                    options.session.disabled_rules.push_back(text);
                  })
      .repeated();
}

void add_session_options(Command command, SessionOptions& session) {
  command.add_parsed("--backend", "NAME", "cpu (default), opencl, reference or auto",
                     [&](const std::string& text) { session.backend = parse_backend(text); });
  command.add_count("--threads", session.threads, 1024, "Default: the big cores available");
  command.add_parsed("--precision", "NAME", "The lowest allowed: f32 (default), bf16 or f16",
                     [&](const std::string& text) { session.precision = parse_precision(text); });
  command.add_text("--cache", "DIR", session.cache,
                   "Keep graphs and weights here for the next load");

  const std::string group = "GPUs";
  command
      .add_text("--device", "NAME", session.device,
                "Its number or part of its name in twite devices")
      .group(group);
  command.add_flag("--strict", session.strict, "Fail if a layer falls back to the CPU")
      .group(group);
  command
      .add_parsed("--pin", "LAYERS=BACKEND", "Place layers, by name or operator; * is any text",
                  [&](const std::string& text) { session.pins.push_back(parse_pin(text)); })
      .repeated()
      .group(group);
  command
      .add_parsed("--tune", "SECONDS", "Spend this long timing other tiles on the device",
                  [&](const std::string& text) {
                    session.tune_seconds = parse_number(text);
                    require(session.tune_seconds >= 0, "--tune cannot be negative");
                  })
      .group(group);
}

void check_picture_options(const PictureOptions& picture) {
  const std::vector<double>& range = picture.range;
  require(range.empty() || range.size() == 2, "--range: expected two numbers, as in -1,1");
  require(range.empty() || range[0] != range[1], "--range: black and white must differ");
  require(std::count(picture.deviation.begin(), picture.deviation.end(), 0.0) == 0,
          "--std: cannot be 0");
}

void add_picture_options(Command command, PictureOptions& picture) {
  const std::string group = "Pictures";
  const auto add_numbers = [&](const char* name, const char* value, std::vector<double>& numbers,
                               const char* help) {
    command
        .add_parsed(name, value, help,
                    [&numbers](const std::string& text) { numbers.push_back(parse_number(text)); })
        .comma_separated()
        .group(group);
  };
  add_numbers("--range", "LOW,HIGH", picture.range, "Black and white (floats: 0,1)");
  add_numbers("--mean", "R,G,B", picture.mean, "Then subtracted: one, or one a channel");
  add_numbers("--std", "R,G,B", picture.deviation, "Then divided by, likewise");
  command.add_flag("--bgr", picture.bgr, "Put blue first").group(group);
  command.add_flag("--letterbox", picture.letterbox, "Keep the proportions, with margins")
      .group(group);
  add_numbers("--fill", "R,G,B", picture.fill, "The margins, from 0 to 255 (0)");
  command.set_check([&picture] { check_picture_options(picture); });
}

// A command that runs a model on inputs.
Command add_running(Command program, const char* name, const char* help, Options& options) {
  const Command command = add_command(program, name, help, options);
  add_model_options(command, "MODEL", options);
  command.add_words("INPUT", options.inputs, "FILE or NAME=FILE: .npy, picture, .wav, raw bytes");
  add_session_options(command, options.session);
  add_picture_options(command, options.picture);
  return command;
}

// What the commands that write a model share.
void add_conversion_options(Command command, Options& options) {
  ConvertOptions& convert = options.convert;
  add_model_options(command, "IN", options);
  command
      .add_text("OUT", "", options.output_model,
                "A .tflite, .circle or .onnx file, or an .nnpackage folder")
      .required();
  command.add_parsed("--format", "NAME",
                     "tflite, circle, onnx or nnpackage, whatever OUT is called",
                     [&](const std::string& text) { options.format = parse_format(text); });
  command
      .add_parsed("--from", "TENSOR", "Cut the model, so that it starts here",
                  [&](const std::string& text) { convert.inputs.push_back(text); })
      .repeated();
  command
      .add_parsed("--to", "TENSOR", "Cut the model, so that it ends here",
                  [&](const std::string& text) { convert.outputs.push_back(text); })
      .repeated();
  command.add_flag("--channels-last", convert.channels_last,
                   "Move the channels of inputs and outputs to the last axis");
}

void declare_run(Command program, Options& options) {
  const Command run = add_running(program, "run", "Run a model on input files", options);
  run.add_text("-o,--output", "DIR", options.output_folder,
               "Write DIR/0.npy, DIR/1.npy, ..., or draw an output to FILE.png");
  run.add_text("--labels", "FILE", options.labels,
               "Print the best classes, named by this file's lines");
  run.add_count("--top", options.top, 1'000'000, "How many classes to print (default: 5)");
}

void declare_measurements(Command program, Options& options) {
  const Command bench =
      add_running(program, "bench", "Measure load time, latency and memory", options);
  const Command profile =
      add_running(program, "profile", "Measure each step against the machine's limits", options);
  for (const Command command : {bench, profile}) {
    command.add_count("--runs", options.runs, 100'000'000,
                      "Timed runs (default: about a second's worth)");
  }
  profile.add_text("--trace", "FILE", options.trace, "Write a Perfetto trace");
  profile.add_text("--html", "FILE", options.html, "Write a page of the layers, by their time");
}

void declare_inspect(Command program, Options& options) {
  const Command inspect =
      add_command(program, "inspect", "List inputs, outputs, operators and blockers", options);
  add_model_options(inspect, "MODEL", options);
  add_session_options(inspect, options.session);
  inspect.add_flag("--graph", options.graph, "Print the graph as it was imported");
  inspect.add_parsed("--after", "PASS", "Print the graph after this pass",
                     [&](const std::string& text) {
                       require_among(pass_names(), text);
                       options.after_pass = text;
                     });
  inspect.add_flag("--plan", options.plan, "Print the kernel calls and the memory that they need");
  inspect.add_flag("--dot", options.dot, "Print only the graph, for Graphviz");
  inspect.add_text("--html", "FILE", options.html, "Write a page of the graph and its blockers");
}

void declare_verify(Command program, Options& options) {
  const Command verify = add_running(
      program, "verify", "Find the first pass or layer that departs from the reference", options);
  verify.add_parsed("--tolerance", "ERROR", "Of floats; by default, what suits the precision",
                    [&](const std::string& text) {
                      options.tolerance = parse_number(text);
                      require(*options.tolerance >= 0, "--tolerance cannot be negative");
                    });
  verify.add_text("-o,--output", "DIR", options.output_folder,
                  "Save the layer that departs, with its inputs and expected outputs");
  verify.add_text("--against", "OTHER", options.against,
                  "Compare with this model instead, layer by layer");
  verify.set_check([&] {
    check_picture_options(options.picture);
    require(options.against.empty() || options.output_folder.empty(),
            "--against saves nothing, so it takes no --output");
  });
}

void declare_convert(Command program, Options& options) {
  const Command convert =
      add_command(program, "convert", "Optimise a model, and write it in another format", options);
  add_conversion_options(convert, options);
  convert.set_check([&] {
    if (!options.format) format_of(options.output_model);
  });
}

void add_data_options(Command command, Options& options) {
  const std::string group = "Data";
  command
      .add_text("--data", "PATH", options.data,
                "Real inputs: a folder of pictures, .npy, .npz or .wav, or one such file")
      .group(group);
  command.add_text("--test-data", "PATH", options.test_data, "Others, to measure the error on")
      .group(group);
  command
      .add_count("--samples", options.samples, 100'000'000,
                 "Use at most this many of each, evenly spread")
      .group(group);
  command
      .add_flag("--random-data", options.random_data,
                "Calibrate on noise: good only for a test of speed")
      .group(group);
  add_picture_options(command, options.picture);
}

void add_accuracy_options(Command command, Options& options) {
  QuantizeOptions& settings = options.quantize;
  const std::string group = "Accuracy";
  command
      .add_parsed("--method", "NAME", "least-error, percentile or min-max; by default, tried",
                  [&](const std::string& text) { options.method = parse_calibration_method(text); })
      .group(group);
  command
      .add_parsed("--percentile", "P", "Keep this share of the values in range (99.99)",
                  [&](const std::string& text) { options.percentile = parse_number(text); })
      .group(group);
  command
      .add_flag("--no-bias-correction", options.no_bias_correction,
                "Leave each channel's mean error")
      .group(group);
  command.add_flag("--no-equalize", options.no_equalize, "Leave the channels' ranges uneven")
      .group(group);
  command
      .add_parsed("--max-error", "E",
                  "Keep layers in float until each output is within this, such as 2%",
                  [&](const std::string& text) { settings.max_error = parse_share(text); })
      .group(group);
  command
      .add_parsed("--keep-float", "LAYERS", "By name or operator; * is any text",
                  [&](const std::string& text) { settings.keep_float.push_back(text); })
      .repeated()
      .group(group);
}

void check_quantize_options(const Options& options) {
  const QuantizeOptions& settings = options.quantize;
  if (!options.format) format_of(options.output_model);
  check_picture_options(options.picture);
  require(options.data.empty() || !options.random_data,
          "--data and --random-data exclude each other");
  require(!options.data.empty() || options.random_data || !needs_calibration(settings.scheme),
          "{} needs --data PATH: real inputs of the model, to calibrate on", settings.scheme);
  require(settings.max_error.value_or(1) > 0, "--max-error must be above 0");
  if (!options.percentile) return;
  require(*options.percentile > 50 && *options.percentile <= 100,
          "--percentile must be above 50, and at most 100");
  require(options.method.value_or(CalibrationMethod::kPercentile) == CalibrationMethod::kPercentile,
          "--percentile needs --method percentile");
}

void declare_quantize(Command program, Options& options) {
  const Command quantize =
      add_command(program, "quantize", "Make a float model small and fast", options);
  add_conversion_options(quantize, options);
  quantize.add_parsed(
      "--scheme", "NAME", "int8 (default), uint8, int16x8, f16, weights-int8 or weights-int4",
      [&](const std::string& text) { options.quantize.scheme = parse_scheme(text); });
  quantize.add_flag("--integer-io", options.quantize.integer_io,
                    "Quantize the inputs and outputs too");
  quantize.add_count("--threads", options.session.threads, 1024,
                     "Default: the big cores available");
  quantize.add_text("--html", "FILE", options.html, "Write a page of the layers, by their harm");
  add_data_options(quantize, options);
  add_accuracy_options(quantize, options);
  quantize.set_check([&] { check_quantize_options(options); });
}

}  // namespace

void declare_commands(Command program, Options& options) {
  declare_run(program, options);
  declare_measurements(program, options);
  declare_inspect(program, options);
  declare_verify(program, options);
  declare_convert(program, options);
  declare_quantize(program, options);
  add_command(program, "devices", "List the OpenCL devices", options);
}

}  // namespace twite::cli
