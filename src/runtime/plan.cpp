#include "runtime/plan.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <utility>

#include "base/scratch.h"
#include "runtime/arena.h"

namespace twite {
namespace {

StepInfo describe(const AssignedStep& step) {
  StepInfo info{.backend = std::string(step.backend),
                .kernel = step.kernel,
                .output = step.outputs.at(0).type()};
  for (const Node* node : step.nodes) {
    std::vector<Type> types;
    for (const Value operand : node->operands()) {
      types.push_back(operand.type());
      const bool internal =
          std::count(step.nodes.begin(), step.nodes.end(), operand.producer()) > 0;
      if (!internal) info.bytes += static_cast<int64_t>(operand.type().bytes());
    }
    if (const int64_t count = node->op().multiply_adds(types, node->result().type())) {
      info.multiply_adds += count;
      info.factors = types.front().dtype();
    }
    info.operators += formatted("{}{}", info.operators.empty() ? "" : "+", node->op().name());
    for (const Layer& layer : node->origin()->layers) {
      if (std::count(info.layers.begin(), info.layers.end(), layer) == 0) {
        info.layers.push_back(layer);
      }
    }
  }
  for (const Value output : step.outputs) info.bytes += static_cast<int64_t>(output.type().bytes());
  return info;
}

}  // namespace

// Gives each value a location. Until the blocks are placed, arena locations hold block numbers.
class Plan::Builder {
 public:
  Builder(Plan& plan, const Graph& graph, WeightCache& weights, std::vector<AssignedStep> steps)
      : plan_(plan),
        weights_(weights),
        locations_(graph.num_values()),
        last_reads_(graph.num_values(), 0) {
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      locations_[graph.inputs()[i].id()] = {Location::Kind::kInput, i};
    }
    const auto end = static_cast<int>(steps.size() + graph.outputs().size());
    for (int index = 0; const Step& step : steps) {
      for (const Value input : step.inputs) last_reads_[root_of(input).id()] = index;
      ++index;
    }
    for (const Value output : graph.outputs()) last_reads_[root_of(output).id()] = end;

    for (AssignedStep& step : steps) add_step(step);
    for (const Value output : graph.outputs()) add_output(output, end);
    resolve_blocks();
  }

 private:
  int now() const { return static_cast<int>(plan_.calls_.size()); }

  size_t add_block(size_t size, int last_step) {
    blocks_.push_back({size, now(), std::max(now(), last_step)});
    return blocks_.size() - 1;
  }

  Location locate(Value value) {
    value = root_of(value);
    std::optional<Location>& location = locations_[value.id()];
    if (location) return *location;
    if (value.type().bytes() == 0) return {Location::Kind::kArena, add_block(0, now())};
    require(value.constant() != nullptr, "no step computes a value of {}", value.type());
    plan_.constants_.push_back(weights_.get(*value.constant()));
    return location.emplace(Location::Kind::kConstant, plan_.constants_.size() - 1);
  }

  // The block of an input that the step may overwrite, and that nothing else still reads.
  std::optional<size_t> reusable_block(const Step& step, const Call& call) const {
    for (const int candidate : step.in_place) {
      const Location& location = call.inputs.at(candidate);
      if (location.kind != Location::Kind::kArena) continue;
      const Block& block = blocks_[location.index];
      bool free = block.last_step == now() && block.size == step.outputs[0].type().bytes();
      for (int i = 0; i < std::ssize(call.inputs); ++i) {
        const bool same =
            call.inputs[i].kind == location.kind && call.inputs[i].index == location.index;
        free = free && (!same || std::count(step.in_place.begin(), step.in_place.end(), i) > 0);
      }
      if (free) return location.index;
    }
    return {};
  }

