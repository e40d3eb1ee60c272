// Constant data, computed only when someone needs it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "twite/digest.h"
#include "twite/op.h"

#pragma GCC visibility push(default)
namespace twite {

// A large constant keeps how to make its data, not the data: weights stay in the mapped file,
// and their transposed or rescaled forms exist only while a back end packs them. The same
// derivation always has the same digest, so plans for different shapes share packed weights.
class Constant {
 public:
  using Ptr = std::shared_ptr<const Constant>;

  struct Derivation {
    Op op;
    std::vector<Ptr> operands;
  };

  static Ptr of(Tensor tensor);

  // Data that `load` decodes on demand. `source` must differ wherever the data may.
  static Ptr lazy(Type type, Digest source, std::function<Tensor()> load);

  // Little-endian bytes, at any alignment, that `owner` keeps alive. Throws if the size is wrong.
  static Ptr borrowed(Type type, Digest source, std::span<const std::byte> bytes,
                      std::shared_ptr<const void> owner);

  // The results, of the given types, of a pure primitive.
  static std::vector<Ptr> derive(const Op& op, const std::vector<Ptr>& operands, Types results);

  const Type& type() const { return type_; }
  const Digest& digest() const { return digest_; }  // Equal digests mean equal types and data.
  const Derivation* derivation() const { return derivation_.get(); }  // Of large constants only.

  // May compute the data anew, so hold the result for as long as it is needed. Do not write to it.
  Tensor load() const;

 private:
  Constant(Type type, Digest digest, std::function<Tensor()> load);

  Type type_;
  Digest digest_;
  std::function<Tensor()> load_;
  std::shared_ptr<const Derivation> derivation_;
  int depth_ = 0;  // Of the derivations that load() runs.
};

// Runs a primitive's reference kernel into new tensors.
std::vector<Tensor> compute(const Op& op, Inputs inputs);

}  // namespace twite
#pragma GCC visibility pop
