#include "arguments.h"

#include <cstdio>

#include <CLI/CLI.hpp>

#include "twite/session.h"

namespace twite::cli {
namespace {

void as_usage(const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    throw CLI::ValidationError(error.what());
  }
}

}  // namespace

Argument Argument::required() const { return Argument(option_->required()); }
Argument Argument::repeated() const { return Argument(option_->take_all()); }
Argument Argument::comma_separated() const { return Argument(option_->delimiter(',')->take_all()); }
Argument Argument::group(const std::string& title) const { return Argument(option_->group(title)); }

Command Command::add_command(const std::string& name, const std::string& help) const {
  return Command(app_->add_subcommand(name, help));
}

Argument Command::add_flag(const std::string& name, bool& flag, const std::string& help) const {
  return Argument(app_->add_flag(name, flag, help));
}

Argument Command::add_count(const std::string& name, int& count, int most,
                            const std::string& help) const {
  return Argument(app_->add_option(name, count, help)
                      ->type_name("N")
                      ->check(CLI::Range(1, most).description("")));
}

Argument Command::add_text(const std::string& name, const std::string& value, std::string& text,
                           const std::string& help) const {
  return Argument(app_->add_option(name, text, help)->type_name(value));
}

Argument Command::add_words(const std::string& name, std::vector<std::string>& words,
                            const std::string& help) const {
  return Argument(app_->add_option(name, words, help)->type_name(""));
}

Argument Command::add_parsed(const std::string& name, const std::string& value,
                             const std::string& help,
                             std::function<void(const std::string&)> parse) const {
  const auto checked = [parse = std::move(parse)](const std::string& text) {
    as_usage([&] { parse(text); });
  };
  return Argument(app_->add_option(name, CLI::callback_t(), help)->type_name(value)->each(checked));
}

void Command::set_check(std::function<void()> check) const {
  app_->callback([check = std::move(check)] { as_usage(check); });
}

int parse_arguments(int argc, char** argv, const std::function<void(Command)>& declare,
                    const std::function<void(const std::string&)>& execute) {
  CLI::App app("Twite compiles and runs neural networks.", "twite");
  app.set_version_flag("--version", formatted("twite {} ({})", version(), instruction_set()));
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return formatted("error: {}\nRun with --help for the usage.\n", error.what());
  });
  declare(Command(&app));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  execute(app.get_subcommands().front()->get_name());
  return 0;
}

}  // namespace twite::cli
