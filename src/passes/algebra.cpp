#include "twite/algebra.h"

namespace twite {
namespace {

using ops::Binary;
using ops::Unary;
using enum Binary::Function;

bool is_plain(const Node& node) {
  return !node.operand(0).element().is_quantized() && !node.result().element().is_quantized();
}

}  // namespace

Pattern binary(Binary::Function function, const Pattern& a, const Pattern& b) {
  const auto test = [function](const Node& node) {
    const auto* op = node.as<Binary>();
    return op && op->function == function && op->clamp == Clamp() && is_plain(node);
  };
  return Pattern::node(test, {a, b}, [](const Node& n) { return n.as<Binary>()->commutes(); });
}

Pattern compare(ops::Compare::Relation relation, const Pattern& a, const Pattern& b) {
  return op_if<ops::Compare>([=](const ops::Compare& op) { return op.relation == relation; }, a, b);
}

Pattern unary(Unary::Function function, const Pattern& x) {
  const auto test = [function](const Node& node) {
    return node.as<Unary>() && node.as<Unary>()->function == function && is_plain(node);
  };
  return Pattern::node(test, {x});
}

Pattern clamp(const Pattern& x, Clamp limits) {
  return unary(Unary::Function::kClamp, x).where([limits](Value value) {
    const Unary* op = value.producer() ? value.producer()->as<Unary>() : nullptr;
    return op && Clamp{op->alpha, op->beta} == limits;
  });
}

Pattern operator+(const Pattern& a, const Pattern& b) { return binary(kAdd, a, b); }
Pattern operator-(const Pattern& a, const Pattern& b) { return binary(kSub, a, b); }
Pattern operator*(const Pattern& a, const Pattern& b) { return binary(kMul, a, b); }
Pattern operator/(const Pattern& a, const Pattern& b) { return binary(kDiv, a, b); }
Pattern operator-(const Pattern& x) { return unary(Unary::Function::kNeg, x); }
Pattern minimum(const Pattern& a, const Pattern& b) { return binary(kMin, a, b); }
Pattern maximum(const Pattern& a, const Pattern& b) { return binary(kMax, a, b); }
Pattern pow(const Pattern& a, const Pattern& b) { return binary(kPow, a, b); }
Pattern erf(const Pattern& x) { return unary(Unary::Function::kErf, x); }
Pattern tanh(const Pattern& x) { return unary(Unary::Function::kTanh, x); }
Pattern sigmoid(const Pattern& x) { return unary(Unary::Function::kSigmoid, x); }
Pattern relu(const Pattern& x) { return clamp(x, Clamp::relu()); }

Pattern product(const Pattern& a, const Pattern& b, const Pattern& c) {
  return (a * b) * c | (a * c) * b | (b * c) * a;
}

Pattern scaled(const Pattern& x, double factor) { return x * factor | x / (1 / factor); }

}  // namespace twite
