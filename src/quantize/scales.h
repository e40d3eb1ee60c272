// Gives each activation its scale and zero point.
#pragma once

#include "quantize/selection.h"

namespace twite::quant {

// Values that a node needs to have one scale form a group, whose range covers them all.
class Scales {
 public:
  Scales(const Graph& floats, const Calibration& calibration, const Target& target,
         const NodeSet& integer_nodes);

  Element of(Value activation) const;

 private:
  struct Group {
    int parent;  // Itself, at the root, where the rest counts.
    Range range;
    std::optional<Element> fixed;
  };

  int root(Value x) const;
  void share(const Node& node);

  Target target_;
  std::vector<Group> groups_;  // By Value::id.
};

}  // namespace twite::quant
