#include "explain/tolerance.h"

#include <algorithm>
#include <cmath>

#include "twite/ops/binary.h"
#include "twite/ops/unary.h"

namespace twite::explain {
namespace {

std::vector<double> reals_of(const ConstView& view) { return to_reals(as_real_parts(view)); }

double largest_finite(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

bool is_real(DType dtype) { return is_float(dtype) || dtype == DType::kC64; }

}  // namespace

Difference difference(const ConstView& got, const ConstView& want, const Tolerance& tolerance) {
  const bool is_integer = !is_real(want.dtype());
  Difference result{.tolerance = is_integer ? tolerance.steps : tolerance.floats,
                    .is_integer = is_integer,
                    .elements = want.type.elements()};
  const auto add = [&](double error) {
    result.error = std::max(result.error, error);
    result.beyond += error > result.tolerance;
  };
  if (got.shape() != want.shape() || got.dtype() != want.dtype()) {
    result.error = INFINITY;
    result.beyond = std::max<int64_t>(result.elements, 1);
  } else if (is_integer) {
    const std::vector<int64_t> a = to_integers(got), b = to_integers(want);
    for (size_t i = 0; i < a.size(); ++i) {
      const auto [low, high] = std::minmax(a[i], b[i]);
      add(static_cast<double>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low)));
    }
  } else {
    const std::vector<double> a = reals_of(got), b = reals_of(want);
    const double scale = std::max(largest_finite(b), tolerance.least_scale);
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
      const double error = std::abs(a[i] - b[i]) / scale;
      add(std::isnan(error) ? INFINITY : error);
    }
  }
  return result;
}

double usual_tolerance(DType narrowest_float) {
  return narrowest_float == DType::kBF16 ? 3e-2 : narrowest_float == DType::kF16 ? 1e-2 : 1e-4;
}

DType narrowest_float(const Graph& graph) {
  DType narrowest = DType::kF32;
  for (const Node& node : graph.nodes()) {
    const DType dtype = node.result().dtype();
    if (!node.result().constant() && usual_tolerance(dtype) > usual_tolerance(narrowest)) {
      narrowest = dtype;
    }
  }
  return narrowest;
}

double least_scale(std::span<const Tensor> operands) {
  constexpr double kShare = 0.01;
  double least = 1;
  for (const Tensor& operand : operands) {
    const double largest = is_real(operand.dtype()) ? largest_finite(reals_of(operand)) : 0;
    if (largest > 0) least = std::min(least, largest);
  }
  return kShare * least;
}

bool rounds(const Node& node) {
  using U = ops::Unary::Function;
  using B = ops::Binary::Function;
  const auto holds_reals = [](Value x) { return !x.constant() && is_real(x.dtype()); };
  if (node.is_exact() ||
      std::none_of(node.operands().begin(), node.operands().end(), holds_reals)) {
    return false;
  }
  if (const auto* op = node.as<ops::Unary>()) {
    for (const U function : {U::kFloor, U::kCeil, U::kRound, U::kSign}) {
      if (op->function == function) return true;
    }
  }
  if (const auto* op = node.as<ops::Binary>()) {
    for (const B function : {B::kFloorDiv, B::kMod, B::kFloorMod}) {
      if (op->function == function) return true;
    }
  }
  return !std::all_of(node.results().begin(), node.results().end(), holds_reals);
}

}  // namespace twite::explain
