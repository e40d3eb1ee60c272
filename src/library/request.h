// Turns a request into the graph that a context plans.
#pragma once

#include "runtime/placement.h"
#include "twite/operator.h"

namespace twite {

struct CheckedRequest {
  SplitGraph stage;  // It is all head, and each output is made by a step of its own.
  Placement placement;
  std::vector<TensorSpec> inputs, outputs;
  bool is_elementwise = false;
};

// Throws unless the side of `backend` can run all of it.
CheckedRequest check_request(const Request& request, const Backends& backends, BackendKind backend);

}  // namespace twite
