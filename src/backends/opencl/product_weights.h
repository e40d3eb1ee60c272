// What the kernels of products share in preparing their weights and zero points.
#pragma once

#include "backends/opencl/product.h"

namespace twite::opencl {

// Bytes go four to a word if their weights can be laid out for it beforehand.
bool takes_quads(const Product& product);
int32_t sign_shift(const Product& product);  // What makes the weights of quads signed.

Digest key_of(const Product& product, std::string_view purpose);  // For constant weights.

// Gives INPUT_ZERO, the columns' WEIGHT_ZEROS unless all are 0, and for quads their OFFSETS.
void add_zero_points(StepBuilder& step, Kernel& kernel, const Product& product, bool quads);

// Calls visit(set, k, column, index) for each weight, in an order that is kind to the cache.
template <class Visit>
void for_each_weight(const Product& product, const Visit& visit) {
  constexpr int64_t kBlock = 16;
  for (int64_t set = 0; set < product.weight_sets; ++set) {
    for (int64_t first = 0; first < product.columns; first += kBlock) {
      for (int64_t k = 0; k < product.weight_depth; ++k) {
        for (int64_t column = first; column < std::min(first + kBlock, product.columns); ++column) {
          visit(set, k, column, product.weight_index(set, k, column));
        }
      }
    }
  }
}

}  // namespace twite::opencl
