#include "status.h"

#include <new>

namespace twite::c {
namespace {

thread_local std::string last_error;

twite_status remember(twite_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";  // Short enough to need none.
  }
  return status;
}

}  // namespace

twite_status status_of_current_exception() noexcept {
  try {
    throw;
  } catch (const Refusal& error) {
    return remember(error.status, error.what());
  } catch (const Unsupported& error) {
    return remember(TWITE_UNSUPPORTED, error.what());
  } catch (const OutOfMemory& error) {
    return remember(TWITE_OUT_OF_MEMORY, error.what());
  } catch (const Cancelled& error) {
    return remember(TWITE_CANCELLED, error.what());
  } catch (const std::bad_alloc&) {
    return remember(TWITE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return remember(TWITE_ERROR, error.what());
  } catch (...) {
    return remember(TWITE_ERROR, "an exception of an unknown type");
  }
}

}  // namespace twite::c

const char* twite_last_error() { return twite::c::last_error.c_str(); }
