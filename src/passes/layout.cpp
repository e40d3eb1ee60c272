// Moves and cancels transposes.
//
// Most operators work with their axes in any order. From each transpose, a flood finds the
// region of such nodes that could take the order that cancels it. The region's fringe is peeled
// off where that costs nothing, and the rest is kept if the graph then transposes fewer bytes.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "passes/axes.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

constexpr int64_t kCostOfNode = 64;  // In bytes. Of equal work, fewer transposes are better.

// These keep the time linear in the size of the graph.
constexpr size_t kMaxOrdersPerNode = 4;
constexpr size_t kMaxUsesToPeel = 32;

// A node that reads transpose(operand, operands) and gives transpose(result, result).
struct Layout {
  Dims operands;
  Dims result;
  Op op;
};

// How many operands follow the layout. The others are indices, tables and fills.
int arranged_operands(const Node& node) {
  return is_elementwise(node) || node.as<Concat>() ? static_cast<int>(node.operands().size()) : 1;
}

template <class T>
T with_axis(T op, const Dims& position) {
  op.axis = static_cast<int>(position[op.axis]);
  return op;
}

bool is_ascending(const Dims& axes) { return std::is_sorted(axes.begin(), axes.end()); }

// The operator that does the node's work on transposed operands, and rounds no differently.
std::optional<Op> reordered(const Node& node, const Dims& order) {
  const Value result = node.result();
  const Dims position = inverse_permutation(order);
  if (const auto* op = node.as<Slice>()) {
    return Slice{op->starts.picked(order), op->sizes.picked(order), op->steps.picked(order)};
  }
  if (const auto* op = node.as<Pad>()) {
    return Pad{op->before.picked(order), op->after.picked(order), op->mode};
  }
  if (const auto* op = node.as<Concat>()) return with_axis(*op, position);
  if (is_per_axis(result)) {
    const Element output(result.dtype(), with_axis(*result.element().quantization(), position));
    if (node.as<Quantize>()) return Quantize{output};
    if (node.as<Bitcast>() && is_elementwise(node)) return Bitcast{output};
    return std::nullopt;
  }
  if (is_elementwise(node) || node.as<Lookup>()) return node.op();
  if (node.as<Reshape>()) return Reshape{result.shape().picked(order)};
  if (node.as<Broadcast>()) return Broadcast{result.shape().picked(order)};
  if (const auto* op = node.as<Softmax>()) return with_axis(*op, position);
  if (const auto* op = node.as<ArgReduce>()) return with_axis(*op, position);
  if (const auto* op = node.as<Gather>(); op && op->batch_dims == 0) {
    if (node.operand(1).rank() == 1) return with_axis(*op, position);
  }
  if (const auto* op = node.as<Reduce>()) {
    const Dims summed = without_unit_axes(op->axes, node.operand(0).shape());
    Dims axes = position.picked(op->axes);
    std::sort(axes.begin(), axes.end());
    if (!node.is_exact() || is_ascending(position.picked(summed))) {
      return Reduce{op->function, axes, op->output};
    }
  }
  if (const auto* op = node.as<Resize>()) {
    Resize resize = *op;
    Dims axes;
    for (Resize::Axis& axis : resize.axes) {
      axes.push_back(axis.axis);
      axis = with_axis(axis, position);
    }
    std::sort(axes.begin(), axes.end());
    if (op->mode == Resize::Mode::kNearest || is_ascending(position.picked(axes))) return resize;
  }
  return std::nullopt;
}

// The layout in which `node` has `value`, its result or an operand, in `order`.
std::optional<Layout> layout_with(const Node& node, Value value, const Dims& order) {
  if (!node.is_static() || !node.op().traits().pure || node.results().size() != 1) {
    return std::nullopt;
  }
  const Value result = node.result();
  std::optional<Dims> of_operands = order;
  std::optional<Dims> of_result = order;
  if (node.as<Reshape>() && value == result) {
    of_operands = order_after_reshape(order, result.shape(), node.operand(0).shape());
  } else if (node.as<Reshape>()) {
    of_result = order_after_reshape(order, value.shape(), result.shape());
  }
  if (!of_operands || !of_result || of_result->size() != result.rank()) return std::nullopt;
  std::optional<Op> op = reordered(node, *of_result);
  if (!op) return std::nullopt;
  for (int i = 0; i < arranged_operands(node); ++i) {
    const Value operand = node.operand(i);
    if (is_per_axis(operand) && operand.rank() != of_operands->size()) return std::nullopt;
  }
  return Layout{*of_operands, *of_result, std::move(*op)};
}

// What `order` does to an operand that broadcasts from only `rank` axes.
Dims order_for_rank(const Dims& order, int rank) {
  const int missing = order.size() - rank;
  Dims result;
  for (const int64_t axis : order) {
    if (axis >= missing) result.push_back(axis - missing);
  }
  return result;
}

// The value whose elements `value` has, perhaps transposed.
Value source_of(Value value) {
  return made_by<Transpose>(value) ? value.producer()->operand(0) : value;
}

class Planner {
 public:
  // Considers having `seed` in `order`.
  void consider(Value seed, const Dims& order) {
    const std::vector<const Node*> region = flood(seed, order);
    const std::vector<Value> sources = sources_around(region);
    for (auto node = region.rbegin(); node != region.rend(); ++node) peel(**node);

    const int64_t cost_with = cost(sources);
    Layouts undone;
    for (const Node* node : region) undone.insert(layouts_.extract(node));
    if (cost_with < cost(sources)) layouts_.merge(undone);
  }

