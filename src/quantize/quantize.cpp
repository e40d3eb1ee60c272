#include "twite/quantize.h"

#include "quantize/rewrite.h"
#include "quantize/samples.h"

namespace twite {

Quantized quantize_model(const Model& model, const Samples& calibration,
                         const QuantizeOptions& options, const Samples& /*test*/) {
  using namespace quant;
  const Model floats = float_model(model, calibration, options.convert);
  const Samples samples = checked(calibration, floats, options.convert, "calibration");
  Rewritten rewritten = Rewriter(floats, calibrate(floats, samples, options), options).rewrite();

  Quantized result{std::move(rewritten.model)};
  result.report.calibration_samples = needs_calibration(options.scheme) ? samples.count : 0;
  result.report.notes = std::move(rewritten.notes);
  if (options.integer_io) result.model = with_integer_io(result.model, result.report.notes);
  return result;
}

}  // namespace twite
