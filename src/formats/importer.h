// What the readers of all formats share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
#include "twite/model.h"
#include "twite/ops/composite.h"

namespace twite {

// The bytes of a model file.
struct Source {
  SharedBytes file;
  std::string path;  // Empty for a model in memory.
  Digest identity = Digest::unique();

  // A constant whose data is `bytes`, a part of the file.
  Constant::Ptr constant(Type type, std::span<const std::byte> bytes) const;
  Digest digest_of(std::span<const std::byte> bytes) const;
};

// Fills in a Model, layer by layer.
class Importer {
 public:
  Importer(std::string format, LoadOptions options);

  Graph& graph() { return *model_.graph; }
  Model& model() { return model_; }

  // Declares an input of the main graph, with the shape that the options give it if they do.
  Value add_input(TensorInfo info);

  // Declares an output. What is inferred of its type wins over what the file says.
  void add_output(TensorInfo info, Value value);

  // Adds a layer to `graph`, counted under `type`, with the operator that `make_op` returns. If
  // making or expanding that throws Unsupported, the layer becomes a blocker, and its results
  // get the types in `declared` (unknown ones will do), so that later layers are still checked.
  std::vector<Value> add_layer(Graph& graph, const std::string& type, Layer layer,
                               std::vector<Value> operands, Types declared,
                               const std::function<Op()>& make_op);

  Model finish() &&;

 private:
  Model model_;
  LoadOptions options_;
};

}  // namespace twite
