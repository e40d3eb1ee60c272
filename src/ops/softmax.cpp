#include "twite/ops/softmax.h"

#include <algorithm>
#include <cmath>

#include "base/portable_math.h"
#include "base/scratch.h"
#include "ops/checks.h"
#include "ops/quantized.h"
#include "ops/rows.h"

namespace twite::ops {
namespace {

void real_softmax(std::span<double> values, double beta, bool log) {
  for (double& x : values) x *= beta;
  const double largest = *std::max_element(values.begin(), values.end());
  double sum = 0;
  for (double& x : values) {
    const double term = portable::exp(x - largest);
    x = log ? x - largest : term;
    sum += term;
  }
  const double log_sum = portable::log(sum);
  for (double& x : values) x = log ? x - log_sum : x / sum;
}

void integer_softmax(std::span<double> values, float beta, const Element& from, const Element& to) {
  const double largest = *std::max_element(values.begin(), values.end());
  uint64_t sum = 0;
  for (double& x : values) {
    const uint32_t term = softmax_term(from, beta, static_cast<int64_t>(largest - x));
    x = term;
    sum += term;
  }
  const float factor = softmax_factor(sum, to);
  const Quantizer quantizer(to);
  for (double& x : values) x = quantizer(static_cast<float>(x) * factor);
}

}  // namespace

void Softmax::describe(Attributes& attributes) const {
  attributes("axis", axis)("beta", beta, 1)("log", log, false)("output", output);
}

Type Softmax::infer(Types in) const {
  require_number(in[0].element);
  require_axis(axis, in[0]);
  require(std::isfinite(beta) && (beta >= 0 || !in[0].element.is_quantized()), "beta cannot be {}",
          beta);
  return in[0].with_element(requantized(in[0].element, output));
}

void Softmax::reference(Inputs in, Outputs out) const {
  const Element& from = in[0].type.element;
  const Element& to = out[0].type.element;
  const Quantizer quantizer(to);
  const Lines lines(in[0].shape(), axis);
  const Scratch<double> values(lines.length);
  for (int64_t line = 0; line < lines.count(); ++line) {
    load(in[0], lines[line], values);
    if (from.is_quantized() && !log) {
      integer_softmax(values, beta, from, to);
    } else {
      real_softmax(values, double{beta} * from.scale(), log);
      if (from.is_quantized()) {
        for (double& x : values) x = quantizer(x / to.scale());
      }
    }
    store(values, out[0], lines[line]);
  }
}

}  // namespace twite::ops
