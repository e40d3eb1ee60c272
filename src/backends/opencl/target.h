// What the steps of one model share on a device: its weights, and the building of its programs.
#pragma once

#include <unordered_map>

#include "backends/opencl/features.h"
#include "backends/opencl/launch.h"

namespace twite::opencl {

// Callers take turns.
class Target {
 public:
  // Programs are looked for in `store`, if there is one, and those that it lacks are added.
  Target(std::shared_ptr<Context> context, Store* store, Tensors tensors = Tensors::kInArena);

  const std::shared_ptr<Context>& context() const { return context_; }
  const Device& device() const { return device_; }
  const Features& features() const { return features_; }
  Store* store() const { return store_; }
  Tensors tensors() const { return tensors_; }

  // The weights for `key`, while some plan holds their block. `make` gives them otherwise.
  Operand weights(DType dtype, const Digest& key, size_t bytes,
                  const std::function<WeightCache::Data()>& make);

  // The launch can be enqueued after the next build(), which compiles on all cores at once. If that
  // throws for one program, the launches of the others are still good.
  std::shared_ptr<const Launch> prepare(const Kernel& kernel);
  // A kernel that needs many registers may allow smaller work-groups than its device. This gives
  // the least such limit that a launch exceeds, if any does.
  std::optional<int64_t> build();

  void limit_groups(int64_t items);  // Lowers device().max_group, for the steps to come.

 private:
  struct Place {
    std::weak_ptr<const WeightBlock> block;
    size_t offset = 0;
  };

  void close_block();

  std::shared_ptr<Context> context_;
  Device device_;
  Store* store_;
  Tensors tensors_;
  std::unordered_map<Digest, Place, Digest::Hash> weights_;
  std::weak_ptr<WeightBlock> open_block_;
  std::vector<std::weak_ptr<Launch>> unbuilt_;
  Features features_;
};

}  // namespace twite::opencl
