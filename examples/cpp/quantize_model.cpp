// Quantizes a model with one float32 input, on a file of raw samples that lie end to end.
#include <cstdio>
#include <fstream>

#include "twite/quantize.h"

using namespace twite;

int main(int argc, char** argv) try {
  require(argc == 4, "usage: quantize_model IN OUT SAMPLES");
  const Model model = load_model(argv[1]);
  const Type type = convert_model(model).inputs.at(0).type;
  const auto size = static_cast<std::streamsize>(type.bytes());

  std::ifstream file(argv[3], std::ios::binary | std::ios::ate);
  require(file && size > 0, "cannot read samples from {}", argv[3]);
  const auto read = [&](size_t index) {
    const Tensor sample(type);
    file.seekg(static_cast<std::streamoff>(index) * size);
    require(file.read(static_cast<char*>(sample.data), size).good(), "cannot read {}", argv[3]);
    return std::vector{sample};
  };
  const Samples samples{static_cast<size_t>(file.tellg() / size), read};

  const auto [quantized, report] =
      quantize_model(model, samples, {.convert = {.format = format_of(argv[2])}});
  save_model(quantized, argv[2]);
  for (const auto& [name, error] : report.outputs) std::printf("%s %.4g\n", name.c_str(), error);
} catch (const Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
