#include "twite/ops/control.h"

#include <algorithm>

#include "base/budget.h"
#include "base/numbers.h"

namespace twite::ops {
namespace {

bool is_true(const ConstView& condition) {
  require(condition.type.elements() == 1, "a condition has one element, not {}", condition.type);
  return load_one<double>(condition, 0) != 0;
}

// The values that one output of a loop's body takes, trip after trip.
class Collection {
 public:
  explicit Collection(Type declared) : type_(std::move(declared)) {}

  void add(const ConstView& value) {
    if (count_ == 0) type_ = value.type;
    require(value.type == type_, "a collected value changed from {} to {}", type_, value.type);
    ++count_;
    stacked_type().check();
    charge_.grow(value.type.bytes());
    bytes_.insert(bytes_.end(), value.bytes().begin(), value.bytes().end());
  }

  Tensor stacked() const { return Tensor::copy_of({stacked_type(), bytes_.data()}); }

 private:
  Type stacked_type() const {
    require(type_.dtype() != DType::kUnknown,
            "it made no trip, and the type of what it collects is not declared");
    Shape shape = type_.shape;
    std::replace(shape.begin(), shape.end(), kUnknownDim, int64_t{0});
    return type_.with_shape(Shape{count_}.joined(shape));
  }

  Type type_;
  int64_t count_ = 0;
  std::vector<std::byte> bytes_;
  Charge charge_;
};

}  // namespace

void If::describe(Attributes& attributes) const {
  attributes.subgraph("if_true", *if_true).subgraph("if_false", *if_false);
}

std::vector<Value> If::expand(Graph& graph, Values operands) const {
  require(if_true->outputs().size() == if_false->outputs().size(),
          "its branches have {} and {} results", if_true->outputs().size(),
          if_false->outputs().size());
  return graph.append(is_true(known(operands[0])) ? *if_true : *if_false, operands.subspan(1));
}

void Loop::describe(Attributes& attributes) const {
  attributes.subgraph("body", *body)("carried", carried);
}

std::vector<Tensor> Loop::evaluate(Inputs in, GraphRunner& runner) const {
  require(carried >= 0 && carried < std::ssize(in) && carried <= num_results() &&
              body->inputs().size() == in.size(),
          "a body of {} inputs and {} outputs does not suit {} operands, {} of them carried",
          body->inputs().size(), body->outputs().size(), in.size(), carried);
  std::vector<Collection> collections;
  for (int i = 0; i < num_results() - carried; ++i) {
    collections.emplace_back(i < std::ssize(collected) ? collected[i] : Type::unknown());
  }

  int64_t trip = 0;
  std::vector<ConstView> arguments(in.begin(), in.end());
  arguments[0] = {{DType::kI64, {}}, &trip};
  for (bool again = is_true(in[0]); again; ++trip) {
    require(trip < kMaxTrips, "it has not ended after the limit of {} trips", kMaxTrips);
    const std::span<const ConstView> results = runner.run(*body, arguments);
    again = is_true(results[0]);
    std::copy_n(results.begin() + 1, carried, arguments.begin() + 1);
    for (size_t i = 0; i < collections.size(); ++i) collections[i].add(results[1 + carried + i]);
  }

  std::vector<Tensor> results;
  for (int i = 1; i <= carried; ++i) results.push_back(Tensor::copy_of(arguments[i]));
  for (const Collection& collection : collections) results.push_back(collection.stacked());
  return results;
}

}  // namespace twite::ops
