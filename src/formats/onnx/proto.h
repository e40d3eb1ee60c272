// The messages of onnx.proto that Twite reads, as plain structs that point into the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace twite::onnx::proto {

using Bytes = std::span<const std::byte>;
using Names = std::vector<std::string_view>;
using Entry = std::pair<std::string_view, std::string_view>;

struct Tensor {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;

  // The data is in one of these.
  std::vector<Bytes> pieces;      // Little-endian, from raw_data, float_data or double_data.
  std::vector<int64_t> integers;  // From int32_data, int64_data or uint64_data.
  bool is_external = false;
  std::vector<Entry> external_data;

  // A sparse tensor holds its values and their indices here, and nothing above.
  std::vector<Tensor> sparse;
};

struct Graph;

// A single value is a list of one.
struct Attribute {
  std::string_view name;
  std::string_view reference;  // In a function, the caller's attribute that this stands for.
  std::vector<int64_t> integers;
  std::vector<float> reals;
  Names strings;
  std::vector<Tensor> tensors;
  std::vector<Graph> graphs;
};

struct Node {
  std::string_view name;
  std::string_view domain;  // Empty for the standard one, however the file spells it.
  std::string_view op_type;
  std::string_view overload;
  Names inputs;  // An empty name is an absent value. None is left at the end.
  Names outputs;
  std::vector<Attribute> attributes;
};

struct ValueInfo {
  std::string_view name;
  bool is_tensor = true;  // Not a sequence, map, optional or sparse tensor.
  int64_t data_type = 0;
  std::optional<std::vector<int64_t>> dims;  // Negative where unknown.
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

struct Opset {
  std::string_view domain;
  int64_t version = 0;
};

struct Function {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  std::vector<Attribute> defaults;
  std::vector<Opset> opsets;
  Graph body;
};

struct Model {
  Graph graph;
  std::vector<Opset> opsets;
  std::vector<Function> functions;
};

// Throws Error if the file is truncated or damaged.
Model parse(Bytes file);

}  // namespace twite::onnx::proto
