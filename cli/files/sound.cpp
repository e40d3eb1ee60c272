#include <memory>
#include <numeric>

#ifdef TWITE_WITH_SOUND
#include <sndfile.h>
#endif

#include "files/media.h"
#include "terminal.h"

namespace twite::cli {
namespace {

struct Sound {
  std::vector<double> samples;  // One channel, from -1 to 1.
  int rate;
};

#ifdef TWITE_WITH_SOUND

// Lets libsndfile read from memory.
struct Cursor {
  std::string_view bytes;
  sf_count_t position = 0;

  static Cursor& of(void* self) { return *static_cast<Cursor*>(self); }
  static sf_count_t length(void* self) { return std::ssize(of(self).bytes); }
  static sf_count_t tell(void* self) { return of(self).position; }
  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(self) : length(self);
    return of(self).position = base + std::clamp(offset, -base, length(self) - base);
  }
  static sf_count_t read(void* out, sf_count_t count, void* self) {
    const auto copied =
        static_cast<sf_count_t>(of(self).bytes.copy(static_cast<char*>(out), count, tell(self)));
    of(self).position += copied;
    return copied;
  }
};

Sound decode(std::string_view bytes) {
  Cursor cursor{bytes};
  SF_VIRTUAL_IO io{Cursor::length, Cursor::seek, Cursor::read, nullptr, Cursor::tell};
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(
      sf_open_virtual(&io, SFM_READ, &info, &cursor), sf_close);
  require(file != nullptr, "cannot decode the sound: {}", sf_strerror(nullptr));
  Sound sound{.rate = info.samplerate};
  std::vector<double> frame(info.channels);
  while (sf_readf_double(file.get(), frame.data(), 1) == 1) {
    sound.samples.push_back(std::accumulate(frame.begin(), frame.end(), 0.0) / info.channels);
  }
  require(!sound.samples.empty(), "the sound has no samples");
  return sound;
}

#else

Sound decode(std::string_view /*bytes*/) {
  unsupported("this twite was built without sound: configure with -DTWITE_WITH_SOUND=ON");
}

#endif

// The axis of time is the only one longer than 1, or else the last whose size may vary.
Type waveform_type(const TensorInfo& input, int64_t samples) {
  Type type = input.example_type();
  require(type.shape.contains(type.elements()), "its shape {} is not that of one waveform",
          input.default_shape);
  for (int axis = type.rank() - 1; axis >= 0 && type.elements() == 1; --axis) {
    if (input.type.shape[axis] == kUnknownDim) type.shape[axis] = samples;
  }
  return type;
}

}  // namespace

Tensor decode_sound(std::string_view bytes, const TensorInfo& input) {
  auto [samples, rate] = decode(bytes);
  const Type type = waveform_type(input, std::ssize(samples));
  const size_t length = type.bytes() / size_of(type.dtype());
  const char* fitting = length < samples.size() ? "cut" : "padded";
  note(formatted("input {} gets {} samples at {} Hz{}", in_quotes(input.name), samples.size(), rate,
                 length == samples.size() ? "" : formatted(", {} to {}", fitting, length)));
  samples.resize(length);
  if (is_integer(type.dtype()) && !type.element.is_quantized()) {
    require(type.dtype() == DType::kI16, "an input of {} does not take sound", type.dtype());
    for (double& sample : samples) sample *= 32768;
  }
  return nearest_tensor(type, std::move(samples));
}

}  // namespace twite::cli
