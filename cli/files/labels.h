// The names of a classifier's classes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace twite::cli {

class Labels {
 public:
  // Reads UTF-8 text with a name on each line. If the lines start with rising numbers, as in
  // "7 cat" or "7: cat", those are the classes' indices.
  Labels(std::string text, const std::string& source);

  size_t size() const { return names_.size(); }

  // A name for each of `count` classes, or nothing if the labels are for another number.
  std::optional<std::vector<std::string>> for_classes(size_t count) const;

 private:
  std::map<size_t, std::string> names_;
  std::vector<std::string> with_blanks_;  // A blank line is a nameless class only if that fits.
};

}  // namespace twite::cli
