// Teaches Twite an operator, then runs a model that uses it on the input 0, 1, 2, ...
//
//   custom_operator MODEL
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "twite/twite.h"

using namespace twite;

// x + sin(frequency * x)^2 / frequency
struct Snake {
  static constexpr std::string_view kName = "snake";

  float frequency;

  void describe(Attributes& attributes) const { attributes("frequency", frequency); }

  static Type infer(Types in) {
    if (in[0].element != DType::kF32) unsupported("it takes float32, not {}", in[0].element);
    return in[0];
  }

  void reference(Inputs in, Outputs out) const {
    const std::span<const float> x = in[0].as<float>();
    std::transform(x.begin(), x.end(), out[0].as<float>().begin(), [this](float value) {
      const float sine = std::sin(frequency * value);
      return value + sine * sine / frequency;
    });
  }
};

int main(int argc, char** argv) try {
  require(argc == 2, "usage: custom_operator MODEL");
  register_operator("com.acme.Snake", [](const CustomLayer& layer) {
    return Snake{static_cast<float>(layer.real("frequency", 1))};
  });

  Session session(argv[1]);
  const Tensor input({DType::kF32, session.inputs().at(0).default_shape});
  std::iota(input.as<float>().begin(), input.as<float>().end(), 0.0F);
  for (const double value : to_reals(session.run({input})[0])) std::printf("%.7g\n", value);
} catch (const Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
