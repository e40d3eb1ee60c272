// Shows the inner values of a model, one sample at a time.
#pragma once

#include "twite/quantize.h"
#include "twite/session.h"

namespace twite::quant {

inline SessionOptions session_options(const QuantizeOptions& options) {
  return {.threads = options.threads, .memory_limit = options.memory_limit};
}

// Runs on the CPU only what the watched values and the model's state need.
class Probe {
 public:
  // `watched` may be any values of the model's graph, quantized ones included.
  Probe(const Model& model, Values watched, const SessionOptions& running);

  // The watched values in order, until the next run. State carries over from the run before.
  std::span<const ConstView> run(const std::vector<Tensor>& sample);
  void reset() { session_.reset(); }

 private:
  Session session_;
};

}  // namespace twite::quant
