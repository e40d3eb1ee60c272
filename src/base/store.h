// Data that outlasts the process, in one folder. docs/cache.md has the format.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "twite/digest.h"

namespace twite {

// Items are kept in packs: files that appear whole, never change, and are checked before they are
// used. So any number of processes may share a store. Within one, callers take turns.
class Store {
 public:
  static constexpr size_t kMaxPacks = 64;  // Past this, nothing more is added.

  // Makes the folder if need be, and removes the packs in it that have another stamp.
  Store(std::string folder, const Digest& stamp);

  std::optional<SharedBytes> find(const Digest& key);  // Mapped, on a cache-line boundary.
  void add(const Digest& key, SharedBytes data);
  void save();  // Writes what has been added as one pack. Throws if it cannot.

  // Adds an item that is cheap to make again. Such items alone take no more than half the packs,
  // and it is no error if they cannot be written.
  void offer(const Digest& key, SharedBytes data);

  bool has_sufficed() const { return has_sufficed_; }  // It had packs, and nothing was added.
  size_t bytes_read() const { return bytes_read_; }
  size_t bytes_written() const { return bytes_written_; }

 private:
  struct Pack {
    std::string path;
    SharedBytes file;
    enum class State : uint8_t { kUnchecked, kSound, kDamaged } state = State::kUnchecked;
  };
  struct Item {
    Pack* pack;
    std::span<const std::byte> bytes;
  };

  bool open_unless_damaged(const std::string& path);

  std::string folder_;
  Digest stamp_;
  std::list<Pack> packs_;
  std::unordered_multimap<Digest, Item, Digest::Hash> items_;
  std::vector<std::pair<Digest, SharedBytes>> added_;
  bool must_save_ = false;  // Not all of them were only offered.
  bool has_sufficed_ = false;
  size_t bytes_read_ = 0;
  size_t bytes_written_ = 0;
};

std::string to_hex(const Digest& digest);

}  // namespace twite
