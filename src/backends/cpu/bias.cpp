#include "backends/cpu/bias.h"

namespace twite::cpu {

Tensor load_bias(const Constant* bias) {
  if (!bias) return {};
  Tensor stored = bias->load();
  if (size_of(stored.dtype()) == 4) return stored;
  return Tensor::from_integers({DType::kI32, stored.shape()}, to_integers(stored));
}

}  // namespace twite::cpu
