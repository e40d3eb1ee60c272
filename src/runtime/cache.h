// A model's entry in the cache folder.
#pragma once

#include <memory>

#include "base/store.h"
#include "twite/session.h"

namespace twite {

const char* build_id();  // A hash of the library's sources and compiler.

// Null if the options name no folder.
std::unique_ptr<Store> open_cache(const Model& model, const SessionOptions& options, int threads,
                                  const Digest& device);

}  // namespace twite
