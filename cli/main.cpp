// Parses the command line, runs the command, and turns its outcome into an exit status.
#include <charconv>
#include <cmath>
#include <cstdio>

#include <CLI/CLI.hpp>

#include "commands.h"
#include "twite/passes.h"

namespace twite::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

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

// An option that takes one value each time, and whose refusal of it counts as wrong usage.
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::string& value,
                        const std::string& help, std::function<void(const std::string&)> parse) {
  const auto checked = [parse = std::move(parse)](const std::string& text) {
    try {
      parse(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
  };
  return command.add_option(name, CLI::callback_t(), help)->type_name(value)->each(checked);
}

void add_count(CLI::App& command, const std::string& name, int& count, int most,
               const std::string& help) {
  command.add_option(name, count, help)->type_name("N")->check(CLI::Range(1, most).description(""));
}

// Takes one comma-separated argument, so that it never swallows the inputs after it.
void add_numbers(CLI::App& command, const std::string& name, const std::string& value,
                 std::vector<double>& numbers, const std::string& help) {
  add_parsed(command, name, value, help,
             [&numbers](const std::string& text) { numbers.push_back(parse_number(text)); })
      ->delimiter(',')
      ->take_all()
      ->group("Pictures");
}

void require_among(const std::vector<std::string>& names, const std::string& name) {
  std::string choices;
  for (const std::string& choice : names) {
    if (choice == name) return;
    choices += (choices.empty() ? "" : ", ") + choice;
  }
  fail("{} is not one of {}", in_quotes(name), choices);
}

void add_device_options(CLI::App& command, SessionOptions& session) {
  const std::string group = "GPUs";
  command.add_option("--device", session.device, "Its number or part of its name in twite devices")
      ->type_name("NAME")
      ->group(group);
  command.add_flag("--strict", session.strict, "Fail if a layer falls back to the CPU")
      ->group(group);
  add_parsed(command, "--pin", "LAYERS=BACKEND", "Place layers, by name or operator; * is any text",
             [&](const std::string& text) { session.pins.push_back(parse_pin(text)); })
      ->take_all()
      ->group(group);
  add_parsed(command, "--tune", "SECONDS", "Spend this long timing other tiles on the device",
             [&](const std::string& text) {
               session.tune_seconds = parse_number(text);
               require(session.tune_seconds >= 0, "--tune cannot be negative");
             })
      ->group(group);
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, Options& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  SessionOptions& session = options.session;
  command.add_option("MODEL", options.model, "The model file")->required()->type_name("");
  add_parsed(command, "--backend", "NAME", "cpu (default), opencl, reference or auto",
             [&](const std::string& text) { session.backend = parse_backend(text); });
  add_count(command, "--threads", session.threads, 1024, "Default: the cores available");
  add_parsed(command, "--precision", "NAME", "The lowest allowed: f32 (default), bf16 or f16",
             [&](const std::string& text) { session.precision = parse_precision(text); });
  add_parsed(command, "--shape", "NAME=1,3,...", "Replace an input's shape",
             [&](const std::string& text) { add_shape(options.load, text); })
      ->take_all();
  add_parsed(command, "--signature", "NAME", "The entry point, in a file that has several",
             [&](const std::string& text) { options.load.signature = text; });
  add_parsed(command, "--disable", "RULE", "Leave out a rewrite rule, a pass, or all",
             [&](const std::string& text) {
               std::vector<std::string> names = pass_names();
               for (std::string& rule : rule_names()) names.push_back(std::move(rule));
               names.emplace_back("all");
               require_among(names, text);
               session.disabled_rules.push_back(text);
             })
      ->take_all();
  command.add_option("--cache", session.cache, "Keep graphs and weights here for the next load")
      ->type_name("DIR");
  command.add_flag("--json", options.json, "Print the result as JSON");
  add_device_options(command, session);
  return command;
}

CLI::App& with_inputs(CLI::App& command, Options& options) {
  PictureOptions& picture = options.picture;
  command.add_option("INPUT", options.inputs, "FILE or NAME=FILE: .npy, picture, .wav, raw bytes")
      ->type_name("");
  add_numbers(command, "--range", "LOW,HIGH", picture.range, "Black and white (floats: 0,1)");
  add_numbers(command, "--mean", "R,G,B", picture.mean, "Then subtracted: one, or one a channel");
  add_numbers(command, "--std", "R,G,B", picture.deviation, "Then divided by, likewise");
  command.add_flag("--bgr", picture.bgr, "Put blue first")->group("Pictures");
  command.add_flag("--letterbox", picture.letterbox, "Keep the proportions, with margins")
      ->group("Pictures");
  add_numbers(command, "--fill", "R,G,B", picture.fill, "The margins, from 0 to 255 (0)");
  return *command.callback([&picture] {
    if (!picture.range.empty() && picture.range.size() != 2) {
      throw CLI::ValidationError("--range", "expected two numbers, as in -1,1");
    }
    if (!picture.range.empty() && picture.range[0] == picture.range[1]) {
      throw CLI::ValidationError("--range", "black and white must differ");
    }
    if (std::count(picture.deviation.begin(), picture.deviation.end(), 0.0) > 0) {
      throw CLI::ValidationError("--std", "cannot be 0");
    }
  });
}

void define_commands(CLI::App& app, Options& options) {
  constexpr int kMostRuns = 100'000'000;
  const auto add_running = [&](const char* name, const char* help) -> CLI::App& {
    return with_inputs(add_command(app, name, help, options), options);
  };

  CLI::App& run = add_running("run", "Run a model on input files");
  run.add_option("-o,--output", options.output_folder, "Write DIR/0.npy, DIR/1.npy, ...")
      ->type_name("DIR");
  run.add_option("--labels", options.labels, "Print the best classes, named by this file's lines")
      ->type_name("FILE");
  add_count(run, "--top", options.top, 1'000'000, "How many classes to print (default: 5)");

  add_count(add_running("bench", "Measure load time, latency and memory"), "--runs", options.runs,
            kMostRuns, "Timed runs (default: about a second's worth)");
  CLI::App& profile = add_running("profile", "Measure each step against the machine's limits");
  add_count(profile, "--runs", options.runs, kMostRuns,
            "Timed runs (default: about a second's worth)");
  profile.add_option("--trace", options.trace, "Write a Perfetto trace")->type_name("FILE");

  CLI::App& inspect =
      add_command(app, "inspect", "List inputs, outputs, operators and blockers", options);
  inspect.add_flag("--graph", options.graph, "Print the graph as it was imported");
  add_parsed(inspect, "--after", "PASS", "Print the graph after this pass",
             [&](const std::string& text) {
               require_among(pass_names(), text);
               options.after_pass = text;
             });
  inspect.add_flag("--plan", options.plan, "Print the kernel calls and the memory that they need");

  app.add_subcommand("devices", "List the OpenCL devices")
      ->add_flag("--json", options.json, "Print the result as JSON");
}

void execute(const std::string& command, const Options& options) {
  const auto print = [&](const auto& report) {
    options.json ? print_json(report) : print_text(report);
    require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write standard output");
  };
  if (command == "run") return print(run(options));
  if (command == "bench") return print(bench(options));
  if (command == "profile") return print(profile(options));
  if (command == "devices") return print(list_devices());
  const InspectReport report = inspect(options);
  print(report);
  if (report.failure) throw Error(*report.failure);
}

int parse_and_execute(int argc, char** argv) {
  Options options;
  CLI::App app("Twite compiles and runs neural networks.", "twite");
  app.set_version_flag("--version", formatted("twite {} ({})", version(), instruction_set()));
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return formatted("error: {}\nRun with --help for the usage.\n", error.what());
  });
  define_commands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  execute(app.get_subcommands().front()->get_name(), options);
  return 0;
}

}  // namespace
}  // namespace twite::cli

int main(int argc, char** argv) {
  try {
    return twite::cli::parse_and_execute(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return twite::cli::kFailure;
}
