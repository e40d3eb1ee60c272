// Puts tensors into strided memory, and checks what comes back in it.
#pragma once

#include "library/calls.h"

namespace twite::testing {

// Axes in any order and direction, with gaps and an offset. One that `is_read` may repeat elements.
TensorSpec random_layout(Random& random, const Type& type, bool is_read);

// Memory of exactly the size of `spec`, with the gaps as run() poisons them.
Tensor laid_out(const Tensor& tensor, const TensorSpec& spec);
Tensor gathered(const Tensor& memory, const TensorSpec& spec);

// Whether `memory` has `want` in the places of `spec`, and its gaps are untouched.
::testing::AssertionResult holds(const Tensor& memory, const TensorSpec& spec, const Tensor& want);

// Runs it on seeded data, and compares it with the same computation on the reference's dense
// memory.
::testing::AssertionResult agrees(const Context& context, const Request& request, Random& random);

}  // namespace twite::testing
