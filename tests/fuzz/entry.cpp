#include "fuzz/fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  twite::fuzz::try_input(std::as_bytes(std::span(data, size)));
  return 0;
} catch (const twite::Error&) {
  return 0;
}
