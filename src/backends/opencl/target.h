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
  Target(std::shared_ptr<Context> context, Store* store);

  const std::shared_ptr<Context>& context() const { return context_; }
  const Device& device() const { return context_->device(); }
  const Features& features() const { return features_; }
  Store* store() const { return store_; }

  // The buffer for `key`, while some plan holds it. `make` gives its contents otherwise.
  Handle<cl_mem> weights(const Digest& key, size_t bytes,
                         const std::function<WeightCache::Data()>& make);

  // The launch can be enqueued after the next build(), which compiles on all cores at once. If that
  // throws for one program, the launches of the others are still good.
  std::shared_ptr<const Launch> prepare(const Kernel& kernel);
  void build();

 private:
  std::shared_ptr<Context> context_;
  Store* store_;
  std::unordered_map<Digest, std::weak_ptr<std::remove_pointer_t<cl_mem>>, Digest::Hash> weights_;
  std::vector<std::weak_ptr<Launch>> unbuilt_;
  Features features_;
};

}  // namespace twite::opencl
