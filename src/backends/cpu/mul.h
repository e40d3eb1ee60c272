// Mul and ComplexMul.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

extern const Operator kExactMul, kComplexMul;

}  // namespace twite::cpu
