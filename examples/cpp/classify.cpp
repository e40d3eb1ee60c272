// classify MODEL LABELS PHOTO: names what a photo shows. The model takes floats [1, height, width,
// 3] from -1 to 1, as MobileNets do.
#include <cstdio>
#include <fstream>

#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

#include "twite/ops/picture.h"
#include "twite/session.h"

using namespace twite;

int main(int argc, char** argv) try {
  require(argc == 4, "usage: classify MODEL LABELS PHOTO");
  Session session(argv[1]);
  const Shape& shape = session.inputs().at(0).default_shape;

  int width = 0, height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load(argv[3], &width, &height, nullptr, 3), stbi_image_free);
  require(pixels != nullptr, "cannot read {}", argv[3]);
  const ops::Picture fit{.frame = {shape[1], shape[2]},
                         .target = {.mean = {127.5F}, .deviation = {127.5F}}};
  const ConstView photo{{DType::kU8, {1, height, width, 3}}, pixels.get()};

  const std::span<const float> scores = session.run({compute(fit, {&photo, 1})[0]})[0].as<float>();
  const auto best = std::ranges::max_element(scores);
  std::ifstream labels(argv[2]);
  std::string label;
  for (auto score = scores.begin(); score <= best; ++score) std::getline(labels, label);
  require(!labels.fail(), "{} has too few labels", argv[2]);
  std::printf("%s: %.2f\n", label.c_str(), *best);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
