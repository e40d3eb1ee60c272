// Turns exceptions into statuses and a message.
#pragma once

#include <string>

#include "twite/c.h"
#include "twite/error.h"

namespace twite::c {

// A failure whose status no class of the C++ API stands for.
struct Refusal : Error {
  Refusal(twite_status own, const std::string& message) : Error(message), status(own) {}
  twite_status status;
};

twite_status status_of_current_exception() noexcept;

template <class Body>
twite_status guarded(const Body& body) noexcept {
  try {
    body();
    return TWITE_OK;
  } catch (...) {
    return status_of_current_exception();
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) throw Refusal(TWITE_INVALID_ARGUMENT, formatted("{} is null", name));
  return pointer;
}

}  // namespace twite::c
