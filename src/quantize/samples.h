// Makes a float model and the user's samples fit each other.
#pragma once

#include "twite/quantize.h"

namespace twite::quant {

class FloatModel {
 public:
  // Open sizes are as in the first sample, if there is one. Throws if it is quantized already.
  FloatModel(const Model& source, const Samples& samples, const ConvertOptions& options);

  const Model& model() const { return model_; }  // The result of convert_model.

  // The same samples as the model takes them, which differs where the options moved its channels.
  // Reading one of the wrong type or shape throws, calling it "<what> sample <index>".
  Samples checked(const Samples& samples, std::string_view what) const;

 private:
  Model model_;
  std::vector<bool> has_moved_;  // By input.
};

bool share_a_sample(const Samples& first, const Samples& second);

}  // namespace twite::quant
