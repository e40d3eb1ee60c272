// Cancels the mean error that rounding gives each channel of a layer.
#pragma once

#include "quantize/rewrite.h"

namespace twite::quant {

// The bias shifts for the convolutions and dense layers. Each layer is corrected for the rounding
// of its own weights and input, given that those before it are right on average. So one pass over
// the samples serves any number of layers, and the shifts hold whichever stay float.
decltype(Choices::bias_shifts) find_bias_shifts(const Rewriter& rewriter, const Samples& samples,
                                                const QuantizeOptions& options);

}  // namespace twite::quant
