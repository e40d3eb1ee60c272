// The files that the command parses itself: arrays, and else labels.
#include "files/labels.h"
#include "files/npy.h"
#include "fuzz/fuzz.h"

void twite::fuzz::try_input(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with('\x93')) {
    cli::encode_npy(cli::decode_npy(text));
  } else {
    cli::Labels(std::string(text), "the file").for_classes(3);
  }
}
