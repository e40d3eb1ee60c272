#include "twite/ops/recurrent.h"

#include "base/portable_math.h"
#include "base/scratch.h"
#include "ops/products.h"

namespace twite::ops {
namespace {

using portable::sigmoid;

// Checks the first three operands, and returns the type of the hidden states.
Type infer_hiddens(Types in, int64_t gates) {
  const Shape& projected = in[0].shape;
  for (const Type& type : in) {
    require(is_float(type.dtype()) && type.element == in[0].element, "it cannot take {} with {}",
            type.element, in[0].element);
  }
  require(projected.size() == 3 && projected[2] % gates == 0, "{} is no sequence of {} gates",
          projected, gates);
  const int64_t width = projected[2] / gates;
  require(in[1].shape == Shape{gates * width, width} && in[2].shape == Shape{projected[1], width},
          "weights of {} and a state of {} do not suit gates of {}", in[1].shape, in[2].shape,
          projected);
  return in[0].with_shape(projected.with(2, width));
}

// Walks one sequence of the batch. `step(projected, products, hidden)` updates the hidden state,
// given its products with the weights.
template <class Step>
void recur(Inputs in, const View& hiddens, bool reverse, int64_t sequence, const Step& step) {
  const Shape& shape = in[0].shape();
  const int64_t width = hiddens.shape().back();
  const Scratch<double> row(width);
  const Scratch<double> hidden(width);
  const Scratch<double> projected(shape[2]);
  const Scratch<double> products(shape[2]);
  load(in[2], {sequence * width}, hidden);
  for (int64_t i = 0; i < shape[0]; ++i) {
    const int64_t position = (reverse ? shape[0] - 1 - i : i) * shape[1] + sequence;
    load(in[0], {position * shape[2]}, projected);
    for (int64_t gate = 0; gate < shape[2]; ++gate) {
      load(in[1], {gate * width}, row);
      products[gate] = dot(row.data(), hidden.data(), width);
    }
    step(projected.data(), products.data(), hidden.data());
    store(hidden, hiddens, {position * width});
  }
}

}  // namespace

void Lstm::describe(Attributes& attributes) const {
  attributes("reverse", reverse, false)("cell_clamp", cell_clamp, {});
}

std::vector<Type> Lstm::infer(Types in) const {
  const Type hiddens = infer_hiddens(in, 4);
  require(in[3] == in[2], "its cell is {}, but its hidden state is {}", in[3], in[2]);
  return {hiddens, in[3]};
}

int64_t Lstm::multiply_adds(Types in, const Type& /*result*/) const {
  return checked_mul(in[0].elements(), in[1].shape[1]);
}

void Lstm::reference(Inputs in, Outputs out) const {
  const int64_t width = in[2].shape()[1];
  const Scratch<double> cell(width);
  for (int64_t sequence = 0; sequence < in[2].shape()[0]; ++sequence) {
    load(in[3], {sequence * width}, cell);
    recur(in, out[0], reverse, sequence, [&](const double* p, const double* q, double* hidden) {
      for (int64_t i = 0; i < width; ++i) {
        const auto gate = [&](int64_t k) { return p[k * width + i] + q[k * width + i]; };
        cell[i] =
            cell_clamp(sigmoid(gate(1)) * cell[i] + sigmoid(gate(0)) * portable::tanh(gate(2)));
        hidden[i] = sigmoid(gate(3)) * portable::tanh(cell[i]);
      }
    });
    store(cell, out[1], {sequence * width});
  }
}

void Gru::describe(Attributes& attributes) const { attributes("reverse", reverse, false); }

Type Gru::infer(Types in) const {
  Type hiddens = infer_hiddens(in, 3);
  require(in[3].shape == Shape{in[1].shape[0]}, "a bias of {} does not suit weights of {}",
          in[3].shape, in[1].shape);
  return hiddens;
}

int64_t Gru::multiply_adds(Types in, const Type& /*result*/) const {
  return checked_mul(in[0].elements(), in[1].shape[1]);
}

void Gru::reference(Inputs in, Outputs out) const {
  const int64_t width = in[2].shape()[1];
  const Scratch<double> bias(3 * width);
  load(in[3], {}, bias);
  for (int64_t sequence = 0; sequence < in[2].shape()[0]; ++sequence) {
    recur(in, out[0], reverse, sequence, [&](const double* p, double* q, double* hidden) {
      for (int64_t i = 0; i < 3 * width; ++i) q[i] += bias[i];
      for (int64_t i = 0; i < width; ++i) {
        const double update = sigmoid(p[i] + q[i]);
        const double reset = sigmoid(p[width + i] + q[width + i]);
        const double fresh = portable::tanh(p[2 * width + i] + reset * q[2 * width + i]);
        hidden[i] = update * hidden[i] + (1 - update) * fresh;
      }
    });
  }
}

}  // namespace twite::ops
