// Declares commands and their arguments. Only arguments.cpp sees CLI11, which is slow to compile.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's name.
class App;
class Option;
}  // namespace CLI

namespace twite::cli {

inline constexpr int kWrongUsage = 2;

class Argument {
 public:
  explicit Argument(CLI::Option* option) : option_(option) {}

  Argument required() const;
  Argument repeated() const;
  Argument comma_separated() const;  // One word, so that it never swallows the inputs after it.
  Argument group(const std::string& title) const;

 private:
  CLI::Option* option_;
};

// A name without dashes is positional. `value` stands for the option's value in the help.
class Command {
 public:
  explicit Command(CLI::App* app) : app_(app) {}

  Command add_command(const std::string& name, const std::string& help) const;

  Argument add_flag(const std::string& name, bool& flag, const std::string& help) const;
  Argument add_count(const std::string& name, int& count, int most, const std::string& help) const;
  Argument add_text(const std::string& name, const std::string& value, std::string& text,
                    const std::string& help) const;
  Argument add_words(const std::string& name, std::vector<std::string>& words,
                     const std::string& help) const;

  // An Error from `parse`, or from `check` once all arguments are in, counts as wrong usage.
  Argument add_parsed(const std::string& name, const std::string& value, const std::string& help,
                      std::function<void(const std::string&)> parse) const;
  void set_check(std::function<void()> check) const;

 private:
  CLI::App* app_;
};

// Parses the arguments by what `declare` adds to the program, and gives `execute` the name of the
// chosen command. Returns the exit status.
int parse_arguments(int argc, char** argv, const std::function<void(Command)>& declare,
                    const std::function<void(const std::string&)>& execute);

}  // namespace twite::cli
