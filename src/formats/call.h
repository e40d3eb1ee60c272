// One model as an operator of another.
#pragma once

#include "twite/model.h"

namespace twite {

// Takes the inputs and then the state of a model that has no blockers, and returns its outputs and
// then its next state. An input is quantized, dequantized or rescaled to suit the model.
Op call_of(const Model& model);

// Adds the blockers and operator counts of `callee` to those of `caller`.
void merge_findings(Model& caller, const Model& callee);

}  // namespace twite
