// Packed weights, shared by all the plans of a model.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>

#include "base/buffer.h"
#include "base/slab.h"
#include "twite/constant.h"

namespace twite {

class Store;

// An entry lives while some plan holds it. Callers take turns.
class WeightCache {
 public:
  using Data = std::shared_ptr<const std::byte>;

  // What is missing is looked for in `store`, if there is one, and what is made is added to it.
  explicit WeightCache(Store* store = nullptr) : store_(store) {}

  // `key` must cover everything that `pack` reads: the digests of its constants, the layout and
  // any quantization. `pack` runs only on a miss, so load the constants inside it. It gets
  // uninitialised memory on a cache-line boundary.
  Data get(const Digest& key, size_t bytes, const std::function<void(std::byte*)>& pack);

  // A constant's own data. Mapped weights stay mapped.
  Data get(const Constant& constant);

  // Ends a round of calls: frees what packing worked in, and writes what is new to the store.
  void finish();

  size_t bytes_made() const { return bytes_made_; }  // Over all misses so far.

 private:
  Data find_or_make(const Digest& key, size_t bytes, bool is_stored,
                    const std::function<Data()>& make);

  Store* store_;
  Slab slab_;
  BufferPool temporaries_;
  std::unordered_map<Digest, std::weak_ptr<const std::byte>, Digest::Hash> entries_;
  size_t next_sweep_ = 0;
  size_t bytes_made_ = 0;
};

}  // namespace twite
