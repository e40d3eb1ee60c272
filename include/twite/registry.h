// Operators that an application adds to those that model files may use.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "twite/op.h"

#pragma GCC visibility push(default)
namespace twite {

// A layer of a model file, as the maker of a registered operator sees it.
struct CustomLayer {
  // A single value is a list of one. Integers are in `reals` too.
  struct Attribute {
    std::vector<int64_t> integers;
    std::vector<double> reals;
    std::vector<std::string> strings;
  };

  // An ONNX node's attributes, or a TFLite operator's options if they are a FlexBuffers map of
  // at most 4 KB.
  std::map<std::string, Attribute, std::less<>> attributes;
  std::span<const std::byte> options;  // A TFLite operator's raw options. Valid during the call.
  std::vector<Type> results;           // As the file declares them; they may be unknown.

  // The one value of an attribute. Without a fallback, a missing attribute throws Error.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
};

// Returns an operator of any kind (see twite/op.h), or throws Unsupported to make the layer a
// blocker. It may be called from any thread that loads a model.
using OperatorMaker = std::function<Op(const CustomLayer&)>;

// Makes models loaded from now on use `make` for the layers called `type`: an ONNX operator, as
// "domain.Name" outside the standard domain, or a TFLite custom operator. It takes the place of
// any operator that has the name already, built-in ones too.
void register_operator(std::string type, OperatorMaker make);

// The operators that a format's reader has built in, sorted. The formats are "onnx", "tflite" and
// "circle", which lists only what it adds to TFLite.
std::vector<std::string> built_in_operators(std::string_view format);

}  // namespace twite
#pragma GCC visibility pop
