#include "backends/backend.h"

namespace twite {

const Node* Lowering::sole_user(Value value) const {
  if (value.uses().size() != 1) return nullptr;
  const Node* user = value.uses()[0].user;
  if (user == nullptr || user->origin()->exact || taken.contains(user)) return nullptr;
  return on_device.contains(user) == on_device.contains(value.producer()) ? user : nullptr;
}

}  // namespace twite
