// A departure in words, and as a file.
#include <cstdio>

#include "twite/verify.h"

namespace twite {
namespace {

std::string rounded(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.3g", value);
  return text;
}

}  // namespace

std::string_view to_string(Departure::Kind kind) {
  constexpr std::string_view kNames[] = {"pass", "step", "run"};
  return kNames[static_cast<size_t>(kind)];
}

std::string to_string(const Difference& difference) {
  if (difference.error == 0) return "equal";
  const char* unit = !difference.is_integer  ? "of the largest value"
                     : difference.error == 1 ? "step"
                                             : "steps";
  const std::string text = formatted("off by up to {} {}", rounded(difference.error), unit);
  if (difference.beyond == 0) return text;
  return formatted("{}; {} of {} elements are beyond the tolerance of {}", text, difference.beyond,
                   difference.elements, rounded(difference.tolerance));
}

std::string to_string(const Departure& departure) {
  std::string text;
  if (departure.kind == Departure::Kind::kPass) {
    text = formatted("pass {}", in_quotes(departure.pass));
    if (!departure.rule.empty()) text += formatted(", in its rule {},", in_quotes(departure.rule));
  } else if (departure.kind == Departure::Kind::kStep) {
    text = formatted("kernel {} of {}", in_quotes(departure.kernel), departure.backend);
  } else {
    text = formatted("output {} of the whole run", in_quotes(departure.output));
  }
  text += " departs from the reference";
  if (!departure.layers.empty()) text += formatted(" at {}", departure.layers.front());
  return formatted("{}: {}", text, departure.difference);
}

std::pair<FileFormat, std::string> serialize_departure(const Departure& departure) {
  const Model plain = convert_model(departure.model, {.disabled_rules = {"all"}});
  for (const FileFormat format : {FileFormat::kTflite, FileFormat::kCircle}) {
    try {
      return {format, serialize_model(plain, format)};
    } catch (const Unsupported&) {
      continue;
    }
  }
  return {FileFormat::kOnnx, serialize_model(plain, FileFormat::kOnnx)};
}

}  // namespace twite