  bool apply(Graph& graph) const {
    if (layouts_.empty()) return false;
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      const Graph::Scope scope(graph, node);
      if (const Layout* layout = layout_of(&node)) {
        graph.replace(node.result(), rebuild(node, *layout));
      } else if (node.as<Transpose>() && node.is_static() && made_by<Transpose>(node.operand(0))) {
        graph.replace(node.result(), transposed(node.operand(0), node.as<Transpose>()->order));
      }
    }
    graph.erase_unused();
    return true;
  }

 private:
  using Layouts = std::unordered_map<const Node*, Layout>;

  const Layout* layout_of(const Node* node) const {
    const auto found = layouts_.find(node);
    return found == layouts_.end() ? nullptr : &found->second;
  }

  // Gives layouts to the nodes that `seed` reaches, and returns them, the nearest first.
  std::vector<const Node*> flood(Value seed, const Dims& seed_order) {
    std::vector<const Node*> region;
    std::unordered_set<int> seen;
    const auto enter = [&](const Node* node, Value value, const Dims& order) {
      if (node == nullptr || layouts_.contains(node)) return;
      std::vector<Dims>& tried = tried_[node];
      if (tried.size() == kMaxOrdersPerNode) return;
      std::optional<Layout> layout = layout_with(*node, value, order);
      if (!layout || std::find(tried.begin(), tried.end(), layout->result) != tried.end()) return;
      tried.push_back(layout->result);
      layouts_.emplace(node, std::move(*layout));
      region.push_back(node);
    };
    const auto spread = [&](Value value, const Dims& order) {
      if (value.constant() || keeps_memory(order, value.shape())) return;
      if (!seen.insert(value.id()).second) return;
      enter(value.producer(), value, order);
      for (const auto& [user, index] : value.uses()) {
        if (user && user->is_static() && index < arranged_operands(*user))
          enter(user, value, order);
      }
    };

    spread(seed, seed_order);
    for (size_t i = 0; i < region.size(); ++i) {
      const Node& node = *region[i];
      spread(node.result(), layout_of(&node)->result);
      for (int k = 0; k < arranged_operands(node); ++k) {
        spread(node.operand(k), wanted_order(node.operand(k), &node, k));
      }
    }
    return region;
  }

  // The values whose transposes depend on the layouts of `nodes`.
  static std::vector<Value> sources_around(std::span<const Node* const> nodes) {
    std::vector<Value> sources;
    std::unordered_set<int> seen;
    const auto add = [&](Value value) {
      if (!value.constant() && seen.insert(value.id()).second) sources.push_back(value);
    };
    for (const Node* node : nodes) {
      add(node->result());
      for (int k = 0; k < arranged_operands(*node); ++k) add(source_of(node->operand(k)));
    }
    return sources;
  }

  // Takes away the node's layout, unless that would transpose more.
  void peel(const Node& node) {
    const auto is_busy = [](Value value) { return value.uses().size() > kMaxUsesToPeel; };
    if (std::any_of(node.operands().begin(), node.operands().end(),
                    [&](Value value) { return !value.constant() && is_busy(value); })) {
      return;
    }
    const std::vector<Value> sources = sources_around(std::array{&node});
    const int64_t cost_with = cost(sources);
    auto entry = layouts_.extract(&node);
    if (cost_with < cost(sources)) layouts_.insert(std::move(entry));
  }

  Dims wanted_order(Value value, const Node* user, int index) const {
    const Layout* layout = layout_of(user);
    return layout && index < arranged_operands(*user)
               ? order_for_rank(layout->operands, value.rank())
               : Dims::range(0, value.rank());
  }

  // The bytes transposed to give the users of `source` each the order that they want.
  int64_t cost(Value source) const {
    const Shape& shape = source.shape();
    if (without_unit_axes(Dims::range(0, shape.size()), shape).size() < 2) return 0;
    const Layout* layout = layout_of(source.producer());
    const Dims held =
        without_unit_axes(layout ? layout->result : Dims::range(0, shape.size()), shape);
    std::vector<Dims> copies;
    const auto want = [&](const Dims& order) {
      if (without_unit_axes(order, shape) != held &&
          std::find(copies.begin(), copies.end(), order) == copies.end()) {
        copies.push_back(order);
      }
    };
    for (const auto& [user, index] : source.uses()) {
      if (const auto* op = user ? user->as<Transpose>() : nullptr) {
        for (const Use& use : user->result().uses()) {
          want(op->order.picked(wanted_order(user->result(), use.user, use.index)));
        }
      } else {
        want(wanted_order(source, user, index));
      }
    }
    return std::ssize(copies) * (static_cast<int64_t>(source.type().bytes()) + kCostOfNode);
  }

  int64_t cost(Values sources) const {
    int64_t total = 0;
    for (Value source : sources) total += cost(source);
    return total;
  }

  static Value rebuild(const Node& node, const Layout& layout) {
    std::vector<Value> operands = node.operands();
    const Dims& order = layout.operands;
    for (int k = 0; k < arranged_operands(node); ++k) {
      Value& operand = operands[k];
      if (operand.rank() == 0) continue;
      const Shape shape = with_rank(operand.shape(), order.size()).picked(order);
      operand = reshape(transposed(operand, order_for_rank(order, operand.rank())), shape);
    }
    return transpose(emit(layout.op, std::move(operands)), inverse_permutation(layout.result));
  }

  Layouts layouts_;
  std::unordered_map<const Node*, std::vector<Dims>> tried_;
};

}  // namespace

bool move_transposes(Graph& graph) {
  Planner planner;
  for (const Node& node : graph.nodes()) {
    if (const auto* op = node.as<Transpose>(); op && node.is_static()) {
      planner.consider(node.result(), inverse_permutation(op->order));
      planner.consider(node.operand(0), op->order);
    }
  }
  return planner.apply(graph);
}

}  // namespace twite::passes
