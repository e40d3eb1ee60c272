// Runs the command that the arguments name, and turns its outcome into an exit status.
#include <cstdio>

#include "commands.h"
#include "terminal.h"
#include "twite/files.h"

namespace twite::cli {
namespace {

constexpr int kFailure = 1;

void execute(const std::string& command, const Options& options) {
  const auto print = [&](const auto& report) {
    options.json ? print_json(report) : print_text(report);
    require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write standard output");
    if constexpr (requires { report.failure; }) {
      if (report.failure) throw Error(*report.failure);
    }
  };
  if (command == "run") return print(run(options));
  if (command == "bench") return print(bench(options));
  if (command == "profile") return print(profile(options));
  if (command == "verify" && !options.against.empty()) return print(compare(options));
  if (command == "verify") return print(verify(options));
  if (command == "convert") return print(convert(options));
  if (command == "quantize") return print(quantize(options));
  if (command == "devices") return print(list_devices());
  print(inspect(options));
}

int parse_and_execute(int argc, char** argv) {
  Options options;
  return parse_arguments(
      argc, argv, [&](Command program) { declare_commands(program, options); },
      [&](const std::string& command) { execute(command, options); });
}

}  // namespace
}  // namespace twite::cli

int main(int argc, char** argv) {
  twite::clean_up_files_on_signals();
  try {
    return twite::cli::parse_and_execute(argc, argv);
  } catch (const std::bad_alloc&) {
    twite::cli::clear_progress();
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    twite::cli::clear_progress();
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return twite::cli::kFailure;
}
