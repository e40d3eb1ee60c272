#include "backends/weight_cache.h"

#include "base/store.h"

namespace twite {
namespace {

// Whether loading it takes work. A reshape only renames its operand.
bool is_computed(const Constant& constant) {
  const Constant::Derivation* derivation = constant.derivation();
  if (derivation == nullptr) return false;
  if (derivation->operands.empty()) return true;
  const Constant& operand = *derivation->operands[0];
  return !derivation->op.traits().aliases(operand.type().dtype(), constant.type().dtype()) ||
         is_computed(operand);
}

}  // namespace

WeightCache::Data WeightCache::get(const Digest& key, size_t bytes,
                                   const std::function<void(std::byte*)>& pack) {
  return find_or_make(key.with(static_cast<int64_t>(bytes)), bytes, true, [&] {
    const std::shared_ptr<std::byte> packed = slab_.take(bytes);
    const BufferPool::Scope scope(temporaries_);
    pack(packed.get());
    return packed;
  });
}

WeightCache::Data WeightCache::get(const Constant& constant) {
  return find_or_make(constant.digest(), constant.type().bytes(), is_computed(constant), [&] {
    const auto tensor = std::make_shared<const Tensor>(constant.load());
    return Data(tensor, tensor->bytes().data());
  });
}

void WeightCache::finish() {
  temporaries_ = {};
  if (store_ != nullptr) store_->save();
}

WeightCache::Data WeightCache::find_or_make(const Digest& key, size_t bytes, bool is_stored,
                                            const std::function<Data()>& make) {
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 1;
  }
  if (Data data = entries_[key].lock()) return data;
  Data data;
  if (store_ == nullptr || !is_stored) {
    data = make();
  } else if (const auto found = store_->find(key); found && found->bytes.size() == bytes) {
    data = Data(found->owner, found->bytes.data());
  } else {
    data = make();
    store_->add(key, {{data.get(), bytes}, data});
  }
  bytes_made_ += bytes;
  entries_[key] = data;
  return data;
}

}  // namespace twite
