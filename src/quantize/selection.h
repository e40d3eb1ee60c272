// Decides which nodes compute on integers.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "quantize/forms.h"

namespace twite::quant {

using NodeSet = std::set<const Node*>;

class Selection {
 public:
  Selection(const Model& floats, const Calibration& calibration, const QuantizeOptions& options);

  Role role(const Node& node) const { return roles_.at(&node); }
  const std::vector<const Node*>& layers() const { return layers_; }
  const std::vector<const Node*>& kept_on_request() const { return kept_on_request_; }
  const std::vector<std::string>& notes() const { return notes_; }

  // The products and light layers that are not kept, and the movers between and beside them.
  NodeSet integer_nodes(const NodeSet& kept) const;

 private:
  void keep(const Node& node, const std::string& reason);
  void keep_requested(const std::vector<std::string>& patterns);
  void keep_attention();
  void keep_mixed_outputs(const Calibration& calibration);
  void keep_outlying();
  void describe();

  bool is_integer_output(const Use& use) const { return !use.user && use.index < integer_outputs_; }

  std::shared_ptr<const Graph> graph_;
  std::vector<TensorInfo> outputs_;
  int integer_inputs_;  // The first so many; state stays float.
  int integer_outputs_;
  std::map<const Node*, Role> roles_;
  std::map<std::string, std::vector<const Node*>> kept_by_reason_;
  std::vector<const Node*> layers_;
  std::vector<const Node*> kept_on_request_;
  std::vector<std::string> notes_;
};

}  // namespace twite::quant
