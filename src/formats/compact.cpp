#include "formats/compact.h"

#include "twite/ops/convert.h"

namespace twite {

Constant::Ptr compact_form(const Constant& reals) {
  const Constant::Derivation* from = reals.derivation();
  if (from == nullptr || reals.type().element != DType::kF32 || from->operands.size() != 1) {
    return nullptr;
  }
  const Constant::Ptr& operand = from->operands[0];
  if (from->op.as<ops::Dequantize>()) return operand;
  if (from->op.as<ops::Cast>()) return operand->type().dtype() == DType::kF16 ? operand : nullptr;
  const Constant::Ptr stored = from->op.traits().moves_data ? compact_form(*operand) : nullptr;
  if (stored == nullptr) return nullptr;
  try {
    return Constant::derive(from->op, {stored}, from->op.infer({&stored->type(), 1}))[0];
  } catch (const Unsupported&) {
    return nullptr;  // The move breaks up the axis that the scales run along.
  }
}

}  // namespace twite
