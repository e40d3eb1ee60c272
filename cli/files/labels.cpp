#include "files/labels.h"

#include <charconv>
#include <cstdint>

#include "twite/error.h"

namespace twite::cli {
namespace {

// Trimmed, and without the blank ones at the end.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1); !text.empty();) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    lines.push_back(line.substr(std::min(line.find_first_not_of(" \t"), line.size())));
  }
  return lines;
}

// Empty unless every line is a number, greater than the one before, and a name.
std::map<size_t, std::string> numbered(const std::vector<std::string_view>& lines) {
  std::map<size_t, std::string> names;
  for (const std::string_view line : lines) {
    uint32_t index = 0;
    const auto [next, error] = std::from_chars(line.data(), line.data() + line.size(), index);
    const size_t digits = next - line.data();
    const size_t name = line.find_first_not_of(" \t:,.", digits);
    const bool rises = names.empty() || index > names.rbegin()->first;
    if (error != std::errc() || name == digits || name == line.npos || !rises) return {};
    names[index] = line.substr(name);
  }
  return names;
}

}  // namespace

Labels::Labels(std::string text, const std::string& source) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  require(text.find('\0') == text.npos, "{} is not UTF-8 text; save it as that", source);
  std::vector<std::string_view> lines = lines_of(text);
  with_blanks_.assign(lines.begin(), lines.end());
  std::erase(lines, "");
  require(!lines.empty(), "{} has no labels", source);
  names_ = numbered(lines);
  if (!names_.empty()) {
    with_blanks_.clear();
    return;
  }
  for (const std::string_view line : lines) names_.emplace(names_.size(), line);
}

std::optional<std::vector<std::string>> Labels::for_classes(size_t count) const {
  if (count > 0 && with_blanks_.size() == count) return with_blanks_;

  // ImageNet comes both with and without a background class in front, and people count from 1 as
  // well as from 0. In all these cases the last label is that of the last class.
  const size_t end = names_.rbegin()->first + 1;
  const bool counts_from_one = names_.begin()->first == 1 && end == count + 1;
  const bool is_imagenet = (end == 1000 && count == 1001) || (end == 1001 && count == 1000);
  if (end != count && !counts_from_one && !is_imagenet) return std::nullopt;

  std::vector<std::string> names(count);
  if (count > end) names[0] = "background";
  for (const auto& [index, name] : names_) {
    if (index + count >= end) names[index + count - end] = name;
  }
  return names;
}

}  // namespace twite::cli
