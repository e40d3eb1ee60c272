// Makes a float model and the user's samples fit each other.
#pragma once

#include "twite/quantize.h"

namespace twite::quant {

// The result of convert_model, with open sizes as in the first sample, if there is one. Throws if
// the model is quantized already.
Model float_model(const Model& source, const Samples& samples, const ConvertOptions& options);

// The same samples as `floats` takes them, which differs where the options moved its channels.
// Reading one of the wrong type or shape throws, calling it "<what> sample <index>".
Samples checked(const Samples& samples, const Model& floats, const ConvertOptions& options,
                std::string_view what);

}  // namespace twite::quant
