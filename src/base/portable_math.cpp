#include "base/portable_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace twite::portable {
namespace {

using std::numbers::pi;

// Leading parts have enough trailing zeros that their products with a quotient are exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
constexpr std::array kHalfPiParts = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};

constexpr auto kReciprocals = [] {
  std::array<double, 256> table{};
  for (size_t n = 1; n < table.size(); ++n) table.at(n) = 1.0 / static_cast<double>(n);
  return table;
}();

double expm1_near_zero(double x) {
  double sum = 1;
  for (int n = 15; n > 1; --n) sum = 1 + sum * x * kReciprocals[n];
  return sum * x;
}

// 1 + z / 3 + z^2 / 5 + ..., for |z| up to 0.04.
double odd_series(double z) {
  double sum = 0;
  for (int n = 23; n > 0; n -= 2) sum = kReciprocals[n] + sum * z;
  return sum;
}

// sin(x + quarter_turns * pi / 2)
double sine(double x, int quarter_turns) {
  const double quotient = std::nearbyint(x / (pi / 2));
  for (const double part : kHalfPiParts) x -= quotient * part;
  const int quadrant = static_cast<int>(quotient) + quarter_turns;
  const int odd = quadrant & 1;
  double sum = 1;
  for (int n = 19 - odd; n > 1; n -= 2) {
    sum = 1 - sum * x * x * kReciprocals[n] * kReciprocals[n - 1];
  }
  return (odd != 0 ? sum : sum * x) * ((quadrant & 2) != 0 ? -1 : 1);
}

double atan_up_to_one(double x) {
  for (int halving = 0; halving < 2; ++halving) x /= 1 + std::sqrt(1 + x * x);
  return 4 * x * odd_series(-x * x);
}

bool is_ordinary(double x) { return std::isfinite(x) && x != 0; }

}  // namespace

double exp(double x) {
  if (std::isnan(x)) return x;
  x = std::clamp(x, -800.0, 800.0);
  const double k = std::nearbyint(x * std::numbers::log2e);
  return std::ldexp(1 + expm1_near_zero(x - k * kLn2High - k * kLn2Low), static_cast<int>(k));
}

double expm1(double x) { return std::abs(x) < 0.35 ? expm1_near_zero(x) : exp(x) - 1; }

double log(double x) {
  if (!is_ordinary(x) || x < 0) return std::log(x);  // The standard fixes these cases.
  const int exponent =
      std::ilogb(x) + (std::scalbn(x, -std::ilogb(x)) > std::numbers::sqrt2 ? 1 : 0);
  const double m = std::scalbn(x, -exponent);
  const double s = (m - 1) / (m + 1);
  return exponent * kLn2High + (2 * s * odd_series(s * s) + exponent * kLn2Low);
}

double log1p(double x) {
  const double sum = 1 + x;
  if (sum == 1) return x;
  return std::abs(x) < 1 ? log(sum) * x / (sum - 1) : log(sum);
}

double pow(double base, double exponent) {
  const bool whole = exponent == std::floor(exponent);
  if (!is_ordinary(base) || !is_ordinary(exponent) || (base < 0 && !whole)) {
    return std::pow(base, exponent);  // The standard fixes these cases.
  }
  if (exponent == 0.5) return std::sqrt(base);
  if (whole && std::abs(exponent) <= 64) {
    double result = 1;
    for (auto n = static_cast<int>(std::abs(exponent)); n > 0; n /= 2, base *= base) {
      if (n % 2 != 0) result *= base;
    }
    return exponent < 0 ? 1 / result : result;
  }
  const double magnitude = exp(exponent * log(std::abs(base)));
  return base < 0 && std::fmod(exponent, 2) != 0 ? -magnitude : magnitude;
}

double erf(double x) {
  if (std::abs(x) > 6) return std::copysign(1, x);
  double sum = x;
  double term = x;
  for (size_t n = 3; n < kReciprocals.size() && std::abs(term) > 1e-17 * std::abs(sum); n += 2) {
    term *= 2 * x * x * kReciprocals[n];
    sum += term;
  }
  return std::clamp(2 * std::numbers::inv_sqrtpi * exp(-x * x) * sum, -1.0, 1.0);
}

double tanh(double x) {
  const double e = expm1(-2 * std::abs(x));
  return std::copysign(-e / (e + 2), x);
}

double sigmoid(double x) { return 1 / (1 + exp(-x)); }

double sin(double x) { return std::abs(x) <= 0x1p20 ? sine(x, 0) : std::sin(x); }
double cos(double x) { return std::abs(x) <= 0x1p20 ? sine(x, 1) : std::cos(x); }

double atan2(double y, double x) {
  if (!is_ordinary(x) || !is_ordinary(y)) return std::atan2(y, x);  // Fixed by the standard.
  const bool steep = std::abs(y) > std::abs(x);
  const double angle =
      steep ? pi / 2 - atan_up_to_one(std::abs(x / y)) : atan_up_to_one(std::abs(y / x));
  return std::copysign(x < 0 ? pi - angle : angle, y);
}

}  // namespace twite::portable
