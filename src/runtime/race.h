// The back end "auto": times a stage on the CPU, on the device and divided, and takes the fastest.
#pragma once

#include <functional>
#include <unordered_map>

#include "base/store.h"
#include "runtime/placement.h"

namespace twite {

struct PlacedStage : SplitGraph {
  Placement placement;
};

class Race {
 public:
  // Verdicts are kept in `store`, if there is one. Nothing else of the trials' is but programs.
  Race(const Backends& backends, std::shared_ptr<opencl::Context> device, int threads, Store* store)
      : backends_(backends), device_(std::move(device)), threads_(threads), store_(store) {}

  // Each argument has the stage prepared for its side, with all that can be placed there. The
  // second is called only if the device stands a chance.
  PlacedStage choose(PlacedStage on_host, const std::function<PlacedStage()>& on_device);

 private:
  // Times are 0 where they were not measured.
  struct Times {
    double host = 0, device = 0, divided = 0;
    double round_trip = 0;  // Of the smallest copy to the device and back.
  };
  struct Verdict {
    Times times;
    std::string sides;  // 'd' or 'h' for each node of the device's graph; empty if the host's won.
  };

  Verdict measure(const PlacedStage& on_host, const std::function<const PlacedStage&()>& on_device);
  const Verdict* recall(const Digest& key);
  const Verdict* remember(const Digest& key, Verdict verdict);

  const Backends& backends_;
  std::shared_ptr<opencl::Context> device_;
  int threads_;
  Store* store_;
  std::unordered_map<Digest, Verdict, Digest::Hash> verdicts_;
};

}  // namespace twite
