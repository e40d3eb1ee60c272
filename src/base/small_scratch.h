// Working memory for a list that is usually short.
#pragma once

#include <array>
#include <optional>

#include "base/scratch.h"

namespace twite {

// As Scratch, but a short list lies in the object, so not even a thread's first use allocates.
template <class T>
class SmallScratch : public std::span<T> {
 public:
  explicit SmallScratch(int64_t count) {
    const bool fits = count <= std::ssize(own_);
    std::span<T>::operator=(fits ? std::span<T>(own_).first(count) : large_.emplace(count));
  }
  SmallScratch(const SmallScratch&) = delete;
  SmallScratch& operator=(const SmallScratch&) = delete;
  ~SmallScratch() = default;

 private:
  std::array<T, 32> own_;
  std::optional<Scratch<T>> large_;
};

}  // namespace twite
