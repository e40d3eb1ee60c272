#include "formats/tflite/write/subgraph.h"

#include <algorithm>
#include <set>

#include "formats/decompose.h"
#include "formats/tflite/write/compact.h"
#include "formats/tflite/write/form.h"
#include "formats/tflite/write/onert.h"
#include "formats/tflite/write/varying.h"

namespace twite::tflite::writer {
namespace {

bool all(Values values, bool (*test)(Value)) {
  return std::all_of(values.begin(), values.end(), [&](Value x) { return !x || test(x); });
}
bool is_static(Value x) { return x.type().is_static(); }
bool is_constant(Value x) { return x.constant() != nullptr; }
bool is_empty(Value x) { return is_static(x) && x.type().elements() == 0; }

// What stands for the node's results, in terms of builtins or of simpler operators.
std::vector<Value> replacement(Subgraph& subgraph, const Node& node) {
  Graph& graph = subgraph.graph();
  if (node.results().size() == 1 && is_empty(node.result())) {
    return {graph.add_constant(Tensor::zeros(node.result().type()))};
  }
  // It waited for a type that lowering an earlier node has settled.
  const bool can_go_on = !node.is_static() && node.op().kind() != Op::Kind::kDynamic &&
                         node.needed().empty() && all(node.operands(), is_static);
  if (can_go_on) return graph.add(node.op(), node.operands());
  if (const Value y = subgraph.program().is_circle() ? onert_form(node) : Value()) return {y};
  if (const Form* form = Form::find(node.op())) return (*form)(subgraph, node);
  if (!node.is_static()) unsupported("the shape of its result depends on data");
  std::vector<Value> results = decompose(node.op(), node.operands());
  if (results.empty()) unsupported("the format has no operator for {}", node.op().name());
  return results;
}

}  // namespace

Value Subgraph::add_input(Type type, std::string name) {
  const Value input = graph_.add_input(std::move(type));
  note(input).name = std::move(name);
  return input;
}

void Subgraph::add_output(Value value, std::string name) {
  graph_.add_output(value);
  output_names_.push_back(std::move(name));
}

void Subgraph::rewrite(Node& node) {
  const Graph::Scope scope(graph_, node);
  const std::vector<Value> results = replacement(*this, node);
  require_size_unread(*this, node, results);
  for (size_t i = 0; i < node.results().size(); ++i) {
    const Value old = node.result(i);
    require(!is_static(old) || old.type() == results.at(i).type(), "{} was written as {}",
            old.type(), results.at(i).type());
    graph_.replace(old, results.at(i));
  }
  graph_.erase(node);
}

void Subgraph::lower() {
  std::list<Node>& nodes = graph_.nodes();
  for (auto at = nodes.begin(); at != nodes.end();) {
    Node& node = *at;
    const auto before = at == nodes.begin() ? nodes.end() : std::prev(at);
    ++at;
    if (all(node.results(), is_constant)) continue;
    if (!all(node.operands(), is_static) && program_.is_blocked()) continue;  // Not its fault.
    try {
      if (node.as<Builtin>()) {
        follow_varying_axis(*this, node);
        continue;
      }
      rewrite(node);
      at = before == nodes.end() ? nodes.begin() : std::next(before);  // On to the new nodes.
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      program_.block(node, error.what());
    }
  }
}

// Runtimes want each output to be a tensor of its own, which an operator writes.
std::vector<Value> Subgraph::separate_outputs() {
  std::vector<Value> outputs;
  std::set<int> seen;
  for (const Value output : graph_.outputs()) {
    const bool is_own = !output.constant() && output.producer() && seen.insert(output.id()).second;
    const Value own =
        is_own ? output
               : builtin(Code::RESHAPE, {output, int32s(output, output.shape())}, output.type());
    follow_varying_axis(*this, *own.producer());
    note(own).name = output_names_[outputs.size()];
    outputs.push_back(own);
  }
  return outputs;
}

int Subgraph::finish() {
  lower();
  if (program_.is_blocked()) return index_;
  const std::vector<Value> outputs = separate_outputs();
  keep_constants_compact(*this);
  program_.set_subgraph(index_, store(*this, outputs, name_));
  return index_;
}

}  // namespace twite::tflite::writer
