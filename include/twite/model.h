// A model: a graph with named inputs and outputs, read from a file or built by hand.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite {

// What a model's author says about an input or an output. Running the model does not apply it.
struct TensorMetadata {
  // The input expects (x - mean) / deviation. Each has one number, one a channel, or none.
  std::vector<float> mean;
  std::vector<float> deviation;
  std::string labels_file;  // Names the last axis. It is in the zip appended to the model's file.
};

// An input or output as the model declares it.
struct TensorInfo {
  std::string name;
  Type type;            // Dimensions that may vary are kUnknownDim.
  Shape default_shape;  // The same, with the sizes that the file suggests for those, if it does.
  TensorMetadata metadata;
  std::string alias;  // Its name in the model's signature, if it has one.

  Type type_for(const Shape& shape) const;  // Throws unless an input may have that shape.
  Type example_type() const;  // At the default shape, with 1 for each size that is still open.
};

// The position of the tensor with this name, or else with this alias.
std::optional<size_t> find_tensor(std::span<const TensorInfo> tensors, std::string_view name);

std::string names_of(std::span<const TensorInfo> tensors);  // Quoted, for messages.

// A layer that Twite cannot run, and why.
struct Blocker {
  Layer layer;
  std::string reason;
};

struct Model {
  static constexpr std::string_view kUnnamed = "the model";

  std::string name;    // For messages: the path, if there is one.
  std::string format;  // "tflite", "onnx", ...
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<std::string> signatures;  // The names of the file's entry points.
  std::string signature;                // The one that this is, if any.

  // State that carries over between runs. The graph takes it after `inputs`, and returns its
  // next values after `outputs`.
  std::vector<Tensor> initial_state;

  std::shared_ptr<Graph> graph;
  std::map<std::string, Value, std::less<>> tensors;  // The graph's values, by the file's names.
  std::map<std::string, int> operator_counts;         // By the source format's names.
  std::vector<Blocker> blockers;
  std::vector<std::string> paths;  // Its own, and those of the files that it refers to.

  // Wraps a graph built by hand, calling its inputs input0, ... and its outputs output0, ...
  static Model of(std::shared_ptr<Graph> graph);
};

struct LoadOptions {
  // Shapes, by input name, that replace the declared ones.
  std::map<std::string, Shape, std::less<>> shapes;

  // Which of Model::signatures to load; by default, the file's first graph.
  std::string signature;

  // The most bytes that constants may take as they are unpacked and folded, besides the mapped
  // file. By default, the machine's memory.
  size_t memory_limit = 0;
};

// Reads a model, whatever its file is called. Weights stay in the mapped file. A damaged file
// throws Error; operators that cannot run are listed in Model::blockers.
Model load_model(const std::string& path, const LoadOptions& options = {});

// The same from memory. The bytes are copied, unless `owner` keeps them alive.
Model load_model(std::span<const std::byte> bytes, const LoadOptions& options = {},
                 std::shared_ptr<const void> owner = nullptr);

// Throws Unsupported, naming every blocker, if the model has any.
void require_runnable(const Model& model);

}  // namespace twite
#pragma GCC visibility pop
