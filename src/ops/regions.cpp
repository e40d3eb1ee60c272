#include "twite/ops/regions.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/scratch.h"
#include "ops/checks.h"

namespace twite::ops {
namespace {

using Method = RegionPool::Method;

// One side of a box, divided into bins. Its arithmetic is in f32, which decides how many samples
// or pixels a bin has when its size is nearly whole.
class Side {
 public:
  Side(const RegionPool& op, float first, float last, int64_t bins, int64_t pixels)
      : whole_(op.method == Method::kMaxOfPixels),
        first_(first),
        bin_((whole_ ? std::max(last - first + 1, 1.0F) : last - first) / static_cast<float>(bins)),
        pixels_(pixels) {
    require(std::isfinite(bin_), "a box from {} to {} is not finite", first, last);
    if (whole_) return;
    const float samples = op.samples > 0 ? static_cast<float>(op.samples) : std::ceil(bin_);
    require(samples * static_cast<float>(bins) <= RegionPool::kMaxSamples,
            "a box from {} to {} takes more than {} samples", first, last, RegionPool::kMaxSamples);
    samples_ = static_cast<int64_t>(std::max(samples, 0.0F));
  }

  int64_t samples() const { return samples_; }

  // Calls visit(pixel, weight) for each term of a bin.
  template <class Visit>
  void for_each_term(int64_t bin, const Visit& visit) const {
    const float start = static_cast<float>(bin) * bin_;
    if (whole_) {
      const int64_t end = inside(first_ + std::ceil(static_cast<float>(bin + 1) * bin_), pixels_);
      for (int64_t i = inside(first_ + std::floor(start), pixels_); i < end; ++i) visit(i, 1.0);
    }
    for (int64_t i = 0; i < samples_; ++i) {
      const double at = first_ + start + (static_cast<double>(i) + 0.5) * bin_ / double(samples_);
      const double scale = at < -1 || at > static_cast<double>(pixels_) ? 0 : 1;
      const int64_t low = inside(at, pixels_ - 1);
      const double fraction = low == pixels_ - 1 ? 0 : std::max(at - static_cast<double>(low), 0.0);
      visit(low, scale * (1 - fraction));
      visit(std::min(low + 1, pixels_ - 1), scale * fraction);
    }
  }

 private:
  static int64_t inside(double position, int64_t last) {
    return static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(last)));
  }

  bool whole_;
  float first_;
  float bin_;
  int64_t pixels_;
  int64_t samples_ = 0;
};

}  // namespace

void RegionPool::describe(Attributes& attributes) const {
  attributes.choice("method", method, {"mean_of_samples", "max_of_terms", "max_of_pixels"});
  attributes("rows", rows)("columns", columns)("samples", samples, 0);
}

Type RegionPool::infer(Types in) const {
  const Shape& images = in[0].shape;
  require(is_float(in[0].dtype()) && images.size() == 4 && images[1] > 0 && images[2] > 0,
          "{} holds no images of floats", in[0]);
  require(is_float(in[1].dtype()) && is_integer(in[2].dtype()) && in[2].rank() == 1 &&
              in[1].shape == Shape{in[2].shape[0], 4},
          "{} and {} are not boxes and their images", in[1], in[2]);
  require(rows > 0 && columns > 0 && samples >= 0, "it cannot take {} samples of {} by {} bins",
          samples, rows, columns);
  return in[0].with_shape({in[1].shape[0], rows, columns, images[3]});
}

void RegionPool::reference(Inputs in, Outputs out) const {
  const int64_t height = in[0].shape()[1];
  const int64_t width = in[0].shape()[2];
  const int64_t channels = in[0].shape()[3];
  const bool averages = method == Method::kMeanOfSamples;
  const Scratch<double> pixel(channels);
  const Scratch<double> pooled(channels);

  for (int64_t box = 0; box < in[1].shape()[0]; ++box) {
    const auto corner = [&](int i) { return float(load_one<double>(in[1], 4 * box + i)); };
    const Side across(*this, corner(0), corner(2), columns, width);
    const Side down(*this, corner(1), corner(3), rows, height);
    const int64_t image = checked_index(load_one<int64_t>(in[2], box), in[0].shape()[0]);
    const double share =
        averages ? 1 / std::max(double(down.samples() * across.samples()), 1.0) : 1;

    for (int64_t bin = 0; bin < rows * columns; ++bin) {
      std::fill(pooled.begin(), pooled.end(), 0);
      bool is_first = true;
      down.for_each_term(bin / columns, [&](int64_t y, double y_weight) {
        across.for_each_term(bin % columns, [&](int64_t x, double x_weight) {
          load(in[0], {((image * height + y) * width + x) * channels}, pixel);
          for (int64_t c = 0; c < channels; ++c) {
            const double term = pixel[c] * (y_weight * x_weight * share);
            pooled[c] = averages || is_first ? pooled[c] + term : std::max(pooled[c], term);
          }
          is_first = false;
        });
      });
      store(pooled, out[0], {(box * rows * columns + bin) * channels});
    }
  }
}

}  // namespace twite::ops