  void add_step(AssignedStep& step) {
    Call call{.run = std::move(step.run), .scratch = add_block(step.scratch_bytes, now())};
    for (const Value input : step.inputs) call.inputs.push_back(locate(input));
    for (const Value output : step.outputs) {
      const int last_read = std::max(now(), last_reads_[output.id()]);
      const std::optional<size_t> reused =
          call.outputs.empty() ? reusable_block(step, call) : std::nullopt;
      const size_t block = reused ? *reused : add_block(output.type().bytes(), last_read);
      blocks_[block].last_step = last_read;
      locations_[output.id()] = {Location::Kind::kArena, block};
      call.outputs.push_back(block);
    }
    add_call(std::move(call), describe(step));
  }

  // Outputs are always in the arena, so they outlast the caller's inputs.
  void add_output(Value output, int end) {
    Location location = locate(output);
    if (location.kind != Location::Kind::kArena) {
      const size_t bytes = output.type().bytes();
      const size_t block = add_block(bytes, end);
      const auto copy = [bytes](const KernelArgs& args) {
        if (bytes > 0) std::memcpy(args.outputs[0], args.inputs[0], bytes);
      };
      add_call({copy, {location}, {block}, add_block(0, now())},
               {{}, "copy", "runtime", "copy", output.type(), 0, static_cast<int64_t>(2 * bytes)});
      location.index = block;
    }
    plan_.outputs_.push_back({output.type(), location.index});
  }

  void add_call(Call call, StepInfo info) {
    plan_.max_operands_ =
        std::max<int64_t>({plan_.max_operands_, std::ssize(call.inputs), std::ssize(call.outputs)});
    plan_.calls_.push_back(std::move(call));
    plan_.info_.steps.push_back(std::move(info));
  }

  void resolve_blocks() {
    const ArenaSize size = place_blocks(blocks_);
    plan_.info_.arena_bytes = size.bytes;
    plan_.info_.peak_live_bytes = size.peak_live_bytes;
    const auto resolve = [&](size_t& block) { block = blocks_[block].offset; };
    for (Call& call : plan_.calls_) {
      resolve(call.scratch);
      for (size_t& output : call.outputs) resolve(output);
      for (Location& input : call.inputs) {
        if (input.kind == Location::Kind::kArena) resolve(input.index);
      }
    }
    for (Output& output : plan_.outputs_) resolve(output.offset);
  }

  Plan& plan_;
  WeightCache& weights_;
  std::vector<std::optional<Location>> locations_;  // By value.
  std::vector<int> last_reads_;                     // By value.
  std::vector<Block> blocks_;
};

Plan::Plan(const Graph& graph, const Backends& backends, Lowering lowering) {
  const Builder builder(*this, graph, lowering.weights, partition(graph, backends, lowering));
}

void Plan::run(Inputs inputs, std::byte* arena, ThreadPool& pool, std::span<double> seconds,
               std::vector<ConstView>& outputs) const {
  using Clock = std::chrono::steady_clock;
  const Scratch<const void*> sources(max_operands_);
  const Scratch<void*> targets(max_operands_);
  const auto address = [&](const Location& location) -> const void* {
    if (location.kind == Location::Kind::kArena) return arena + location.index;
    if (location.kind == Location::Kind::kInput) return inputs[location.index].data;
    return constants_[location.index].get();
  };

  Clock::time_point start = seconds.empty() ? Clock::time_point() : Clock::now();
  for (size_t index = 0; index < calls_.size(); ++index) {
    const Call& call = calls_[index];
    std::transform(call.inputs.begin(), call.inputs.end(), sources.begin(), address);
    for (size_t i = 0; i < call.outputs.size(); ++i) targets[i] = arena + call.outputs[i];
    try {
      call.run({sources.data(), targets.data(), arena + call.scratch, pool});
    } catch (const Error&) {
      const StepInfo& step = info_.steps[index];
      rethrow_within(step.layers.empty() ? step.operators : to_string(step.layers.front()));
    }
    if (seconds.empty()) continue;
    const Clock::time_point end = Clock::now();
    seconds[index] += std::chrono::duration<double>(end - std::exchange(start, end)).count();
  }

  outputs.clear();
  for (const Output& output : outputs_) outputs.push_back({output.type, arena + output.offset});
}

}  // namespace twite
