// Plain structs to bytes and back, for the same build of the library. A struct's fields are found
// by structured bindings, so no list of them can fall out of date.
#pragma once

#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "twite/error.h"
#include "twite/type.h"

namespace twite::snapshot {

// A struct of more than six fields does not compile until it has a branch here.
template <class T, class Visitor>
void visit_fields([[maybe_unused]] T& value, Visitor& visit) {
  static_assert(std::is_aggregate_v<T>);
  if constexpr (requires { T{{}, {}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e, f] = value;
    visit(a, b, c, d, e, f);
  } else if constexpr (requires { T{{}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e] = value;
    visit(a, b, c, d, e);
  } else if constexpr (requires { T{{}, {}, {}, {}}; }) {
    auto& [a, b, c, d] = value;
    visit(a, b, c, d);
  } else if constexpr (requires { T{{}, {}, {}}; }) {
    auto& [a, b, c] = value;
    visit(a, b, c);
  } else if constexpr (requires { T{{}, {}}; }) {
    auto& [a, b] = value;
    visit(a, b);
  } else if constexpr (!std::is_empty_v<T>) {
    auto& [a] = value;
    visit(a);
  }
}

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
concept List = requires(T list) { list.size(), list.begin(); };

class Encoder {
 public:
  template <class... T>
  void operator()(const T&... values) {
    (put(values), ...);
  }
  std::string& bytes() { return bytes_; }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Scalar<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (!List<T>) {
      visit_fields(value, *this);
    } else if constexpr (Scalar<typename T::value_type>) {
      const auto data = std::as_bytes(std::span(value.begin(), value.end()));
      put(data.size());
      bytes_.append(reinterpret_cast<const char*>(data.data()), data.size());
    } else {
      put(value.size());
      for (const auto& item : value) put(item);
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  void put(const Element& element) {
    (*this)(element.dtype(), element.is_quantized());
    if (element.is_quantized()) put(*element.quantization());
  }

  std::string bytes_;
};

// Throws Error if the bytes run out.
class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <class... T>
  void operator()(T&... values) {
    (get(values), ...);
  }
  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }
  std::span<const std::byte> next_bytes() { return take(next<size_t>()); }

 private:
  std::span<const std::byte> take(size_t size) {
    require(size <= rest_.size(), "a stored graph is cut short");
    const std::span<const std::byte> taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <class T>
  void get(T& value) {
    if constexpr (Scalar<T>) {
      std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    } else if constexpr (!List<T>) {
      visit_fields(value, *this);
    } else if constexpr (Scalar<typename T::value_type>) {
      const std::span<const std::byte> data = next_bytes();
      resize(value, data.size() / sizeof(typename T::value_type));
      const auto target = std::as_writable_bytes(std::span(value.begin(), value.end()));
      std::copy_n(data.begin(), target.size(), target.begin());
    } else {
      for (auto count = next<size_t>(); count > 0; --count) get(value.emplace_back());
    }
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) value = next<T>();
  }
  void get(Element& element) {
    const auto dtype = next<DType>();
    element = next<bool>() ? Element(dtype, next<Quantization>()) : Element(dtype);
  }

  static void resize(auto& list, size_t size) { list.resize(size); }
  static void resize(Dims& dims, size_t size) { dims = Dims::filled(static_cast<int>(size), 0); }

  std::span<const std::byte> rest_;
};

}  // namespace twite::snapshot
