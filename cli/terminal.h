// Text for people to read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "twite/error.h"

namespace twite::cli {

std::string printable(std::string_view text);  // Escaped as by in_quotes, without the quotes.
std::string fixed(double value, int decimals);
std::string significant(double value);  // Four digits.
std::string duration(double seconds);
std::string byte_size(size_t bytes);

void print_line(std::string_view line = "");
void note(std::string_view message);  // Tells of an assumption, on standard error.

// Rows whose columns line up.
class Table {
 public:
  // `layout` has an 'l' or an 'r' for each column, to align it left or right.
  explicit Table(std::string_view layout) : layout_(layout) {}

  Table& add(std::vector<std::string> row);
  void print(std::string_view indent = "") const;

 private:
  std::string layout_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace twite::cli
