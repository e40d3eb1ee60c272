// ONNX files.
#include "formats/tflite/import.h"
#include "fuzz/fuzz.h"

void twite::fuzz::try_input(std::span<const std::byte> bytes) {
  if (!tflite::recognizes(bytes)) load_model(bytes, {.memory_limit = kMemoryLimit});
}
