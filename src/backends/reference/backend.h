// The back end that runs each operator's own reference kernel. It takes every node.
#pragma once

#include <memory>

#include "backends/backend.h"

namespace twite {

std::unique_ptr<Backend> make_reference_backend();

}  // namespace twite
