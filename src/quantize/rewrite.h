// Turns a float model into a quantized one.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "quantize/selection.h"

namespace twite::quant {

// What may differ between rewrites of one model. The nodes are those of the float graph.
struct Choices {
  NodeSet kept_float;  // Besides those that the options keep.

  // Real numbers to add to the bias of a convolution or dense layer, one for each output channel.
  // A layer without a bias gets one.
  std::map<const Node*, std::vector<float>> bias_shifts;
};

struct Rewritten {
  Model model;  // Its inputs, outputs and state have the float model's types.

  // By the id of a float value, what stands for it: quantized if an integer layer makes it. Null
  // for constants.
  std::vector<Value> values;

  std::vector<std::string> notes;  // What stays float, and why.
};

class WeightStore;

// Quantizes each layer's weights once, so that a rewrite costs about as much as a copy of a graph.
class Rewriter {
 public:
  // Throws if one of the options' keep_float matches nothing.
  Rewriter(Model floats, Calibration calibration, const QuantizeOptions& options);
  ~Rewriter();

  const Model& floats() const { return floats_; }

  // The nodes that are quantized unless they are kept, in order. Those that only move data are
  // not among them: they follow their neighbours.
  const std::vector<const Node*>& layers() const { return selection_.layers(); }
  const std::vector<const Node*>& kept_on_request() const { return selection_.kept_on_request(); }

  Rewritten rewrite(const Choices& choices = {}) const;

 private:
  Model floats_;
  Calibration calibration_;
  Target target_;
  Selection selection_;
  std::unique_ptr<WeightStore> weights_;
};

// The same model without the quantize at each input and the dequantize at each output. Those that
// no integer layer touches stay float, with a note.
Model with_integer_io(const Model& quantized, std::vector<std::string>& notes);

}  // namespace twite::quant
