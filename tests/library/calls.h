// Runs requests on memory of exactly the stated size.
#pragma once

#include <functional>

#include "support/testing.h"
#include "twite/catalogue.h"
#include "twite/ops.h"

namespace twite::testing {

// Calls `body` with a context for the reference, the CPU and OpenCL in turn.
void for_each_context(const std::function<void(const Context&)>& body);
const Context& context_of(BackendKind backend);

ContextBuffer buffer_with(const Context& context, const ConstView& contents);
Tensor contents_of(const ContextBuffer& buffer, const Type& type);

// `memories` hold what each input of a run lies in, and the results what each output does.
std::vector<Tensor> run(const Context& context, const Operator& op,
                        const std::vector<Tensor>& memories);

// With dense inputs, none of them constant.
std::vector<Tensor> call(const Context& context, const Computation& computation,
                         const std::vector<Tensor>& inputs);

}  // namespace twite::testing
