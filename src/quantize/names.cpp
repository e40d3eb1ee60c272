// The names of the quantizer's choices.
#include <array>

#include "base/choices.h"
#include "twite/quantize.h"

namespace twite {
namespace {

constexpr std::array<std::string_view, 6> kSchemes = {"int8", "uint8",        "int16x8",
                                                      "f16",  "weights-int8", "weights-int4"};
constexpr std::array<std::string_view, 3> kMethods = {"min-max", "percentile", "least-error"};

}  // namespace

Scheme parse_scheme(std::string_view name) {
  return parse_choice<Scheme>("scheme", name, kSchemes);
}
CalibrationMethod parse_calibration_method(std::string_view name) {
  return parse_choice<CalibrationMethod>("method of calibration", name, kMethods);
}
std::string_view to_string(Scheme scheme) { return kSchemes.at(static_cast<size_t>(scheme)); }
std::string_view to_string(CalibrationMethod method) {
  return kMethods.at(static_cast<size_t>(method));
}
bool needs_calibration(Scheme scheme) { return scheme <= Scheme::kInt16x8; }

}  // namespace twite
