#include "terminal.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <set>
#include <utility>

#include <unistd.h>

namespace twite::cli {
namespace {

bool notes_are_muted = false;
bool progress_is_shown = false;

}  // namespace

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
  clear_progress();
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

void note(std::string_view message) {
  if (notes_are_muted) return;
  clear_progress();
  std::fputs(formatted("note: {}\n", message).c_str(), stderr);
}

void warn(std::string_view message) {
  clear_progress();
  std::fputs(formatted("warning: {}\n", message).c_str(), stderr);
}

MutedNotes::MutedNotes(bool muted) { notes_are_muted = muted; }
MutedNotes::~MutedNotes() { notes_are_muted = false; }

void show_progress(std::string_view stage, size_t done, size_t total) {
  static const bool is_terminal = isatty(STDERR_FILENO) != 0;
  static std::set<std::string> stages;
  static std::chrono::steady_clock::time_point due;
  const bool is_new = stages.emplace(stage).second;
  const auto now = std::chrono::steady_clock::now();
  if (!is_new && (!is_terminal || now < due)) return;
  due = now + std::chrono::milliseconds(100);
  progress_is_shown = is_terminal;
  const std::string line =
      is_terminal ? formatted("\r{} {}/{}\x1b[K", stage, done, total) : formatted("{}...\n", stage);
  std::fputs(line.c_str(), stderr);
}

void clear_progress() {
  if (std::exchange(progress_is_shown, false)) std::fputs("\r\x1b[K", stderr);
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
