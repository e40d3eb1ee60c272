#include "explain/trace.h"

#include <algorithm>

namespace twite::explain {

Datum::Ptr Datum::of(Tensor tensor) {
  const Digest digest = Digest().with(to_string(tensor.type)).with(tensor.bytes());
  return std::make_shared<const Datum>(Datum{std::move(tensor), digest});
}

std::vector<Datum::Ptr> Reference::compute(const Node& node, std::span<const Datum::Ptr> operands) {
  Digest key = Digest().with(to_string(node.op()));
  for (size_t i = 0; i < operands.size(); ++i) {
    key = key.with(operands[i] ? operands[i]->digest : node.operand(i).constant()->digest());
  }
  std::vector<Datum::Ptr> results(node.results().size());
  for (int64_t i = 0; Datum::Ptr & result : results) result = results_[key.with(i++)].lock();
  if (std::count(results.begin(), results.end(), nullptr) == 0) return results;

  try {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < operands.size(); ++i) {
      tensors.push_back(operands[i] ? operands[i]->tensor : node.operand(i).constant()->load());
    }
    tensors = twite::compute(node.op(), std::vector<ConstView>(tensors.begin(), tensors.end()));
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      results_[key.with(i)] = results[i] = Datum::of(tensors[i]);
    }
  } catch (const Error&) {
    rethrow_within(to_string(node));
  }
  return results;
}

Trace::Trace(Reference& reference, const Graph& graph, Inputs inputs) : reference_(&reference) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    data_[graph.inputs()[i].id()] = Datum::of(Tensor::copy_of(inputs[i]));
  }
}

Datum::Ptr Trace::operator[](Value value) {
  if (value.constant()) return Datum::of(value.constant()->load());
  const auto is_missing = [&](Value x) { return !x.constant() && !data_.contains(x.id()); };
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    const size_t depth = pending.size();
    if (is_missing(next)) {
      const Node& node = *next.producer();
      std::copy_if(node.operands().begin(), node.operands().end(), std::back_inserter(pending),
                   is_missing);
      if (pending.size() > depth) continue;
      run(node, operands_of(node));
    }
    pending.pop_back();
  }
  return data_.at(value.id());
}

std::vector<Tensor> Trace::tensors(Values values) {
  std::vector<Tensor> result;
  for (const Value value : values) result.push_back((*this)[value]->tensor);
  return result;
}

std::vector<Datum::Ptr> Trace::operands_of(const Node& node) {
  std::vector<Datum::Ptr> operands;
  for (const Value x : node.operands()) operands.push_back(x.constant() ? nullptr : (*this)[x]);
  return operands;
}

void Trace::run(const Node& node, std::span<const Datum::Ptr> operands) {
  for (size_t i = 0; Datum::Ptr & result : reference_->compute(node, operands)) {
    data_[node.result(i++).id()] = std::move(result);
  }
}

void Trace::forget_after(Value value) {
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    for (const Use& use : next.uses()) {
      for (const Value result : use.user != nullptr ? Values(use.user->results()) : Values()) {
        if (data_.erase(result.id()) > 0) pending.push_back(result);
      }
    }
  }
}

void Trace::forget_all_but(Values inputs) {
  decltype(data_) kept;
  for (const Value input : inputs) kept[input.id()] = data_.at(input.id());
  data_ = std::move(kept);
}

}  // namespace twite::explain
