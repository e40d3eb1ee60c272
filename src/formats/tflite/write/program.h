// The file that is being written: what its subgraphs share.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "formats/export.h"
#include "formats/tflite/write/builtin.h"

namespace twite::tflite::writer {

class Program {
 public:
  struct StoredSubgraph {
    Offset<schema::SubGraph> table;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
  };

  explicit Program(bool circle) : is_circle_(circle) {}

  bool is_circle() const { return is_circle_; }
  Builder& builder() { return builder_; }

  // These give an index, and the same one for the same arguments.
  uint32_t buffer(std::span<const std::byte> bytes);
  uint32_t operator_code(Code code, int version, const std::string& custom_name);

  int reserve_subgraph();
  void set_subgraph(int index, StoredSubgraph stored) { subgraphs_[index] = std::move(stored); }

  void mark_exact(int subgraph, size_t op);  // Lists it under kExactOperators.

  // `wanted`, or that and a number if a tensor of the file has it already.
  std::string unique_name(const std::string& wanted);

  void block(const Node& node, const std::string& reason);  // A layer is listed once.
  bool is_blocked() const { return !blockers_.empty(); }

  // The first subgraph is the entry point, whose inputs and outputs are the model's.
  Exported finish(const Model& model) &&;

 private:
  Offset<schema::SignatureDef> signature(const Model& model);

  bool is_circle_;
  Builder builder_;
  std::vector<Offset<schema::Buffer>> buffers_{schema::CreateBuffer(builder_)};  // 0 is "none".
  std::map<std::pair<uint64_t, uint64_t>, uint32_t> buffer_indices_;
  std::vector<std::tuple<Code, int, std::string>> codes_;
  std::vector<StoredSubgraph> subgraphs_;
  std::map<std::string, int> names_;  // With the last number that was put after each.
  std::vector<uint32_t> exact_;
  std::vector<Blocker> blockers_;
  std::set<std::pair<std::string, std::string>> blocked_layers_;
};

}  // namespace twite::tflite::writer
