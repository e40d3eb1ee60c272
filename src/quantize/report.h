// Measures what quantization gained: size and speed.
#pragma once

#include "twite/quantize.h"
#include "twite/session.h"

namespace twite::quant {

void measure_sizes(const Model& floats, const Model& quantized, FileFormat format,
                   QuantizeReport& report);

// Times both on the first sample, or without any on zeros.
void measure_speeds(const Model& floats, const Model& quantized, const Samples& samples,
                    const SessionOptions& running, QuantizeReport& report);

}  // namespace twite::quant
