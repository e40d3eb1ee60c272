// An ONNX file in the making: its nodes, constants and names.
#pragma once

#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "twite/constant.h"

namespace twite::onnx {

// A tensor of the file, or an absent input. It gets its text when the file is written.
struct Name {
  explicit operator bool() const { return id >= 0; }
  Name next(int count = 1) const { return {id + count}; }  // A later output of the same node.

  int id = -1;
};

struct Setting {
  std::string_view name;
  std::variant<int64_t, float, std::string_view, Dims> value;
};

// Leaves out whatever no output needs, and loads constants only to write them.
class File {
 public:
  Name input(std::string name, const Type& type);
  void output(std::string name, const Type& type, Name tensor);

  Name constant(const Constant::Ptr& constant);
  Name constant(Tensor tensor) { return constant(Constant::of(std::move(tensor))); }
  Name unshared_constant(Tensor tensor) { return add({.data = Constant::of(std::move(tensor))}); }
  Name four_bit_constant(const Constant::Ptr& int8);
  Name scalar(DType dtype, double number);
  Name integers(std::span<const int64_t> values);

  // A node in the form of opset 13, or of the later one that introduced it.
  Name node(std::string_view type, std::vector<Name> inputs, std::vector<Setting> settings = {},
            int outputs = 1);
  Name cast(Name x, DType dtype);

  void need_opset(int64_t version) { opset_ = std::max(opset_, version); }
  void begin_layer(std::string name) { layer_ = std::move(name); }  // New nodes are named after it.

  std::string serialize() &&;

 private:
  struct Entry {
    std::string name;
    Constant::Ptr data;
    bool four_bits = false;
    bool is_live = false;
  };
  struct Step {
    std::string_view type;
    std::vector<Name> inputs;
    std::vector<Setting> settings;
    std::vector<Name> outputs;
    std::string layer;
    std::string name;
  };
  struct Port {
    std::string name;
    Type type;
    Name tensor;
  };

  Name add(Entry entry);
  Entry& operator[](Name name) { return tensors_.at(static_cast<size_t>(name.id)); }
  std::string unique(const std::string& name);
  void upgrade_reductions();
  void drop_unused();
  void give_names();

  std::vector<Entry> tensors_;
  std::vector<Step> steps_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::unordered_map<Digest, Name, Digest::Hash> constants_;
  std::unordered_map<std::string, int> taken_;  // Each name, and the last suffix tried for it.
  std::string layer_;
  int64_t opset_ = 13;  // The first with per-channel quantization.
};

}  // namespace twite::onnx
