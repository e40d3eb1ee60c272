#include "backends/weight_cache.h"

namespace twite {

WeightCache::Data WeightCache::get(const Digest& key, size_t bytes,
                                   const std::function<void(std::byte*)>& pack) {
  const auto size = static_cast<int64_t>(bytes);
  return find_or_make(key.with(size), [&] {
    Tensor packed(Type{DType::kU8, {size}});
    pack(packed.bytes().data());
    return packed;
  });
}

WeightCache::Data WeightCache::get(const Constant& constant) {
  return find_or_make(constant.digest(), [&] { return constant.load(); });
}

WeightCache::Data WeightCache::find_or_make(const Digest& key,
                                            const std::function<Tensor()>& make) {
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 1;
  }
  if (Data data = entries_[key].lock()) return data;
  const auto tensor = std::make_shared<const Tensor>(make());
  bytes_made_ += tensor->type.bytes();
  Data data(tensor, tensor->bytes().data());
  entries_[key] = data;
  return data;
}

}  // namespace twite
