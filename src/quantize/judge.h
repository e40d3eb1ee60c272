// Measures how far a quantized model's outputs are from the float model's.
#pragma once

#include <string>
#include <vector>

#include "twite/quantize.h"
#include "twite/session.h"

namespace twite::quant {

struct Errors {
  std::vector<OutputAccuracy> outputs;  // Each output, followed by its parts if it is concatenated.
  double largest = 0;
  double combined = 0;  // The root of the sum of squares, which any output can improve.
  double bound = 0;     // `largest`, plus two standard errors for the choice of samples.
};

class Judge {
 public:
  Judge(const Model& floats, Samples samples, const SessionOptions& running);

  // On at most `limit` of the samples, which are spread evenly unless the model has state.
  Errors errors(const Model& model, size_t limit = SIZE_MAX);

 private:
  struct Output {
    std::vector<std::string> names;  // Its own, then those of its parts.
    Tensor parts;                    // If it has any, each element's position in `names`.
  };

  std::vector<Tensor> expected(size_t index, const std::vector<Tensor>& sample);

  Session floats_;
  Samples samples_;
  SessionOptions running_;
  std::vector<Output> outputs_;
  std::vector<std::vector<Tensor>> kept_;  // What floats_ gave, where there was room for it.
  size_t kept_bytes_ = 0;
};

}  // namespace twite::quant
