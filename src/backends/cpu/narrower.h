// The part of a convolution that is particular to the narrow kernels: its limits and its scratch.
#pragma once

#include "backends/cpu/kernels/gemm_narrow.h"
#include "backends/cpu/packing.h"

namespace twite::cpu {

class Narrower {
 public:
  // What is taken off unsigned inputs with this zero point.
  static uint8_t base_for(int32_t zero_point);

  // For blocks of up to `pixels`, whose input spans up to `input_bytes`.
  Narrower(const NarrowGemmKernels& kernels, const Packing& packing, int32_t zero_point,
           int64_t pixels, int64_t input_bytes);

  size_t scratch_bytes() const { return end_; }

  // Readies the task, which then refers to `narrowing`. Its input may start the scratch.
  void narrow(GemmTask& task, int64_t input_bytes, const std::byte* packed, std::byte* scratch,
              Narrowing& narrowing) const;

 private:
  const NarrowGemmKernels* kernels_;
  Narrowing prototype_{};
  size_t limits_;  // In the packed weights, or zero.
  size_t cut_, excess_, risky_, start_offsets_, starts_, group_sums_, end_ = 0;
};

}  // namespace twite::cpu
