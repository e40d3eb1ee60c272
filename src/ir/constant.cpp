#include "twite/constant.h"

#include <array>
#include <bit>

#include "base/mapping.h"
#include "base/scratch_scope.h"

namespace twite {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are read in place");

// Shapes and scalars are cheaper to compute at once than to describe.
constexpr size_t kSmallBytes = 1024;

// Bounds the derivations that one load() runs, laid end to end. The depths of operands add up,
// since an operand that is shared is computed again for each use.
constexpr int kMaxDepth = 32;

// Releasing fewer pages than this costs more than they do.
constexpr size_t kReleasedBytes = size_t{32} << 10U;

bool is_small(const Type& type) { return type.bytes() <= kSmallBytes; }

// Keeps a file's pages resident only while they are read.
struct Loan {
  SharedBytes data;

  ~Loan() {
    if (data.bytes.size() >= kReleasedBytes) release_pages(data);
  }
};

void require_type(const Tensor& tensor, const Type& type) {
  require(tensor.type == type, "a constant of {} was decoded as {}", type, tensor.type);
}

// A file may hold its data at any address.
Tensor aligned(const Tensor& tensor) {
  const auto address = reinterpret_cast<uintptr_t>(tensor.data);
  return address != 0 && address % size_of(tensor.dtype()) == 0 ? tensor : Tensor::copy_of(tensor);
}

std::vector<Tensor> compute_from(const Op& op, std::vector<Tensor> operands, const Type& result) {
  if (!operands.empty() && op.traits().aliases(operands[0].dtype(), result.dtype())) {
    return {Tensor({result, operands[0].data}, std::make_shared<Tensor>(operands[0]))};
  }
  return compute(op, std::vector<ConstView>(operands.begin(), operands.end()));
}

}  // namespace

Constant::Constant(Type type, Digest digest, std::function<Tensor()> load)
    : type_(std::move(type)), digest_(with_type(digest, type_)), load_(std::move(load)) {
  type_.check();
}

Constant::Ptr Constant::of(Tensor tensor) {
  const Digest digest = Digest().with(tensor.bytes());
  Type type = tensor.type;
  return Ptr(new Constant(std::move(type), digest, [held = std::move(tensor)] { return held; }));
}

Constant::Ptr Constant::lazy(Type type, Digest source, std::function<Tensor()> load) {
  if (is_small(type)) return of(aligned(load()));
  return Ptr(new Constant(std::move(type), source, std::move(load)));
}

Constant::Ptr Constant::borrowed(Type type, Digest source, std::span<const std::byte> bytes,
                                 std::shared_ptr<const void> owner) {
  require(bytes.size() == type.bytes(), "{} needs {} bytes of data, but has {}", type, type.bytes(),
          bytes.size());
  return lazy(type, source, [type, bytes, owner = std::move(owner)] {
    const auto loan = std::make_shared<Loan>();
    loan->data = {bytes, owner};
    return Tensor({type, const_cast<std::byte*>(bytes.data())}, loan);
  });
}

std::vector<Constant::Ptr> Constant::derive(const Op& op, const std::vector<Ptr>& operands,
                                            Types results) {
  bool small = is_small(results[0]);
  int depth = 1;
  for (const Ptr& operand : operands) {
    small = small && is_small(operand->type());
    depth = std::min(depth + operand->depth_, kMaxDepth + 1);
  }
  if (small || !op.traits().lazy || depth > kMaxDepth || results.size() > 1) {
    std::vector<Tensor> tensors;
    for (const Ptr& operand : operands) tensors.push_back(operand->load());
    std::vector<Ptr> constants;
    for (Tensor& tensor : compute_from(op, std::move(tensors), results[0])) {
      constants.push_back(of(std::move(tensor)));
    }
    return constants;
  }

  Digest digest = Digest().with(to_string(op));
  for (const Ptr& operand : operands) digest = digest.with(operand->digest());
  const auto derivation = std::make_shared<const Derivation>(Derivation{op, operands});
  const std::shared_ptr<Constant> constant(
      new Constant(results[0], digest, [derivation, type = results[0]] {
        // The first step of most weights copies bytes, so it need not wait for an aligned copy.
        const bool takes_bytes = derivation->op.traits().any_alignment;
        std::vector<Tensor> tensors;
        for (const Ptr& operand : derivation->operands) {
          tensors.push_back(takes_bytes ? operand->load_() : operand->load());
          require_type(tensors.back(), operand->type());
        }
        return compute_from(derivation->op, std::move(tensors), type)[0];
      }));
  constant->derivation_ = derivation;
  constant->depth_ = depth;
  return {constant};
}

Tensor Constant::load() const {
  const Tensor tensor = load_();
  require_type(tensor, type_);
  return aligned(tensor);
}

std::vector<Tensor> compute(const Op& op, Inputs inputs) {
  std::vector<Type> types;
  for (const ConstView& input : inputs) types.push_back(input.type);
  std::vector<Tensor> results;
  bool empty = true;
  for (Type& type : op.infer(types)) {
    empty = empty && type.bytes() == 0;
    results.emplace_back(std::move(type));
  }
  ScratchStack scratch;  // Work that is done once keeps no memory.
  const ScratchScope scope(scratch);
  if (!empty) op.reference(inputs, std::vector<View>(results.begin(), results.end()));
  return results;
}

}  // namespace twite
