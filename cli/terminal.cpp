#include "terminal.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

namespace twite::cli {

std::string printable(std::string_view text) {
  const std::string quoted = in_quotes(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string fixed(double value, int decimals) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, value);
  return text.data();
}

std::string significant(double value) {
  std::array<char, 64> text{};
  const bool is_whole = std::abs(value) < 1e15 && value == std::trunc(value);
  std::snprintf(text.data(), text.size(), "%.*g", is_whole ? 15 : 4, value);
  return text.data();
}

std::string duration(double seconds) {
  if (seconds < 1e-3) return fixed(seconds * 1e6, 1) + " us";
  return seconds < 1 ? fixed(seconds * 1e3, 3) + " ms" : fixed(seconds, 3) + " s";
}

std::string byte_size(size_t bytes) {
  const double kibibytes = static_cast<double>(bytes) / 1024;
  return kibibytes < 1024 ? fixed(kibibytes, 1) + " KiB" : fixed(kibibytes / 1024, 1) + " MiB";
}

void print_line(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void note(std::string_view message) {
  std::fputs(formatted("note: {}\n", message).c_str(), stderr);
}

Table& Table::add(std::vector<std::string> row) {
  row.resize(layout_.size());
  rows_.push_back(std::move(row));
  return *this;
}

void Table::print(std::string_view indent) const {
  std::vector<size_t> widths(layout_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (layout_[i] == 'l' ? row[i] + padding : padding + row[i]) + "  ";
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace twite::cli
