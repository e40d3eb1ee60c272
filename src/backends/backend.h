// What a back end does: validate, configure and run one node or a fused group.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "backends/weight_cache.h"
#include "base/thread_pool.h"
#include "twite/graph.h"
#include "twite/window.h"

namespace twite {

namespace opencl {
class Queue;
}

struct KernelArgs {
  const void* const* inputs;  // In the order of Step::inputs.
  void* const* outputs;
  std::byte* scratch;  // Step::scratch_bytes of it, on a cache-line boundary.
  ThreadPool& pool;    // Has Lowering::threads threads.

  template <class T>
  const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

// A place in a device's memory.
struct DeviceAddress {
  static constexpr size_t kAlignment = 16;

  void* buffer = nullptr;  // A cl_mem.
  size_t offset = 0;       // In bytes.
};

struct DeviceArgs {
  const DeviceAddress* inputs;
  const DeviceAddress* outputs;
  DeviceAddress scratch;
  opencl::Queue& queue;
};

// Rows of a step's output. If it reads a ring, its first input has row y in place y % ring.
struct RowRange {
  int64_t first, last, ring;
};

// Computes part of one image [1, height, width, channels] on the calling thread, and touches only
// the rows of the first input that lie under it. The runtime chains such steps band by band.
struct RowKernel {
  std::function<void(const KernelArgs&, const RowRange&)> run;
  WindowAxis height;
  size_t scratch_bytes = 0, weight_bytes = 0;
  int64_t unit = 1;  // It is fastest on multiples of this many rows.
  bool reads_ring = false;
};

// A configured kernel. It runs where the last of its nodes stands in the graph.
struct Step {
  std::string kernel;              // Its name, for plans and profiles.
  std::vector<const Node*> nodes;  // The node asked for and any it absorbs, in graph order.
  std::vector<Value> inputs;       // What it reads at run time: packed weights are not listed.
  std::vector<Value> outputs;

  // Allocates nothing, and may run in several sessions at once. It outlives the graph, so it
  // holds no Node or Value. Operands may be the caller's memory: not a byte beyond is touched.
  std::function<void(const KernelArgs&)> run;

  size_t scratch_bytes = 0;
  std::vector<int> in_place;  // Inputs whose memory the first output, of equal size, may take.
  std::optional<RowKernel> rows;

  // Instead of `run`, for a step whose operands and scratch memory are on a device.
  std::function<void(const DeviceArgs&)> enqueue;
};

// What a back end may use while it configures the nodes of one graph.
struct Lowering {
  WeightCache& weights;
  int threads = 1;
  std::unordered_set<const Node*> taken;  // Nodes that already belong to a step.
  std::unordered_set<const Node*> on_device;
  DType float_factors =
      DType::kF32;  // What the host may round floats to before it multiplies them.

  // The node that a step ending in `value` could absorb: its only user, if that is still free and
  // placed on the same side.
  const Node* sole_user(Value value) const;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  // Rewrites the graph into forms that suit this back end, keeping its input and output types.
  virtual void prepare(Graph& /*graph*/) const {}

  // Why it cannot run this static node, or nothing if it can. Nodes that only rename memory,
  // have only empty results, or must be exact are never offered.
  virtual std::optional<std::string> validate(const Node& node) const = 0;

  virtual Step configure(const Node& node, Lowering& lowering) const = 0;
};

// From finish(): the steps cannot run, and will differ if they are configured again.
struct StepsOutdated : std::exception {};

class DeviceBackend : public Backend {
 public:
  // Times the variants of the steps that will compute `nodes`, if the options ask for it.
  virtual void tune(std::span<const Node* const> nodes, const Lowering& lowering) const = 0;

  // Completes the steps configured so far, which can then run.
  virtual void finish() const = 0;
};

}  // namespace twite
