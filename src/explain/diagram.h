// A model as its author knows it: a box for each layer of the file, without the weights.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "twite/model.h"

namespace twite::explain {

struct Box {
  enum class Kind : uint8_t { kLayer, kInput, kOutput, kBlocker };

  Layer layer;
  Kind kind = Kind::kLayer;
  std::string type;             // Of its result, if that is known.
  std::vector<size_t> sources;  // The boxes whose results it reads.
  int64_t multiply_adds = 0;
};

class Diagram {
 public:
  explicit Diagram(const Model& model);

  const std::vector<Box>& boxes() const { return boxes_; }        // In the order in which they run.
  std::vector<size_t> find(std::span<const Layer> layers) const;  // Those that have a box.

 private:
  size_t box_for(const Layer& layer);
  void connect(size_t source, size_t target);
  void add_graph(const Graph& graph, const std::function<size_t(size_t)>& box_of_input,
                 const std::function<size_t(size_t)>& box_of_output);

  std::vector<Box> boxes_;
  std::map<std::pair<std::string, std::string>, size_t> by_layer_;
  std::vector<const Graph*> drawn_;
};

// Text from a model, with the middle left out if it is longer than `bytes`.
std::string shortened(std::string_view text, size_t bytes);

}  // namespace twite::explain
