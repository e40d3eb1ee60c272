// Patterns written as arithmetic. They match plain numbers, with no clamp fused in.
#pragma once

#include "twite/ops/binary.h"
#include "twite/ops/unary.h"
#include "twite/rule.h"

#pragma GCC visibility push(default)
namespace twite {

Pattern binary(ops::Binary::Function function, const Pattern& a, const Pattern& b);
Pattern compare(ops::Compare::Relation relation, const Pattern& a, const Pattern& b);
Pattern unary(ops::Unary::Function function, const Pattern& x);
Pattern clamp(const Pattern& x, Clamp limits);

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& x);
Pattern minimum(const Pattern& a, const Pattern& b);
Pattern maximum(const Pattern& a, const Pattern& b);
Pattern pow(const Pattern& a, const Pattern& b);
Pattern erf(const Pattern& x);
Pattern tanh(const Pattern& x);
Pattern sigmoid(const Pattern& x);
Pattern relu(const Pattern& x);

// a * b * c, grouped in any way.
Pattern product(const Pattern& a, const Pattern& b, const Pattern& c);

// x * factor, or x divided by its reciprocal.
Pattern scaled(const Pattern& x, double factor);

}  // namespace twite
#pragma GCC visibility pop
