// Errors, and the text formatting that their messages need.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace twite {

// A failure that a model, an input or an option caused.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A valid request that Twite cannot serve.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// The memory limit has been reached, or the system has no more.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

// Session::cancel() stopped the run.
class Cancelled : public Error {
 public:
  using Error::Error;
};

namespace detail {

std::string real_to_string(float value);
std::string real_to_string(double value);
std::string substitute(std::string_view pattern, std::initializer_list<std::string> arguments);

template <class T>
std::string stringify(const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::integral<T>) {
    return std::to_string(value);
  } else if constexpr (std::floating_point<T>) {
    return real_to_string(value);
  } else {
    return std::string(to_string(value));
  }
}

}  // namespace detail

// Replaces each {} with the next argument: a string, a number, or anything with a to_string().
template <class... Args>
std::string formatted(std::string_view pattern, const Args&... arguments) {
  return detail::substitute(pattern, {detail::stringify(arguments)...});
}

// The items, or what `describe` makes of each, between commas; "none" if there are none.
template <class Range, class Describe = std::identity>
std::string comma_separated(const Range& items, const Describe& describe = {}) {
  std::string text;
  for (const auto& item : items) text += ", " + detail::stringify(describe(item));
  return text.empty() ? "none" : text.substr(2);
}

// Quotes text from a model, escaping whatever could disturb a terminal or a log.
std::string in_quotes(std::string_view text);

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view pattern,
                                                 const Args&... arguments) {
  throw Error(formatted(pattern, arguments...));
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void unsupported(std::string_view pattern,
                                                        const Args&... arguments) {
  throw Unsupported(formatted(pattern, arguments...));
}

// Formats nothing while the condition holds.
template <class... Args>
void require(bool condition, std::string_view pattern, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    fail(pattern, arguments...);
  }
}

// In a handler: throws an Error again, of the same class, as "context: message". std::bad_alloc
// becomes OutOfMemory, and anything else passes as it is.
[[noreturn]] void rethrow_within(std::string_view context);

}  // namespace twite
#pragma GCC visibility pop
