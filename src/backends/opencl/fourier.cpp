// Stockham's algorithm, with a launch for each factor of the length.
#include "twite/ops/fourier.h"

#include <cmath>
#include <numbers>

#include "backends/opencl/operators.h"

namespace twite::opencl {
namespace {

constexpr int64_t kMaxRadix = 1 << 16;

// The largest factor up to 8, or else the smallest. It may be past kMaxRadix.
int64_t next_radix(int64_t length) {
  for (int64_t radix = 8; radix > 1; --radix) {
    if (length % radix == 0) return radix;
  }
  for (int64_t radix = 11; radix * radix <= length; radix += 2) {
    if (length % radix == 0) return radix;
  }
  return length;
}

Refusal refuse(const Node& node) {
  for (int64_t rest = node.operand(0).dim(-2); rest > 1; rest /= next_radix(rest)) {
    if (next_radix(rest) > kMaxRadix) return "the length has a prime factor above 65536";
  }
  return refuse_arithmetic(node);
}

void configure(StepBuilder& step) {
  const bool inverse = step.node().as<ops::Fourier>()->inverse;
  const Value x = step.node().operand(0);
  const int64_t length = x.dim(-2), elements = x.type().elements();

  std::vector<float> roots;
  const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  for (int64_t k = 0; k < length; ++k) {
    roots.push_back(static_cast<float>(std::cos(turn * static_cast<double>(k))));
    roots.push_back(static_cast<float>(std::sin(turn * static_cast<double>(k))));
  }
  const Operand table = step.table(roots);

  std::array<std::optional<Operand>, 2> buffers;  // Passes write them in turn.
  Operand from = step.input(x);
  for (int64_t pass = 0, done = 1; pass == 0 || done < length; ++pass) {
    const int64_t radix = next_radix(length / done), rest = length / done / radix;
    std::optional<Operand>& buffer = buffers.at(pass % 2);
    if (rest > 1 && !buffer) buffer = step.temporary(DType::kF32, elements);
    const Operand to = rest > 1 && buffer ? *buffer : step.output();
    Kernel kernel("fourier");
    kernel.read("INPUT", from).read("ROOTS", table).write("OUTPUT", to);
    kernel.divisor("LENGTH", length).divisor("DONE", done).divisor("REST", rest);
    kernel.integer("RADIX", radix).integer("ITEMS", elements / 2);
    kernel.real("DIVISOR", inverse && rest == 1 ? static_cast<float>(length) : 1);
    step.launch(std::move(kernel.over({elements / 2}, step.plain_group())));
    from = to;
    done *= radix;
  }
}

}  // namespace

const Operator kFourier = {is<ops::Fourier>, refuse, configure};

}  // namespace twite::opencl
