// Generators and Fourier transforms.
#include <cmath>

#include "library/catalogue/numbers.h"
#include "ops/arithmetic.h"
#include "ops/builders.h"

namespace twite::catalogue {
namespace {

Element target(Call call) { return call.element("dtype").value_or(DType::kF32); }

Value arange(Call call) {
  const double start = call.precise("start"), stop = call.precise("stop"),
               step = call.precise("step");
  const double span = std::ceil((stop - start) / step), count = std::max(span, 0.0);
  require(std::isfinite(span) && std::isfinite(step) && count <= kMaxTensorBytes,
          "there is no range from {} to {} in steps of {}", start, stop, step);
  require_fits("start", start, target(call));
  if (count > 1) {
    require_fits("the second number", start + step, target(call));
    require_fits("the last number", start + step * (count - 1), target(call));
  }
  const Value steps = cast(iota(call.graph(), static_cast<int64_t>(count)), DType::kF64);
  return convert(steps * step + start, target(call));
}

Value transform(Call call, const Dims& axes) {
  const bool is_complex = call[0].dtype() == DType::kC64;
  require(is_complex ? !call.flag("real") : is_float(call[0].dtype()),
          "{} is no signal of {} numbers", call[0].type(), call.flag("real") ? "real" : "complex");
  Value x = is_complex ? bitcast(call[0], DType::kF32) : widen(call[0]);
  if (call.flag("real")) {
    const Dims none = Dims::filled(x.rank() + 1, 0);
    x = pad(unsqueeze(x, {-1}), none, none.with(x.rank(), 1));
  }
  require(x.rank() > axes.size() && x.dim(-1) == 2,
          "{} is not {} axes or more of (real, imaginary)", x.shape(), axes.size());
  x = fourier(x, axes, call.flag("inverse"));
  return is_complex ? bitcast(x, DType::kC64) : cast(x, call[0].dtype());
}

}  // namespace

void add_signals(Catalogue& catalogue) {
  const Parameter dtype = element("dtype", kOpen);
  catalogue.add("full", "One value throughout a shape; float32 by default.", "",
                {integers("shape"), real("value"), dtype}, [](Call call) {
                  return broadcast(scalar(call, "value", target(call)), call.dims("shape"));
                });
  catalogue.add("arange", "start, start + step and so on, short of stop; float32 by default.", "",
                {real("start"), real("stop"), real("step", 1.0), dtype}, arange);

  const Parameter inverse = flag("inverse"), is_real = flag("real");
  catalogue.add(
      "fft",
      "The Fourier transform of complex64, of floats with a last axis of (real, imaginary), "
      "or of real floats, which gain that axis. The inverse divides by the length.",
      "x", {integer("axis", int64_t{-1}), inverse, is_real},
      [](Call call) { return transform(call, {call.integer("axis")}); });
  catalogue.add("fft2", "As fft, along two axes.", "x",
                {integers("axes", std::vector<int64_t>{-2, -1}), inverse, is_real}, [](Call call) {
                  require(call.dims("axes").size() == 2, "{} are not two axes", call.dims("axes"));
                  return transform(call, call.dims("axes"));
                });
}

}  // namespace twite::catalogue
