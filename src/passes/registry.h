// The passes that an application adds.
#pragma once

#include "twite/passes.h"

namespace twite {

struct RegisteredPass {
  std::string name;
  std::function<void(Graph&)> run;

  void run_checked(Graph& graph) const;  // Kernels trust the graph, so what it leaves is checked.
};

std::vector<RegisteredPass> registered_passes();
bool has_registered_passes();  // Once true, it stays so.

}  // namespace twite
