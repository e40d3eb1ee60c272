#include "runtime/memory.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "twite/ops/movement.h"

namespace twite {
namespace {

using enum Location::Kind;

// A view keeps a whole block alive. Views may add one part in this many to the peak.
constexpr size_t kViewAllowance = 16;

// Where a slice starts in its operand, in bytes, if it is one stretch of it.
std::optional<size_t> stretch_of(const Node& node) {
  const auto* op = node.as<ops::Slice>();
  if (!op) return std::nullopt;
  const ops::StridedSource source = op->source(node.operand(0).shape());
  const Dims dense = strides_of(node.result().shape());
  for (int axis = 0; axis < dense.size(); ++axis) {
    if (op->sizes[axis] > 1 && source.strides[axis] != dense[axis]) return std::nullopt;
  }
  return source.offset * size_of(node.result().dtype());
}

bool joins_end_to_end(const Node& node) {
  const auto* op = node.as<ops::Concat>();
  return op && node.result().shape().slice(0, op->axis).product() == 1;
}

// Walks the steps and gives each value a block, or an offset in another's. Until the blocks are
// placed, an arena location's index is that of a block.
class Assignment {
 public:
  Assignment(const Graph& graph, std::span<const AssignedStep> steps, Side side, Boundary boundary,
             bool with_views)
      : side_(side),
        end_(static_cast<int>(steps.size())),
        locations_(graph.num_values()),
        last_reads_(graph.num_values(), 0) {
    const Values inputs = side == boundary.side ? graph.inputs() : Values();
    const Values outputs = side == boundary.side ? graph.outputs() : Values();
    for (size_t i = 0; i < inputs.size(); ++i) locations_[inputs[i].id()] = {kCaller, i};
    for (size_t i = 0; boundary.binds_outputs && i < outputs.size(); ++i) {
      locations_[root_of(outputs[i]).id()] = {kCaller, inputs.size() + i};
    }
    for (int index = 0; index < end_; ++index) {
      if (steps[index].reads != side) continue;
      for (const Value input : steps[index].inputs) last_reads_[root_of(input).id()] = index;
    }
    for (const Value output : outputs) last_reads_[root_of(output).id()] = end_;

    for (const AssignedStep& step : steps) {
      const bool is_view = with_views && step.is_plain_copy && step.reads == side &&
                           !is_bound(step.outputs[0]) &&
                           (view_slice(*step.nodes[0]) || view_concat(*step.nodes[0]));
      layout_.steps.push_back(is_view ? std::nullopt : std::optional(operands_of(step)));
      has_views_ |= is_view;
      ++now_;
    }
    for (const Value output : boundary.binds_outputs ? Values() : outputs) {
      const Location source = locate(output);
      layout_.outputs.push_back({source, source.kind == kArena ? source : add_block(output)});
    }
  }

  bool has_views() const { return has_views_; }
  size_t peak_bytes() const { return peak_live_bytes(blocks_); }

  MemoryLayout placed() && {
    layout_.arena = place_blocks(blocks_);
    const auto resolve = [&](Location& location) {
      if (location.kind != kArena) return;
      location = outermost(location);
      location = {kArena, 0, blocks_[location.index].offset + location.offset};
    };
    for (std::optional<Operands>& step : layout_.steps) {
      if (!step) continue;
      std::for_each(step->inputs.begin(), step->inputs.end(), resolve);
      std::for_each(step->outputs.begin(), step->outputs.end(), resolve);
      resolve(step->scratch);
    }
    for (MemoryLayout::Output& output : layout_.outputs) {
      resolve(output.source);
      resolve(output.target);
    }
    return std::move(layout_);
  }

 private:
  Location add_block(size_t size, size_t element_size = 1) {
    blocks_.push_back({size, now_, now_});
    element_sizes_.push_back(element_size);
    return hosts_.emplace_back(Location{kArena, hosts_.size()});
  }
  Location add_block(Value value) {
    return add_block(value.type().bytes(), size_of(value.dtype()));
  }

  // The same place, in a block that lies in no other.
  Location outermost(Location location) {
    while (location.kind == kArena && hosts_[location.index].index != location.index) {
      Location& host = hosts_[location.index];
      host = hosts_[host.index] + host.offset;  // Shortens the next search.
      location = host + location.offset;
    }
    return location;
  }

  Location locate(Value value) {
    value = root_of(value);
    std::optional<Location>& location = locations_[value.id()];
    if (location) return outermost(*location);
    if (value.type().bytes() == 0) return add_block(value);
    require(value.constant() != nullptr, "no step computes a value of {}", value.type());
    layout_.constants.push_back(value.constant().get());
    return location.emplace(Location{kConstant, layout_.constants.size() - 1});
  }

