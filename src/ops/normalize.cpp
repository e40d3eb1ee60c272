#include "twite/ops/normalize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/scratch.h"
#include "ops/products.h"
#include "ops/rows.h"

namespace twite::ops {

Shape Normalize::channels(const Shape& x) const {
  return x.slice(x.slice(last).product() == 1 ? first : last);
}

void Normalize::describe(Attributes& attributes) const {
  attributes("axes", Dims::range(first, last))("epsilon", epsilon)("centred", centred, true);
}

Type Normalize::infer(Types in) const {
  require(is_float(in[0].dtype()), "it cannot take {} elements", in[0].element);
  require(first >= 0 && first < last && last <= in[0].rank(), "{} has no axes from {} up to {}",
          in[0].shape, first, last);
  const Type vector = in[0].with_shape({channels(in[0].shape).product()});
  for (const Type& type : in.subspan(1)) {
    require(type == vector, "a scale or shift is {}, not {}", type, vector);
  }
  return in[0];
}

void Normalize::reference(Inputs in, Outputs out) const {
  const Shape& shape = in[0].shape();
  const Lines lines({shape.slice(0, first).product(), shape.slice(first, last).product(),
                     shape.slice(last).product()},
                    1);
  const auto length = static_cast<double>(lines.length);
  const Scratch<double> x(lines.length);
  const Scratch<double> terms(lines.length);
  for (int64_t line = 0; line < lines.count(); ++line) {
    load(in[0], lines[line], x);
    const double mean = centred ? std::accumulate(x.begin(), x.end(), 0.0) / length : 0;
    for (double& value : x) value -= mean;
    const double deviation = std::sqrt(dot(x.data(), x.data(), lines.length) / length + epsilon);
    for (double& value : x) value /= deviation;
    for (size_t k = 1; k < in.size(); ++k) {
      load(in[k], {line % lines.inner, lines.inner == 1 ? 1 : 0}, terms);
      for (size_t i = 0; i < x.size(); ++i) x[i] = k == 1 ? x[i] * terms[i] : x[i] + terms[i];
    }
    store(x, out[0], lines[line]);
  }
}

}  // namespace twite::ops
