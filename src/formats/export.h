// What the writers of all formats share.
#pragma once

#include <string>
#include <vector>

#include "twite/model.h"

namespace twite {

// A model's file, unless some of its layers have no form there.
struct Exported {
  std::string bytes;
  std::vector<Blocker> blockers;
};

}  // namespace twite