  void assign(Value value, Location location) {
    locations_[value.id()] = location;
    if (location.kind != kArena) return;
    int& last_step = blocks_[location.index].last_step;
    last_step = std::max(last_step, last_reads_[value.id()]);
  }

  bool fills_block(Value value, const Location& location) const {
    return location.kind == kArena && blocks_[location.index].size == value.type().bytes();
  }

  // Asked before the value is made.
  bool is_bound(Value value) const { return locations_[value.id()].has_value(); }

  bool is_aligned(size_t offset) const {
    return side_ == Side::kHost || offset % DeviceAddress::kAlignment == 0;
  }

  bool view_slice(const Node& node) {
    const std::optional<size_t> start = stretch_of(node);
    if (!start || !is_aligned(*start)) return false;
    const Location source = locate(node.operand(0));
    const bool is_output = last_reads_[node.result().id()] == end_;
    if (is_output && source.kind != kArena) return false;  // It would be copied all the same.
    assign(node.result(), source + *start);
    return true;
  }

  // Moves the parts' blocks into the result's, so that the steps that made them wrote it.
  bool view_concat(const Node& node) {
    if (!joins_end_to_end(node)) return false;
    std::vector<size_t> parts;
    for (const Value part : node.operands()) {
      if (part.type().bytes() == 0) continue;
      if (!is_aligned(part.type().bytes())) return false;
      const Location location = locate(part);
      // A block that held wider elements could be misaligned.
      if (!fills_block(part, location) || element_sizes_[location.index] != size_of(part.dtype()))
        return false;
      parts.push_back(location.index);
    }
    if (std::unordered_set(parts.begin(), parts.end()).size() < parts.size()) return false;

    Location next = add_block(node.result());
    assign(node.result(), next);
    Block& whole = blocks_.back();
    for (const size_t index : parts) {
      Block& part = blocks_[index];
      whole.first_step = std::min(whole.first_step, part.first_step);
      whole.last_step = std::max(whole.last_step, part.last_step);
      hosts_[index] = next;
      next.offset += std::exchange(part.size, 0);
    }
    return true;
  }

  // The block of an input that the step may overwrite, and that nothing else still reads.
  std::optional<Location> reusable_block(const Step& step, std::span<const Location> inputs) const {
    for (const int candidate : step.in_place) {
      const Location& location = inputs[candidate];
      bool free =
          fills_block(step.outputs[0], location) && blocks_[location.index].last_step == now_;
      for (int i = 0; i < std::ssize(inputs); ++i) {
        const bool same = inputs[i].kind == kArena && inputs[i].index == location.index;
        free = free && (!same || std::count(step.in_place.begin(), step.in_place.end(), i) > 0);
      }
      if (free) return location;
    }
    return std::nullopt;
  }

  Operands operands_of(const AssignedStep& step) {
    const bool reads = step.reads == side_;
    Operands operands{.scratch = add_block(reads ? step.scratch_bytes : 0)};
    for (const Value input : reads ? step.inputs : Values())
      operands.inputs.push_back(locate(input));
    if (step.writes != side_) return operands;
    for (const Value output : step.outputs) {
      std::optional<Location> place = locations_[output.id()];  // The caller's, if it is bound.
      if (!place && operands.outputs.empty()) place = reusable_block(step, operands.inputs);
      assign(output, operands.outputs.emplace_back(place ? *place : add_block(output)));
    }
    return operands;
  }

  Side side_;
  int now_ = 0, end_;
  bool has_views_ = false;
  MemoryLayout layout_;
  std::vector<std::optional<Location>> locations_;  // By value.
  std::vector<int> last_reads_;                     // By value.
  std::vector<Block> blocks_;
  std::vector<Location> hosts_;        // By block: where it lies, which at first is in itself.
  std::vector<size_t> element_sizes_;  // By block.
};

}  // namespace

MemoryLayout lay_out_memory(const Graph& graph, std::span<const AssignedStep> steps, Side side,
                            Boundary boundary) {
  Assignment viewing(graph, steps, side, boundary, true);
  if (!viewing.has_views()) return std::move(viewing).placed();
  Assignment copying(graph, steps, side, boundary, false);
  const size_t peak = copying.peak_bytes();
  const bool affordable = viewing.peak_bytes() <= peak + peak / kViewAllowance;
  MemoryLayout layout = std::move(affordable ? viewing : copying).placed();
  layout.arena.peak_live_bytes = std::min(layout.arena.peak_live_bytes, peak);
  return layout;
}

}  // namespace twite
