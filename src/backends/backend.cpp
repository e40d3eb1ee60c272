#include "backends/backend.h"

namespace twite {

const Node* Lowering::sole_user(Value value) const {
  if (value.uses().size() != 1) return nullptr;
  const Node* user = value.uses()[0].user;
  return user != nullptr && !user->origin()->exact && !taken.contains(user) ? user : nullptr;
}

}  // namespace twite
