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
void warn(std::string_view message);  // Likewise, of a likely mistake.

// While one of these lives, notes are dropped if `muted`.
class MutedNotes {
 public:
  explicit MutedNotes(bool muted);
  MutedNotes(const MutedNotes&) = delete;
  MutedNotes& operator=(const MutedNotes&) = delete;
  ~MutedNotes();
};

// On standard error: one changing line on a terminal, and elsewhere a line for each stage.
void show_progress(std::string_view stage, size_t done, size_t total);
void clear_progress();  // Comes before any other output.

// Rows whose columns line up.
class Table {
 public:
  // `layout` has an 'l' or an 'r' for each column, to align it left or right.
  explicit Table(std::string_view layout) : layout_(layout) {}

  Table& add(std::vector<std::string> row);
  bool empty() const { return rows_.empty(); }
  void print(std::string_view indent = "") const;

 private:
  std::string layout_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace twite::cli
