// A picture's result, a row at a time: down the columns while the bytes are interleaved, then
// along each channel's row, then through the colours. Only rows lie between the stages.
#include "backends/cpu/kernels/picture.h"

#include "backends/cpu/epilogue.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/parallel.h"
#include "base/sizes.h"
#include "ops/picture_plan.h"
#include "ops/strided.h"

namespace twite::cpu {
namespace {

// Rows are read in place at any pitch, but their own bytes must lie side by side.
StridedTensor memory_of(Value plane) {
  const auto [memory, at] = where_is(plane);
  const Dims shape = plane_axes(plane.shape()), strides = plane_axes(at.strides, 0);
  if ((shape[2] == 1 || strides[2] == shape[3]) && (shape[3] == 1 || strides[3] == 1)) {
    return {memory, {at.offset, strides}};
  }
  return {plane, {0, strides_of(shape)}};
}

struct Plane {
  Plane(const ops::StridedSource& memory, const Shape& shape, const PictureTaps& down,
        const PictureTaps& across, const ops::Picture::Place& place)
      : offset(memory.offset),
        image_step(memory.strides[0]),
        pitch(memory.strides[1]),
        width(shape[2]),
        channels(static_cast<int>(shape[3])),
        taps(down.count()),
        chunks(ceil_div(across.count(), kTapChunk)),
        tops(place.height),
        lefts(round_up(place.width, kTapGroup)),
        down_weights(tops.size() * taps),
        across_weights(lefts.size() * chunks * kTapChunk) {
    for (int64_t y = 0; y < place.height; ++y) {
      tops[y] = down(y, std::span(down_weights).subspan(y * taps));
    }
    std::vector<int16_t> weights(chunks * kTapChunk);
    for (int64_t x = 0; x < place.width; ++x) {
      lefts[x] = across(x, weights);
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        const int64_t slot = (x / kTapGroup * chunks + chunk) * kTapGroup + x % 4 * 4 + x / 4 % 4;
        std::copy_n(&weights[chunk * kTapChunk], kTapChunk, &across_weights[slot * kTapChunk]);
      }
    }
  }

  int64_t offset, image_step, pitch, width;
  int channels;
  int64_t taps, chunks;
  std::vector<int32_t> tops, lefts;
  std::vector<int16_t> down_weights, across_weights;
};

class Painter {
 public:
  Painter(const Node& node, Isa isa)
      : kernels_(&kernels<PictureKernels>(isa)),
        plan_(*node.as<ops::Picture>(), node.operand(0).shape()),
        frame_(node.as<ops::Picture>()->frame),
        size_(size_of(node.result().dtype())),
        shader_(size_ == 4   ? kernels_->shade_f32
                : size_ == 2 ? kernels_->shade_f16
                             : kernels_->shade_bytes),
        source_stride_(round_up(plan_.width, kPictureSlack) + kPictureSlack),
        result_stride_(round_up(frame_.width, kPictureSlack) + kPictureSlack),
        work_(static_cast<int64_t>(2 * node.result().type().bytes())) {
    if (size_ == 1) range_ = byte_range(node.result().element());
    for (const Value plane : node.operands()) {
      const bool is_chroma = !planes_.empty();
      planes_.emplace_back(memory_of(plane).at, plane_axes(plane.shape()),
                           PictureTaps(frame_, plan_.height, plan_.place.height, is_chroma),
                           PictureTaps(frame_, plan_.width, plan_.place.width, is_chroma),
                           plan_.place);
      work_ += 4 * plane.type().elements();
    }
  }

  // Four channels each of blended and of split columns, then of sums and of results.
  int64_t thread_scratch() const {
    return 8 * (source_stride_ * sizeof(int16_t) + result_stride_ * sizeof(int32_t));
  }

  void operator()(const KernelArgs& args) const {
    parallel_ranges(args.pool, plan_.images * frame_.height, 1, work_,
                    [&](int64_t first, int64_t last, int thread) {
                      for (int64_t row = first; row < last; ++row) {
                        paint(args, row / frame_.height, row % frame_.height,
                              args.scratch + thread * thread_scratch());
                      }
                    });
  }

 private:
  void resample(const KernelArgs& args, int64_t image, int64_t y, int16_t* blended,
                int32_t* sums) const {
    for (int index = 0, k = 0; const Plane& plane : planes_) {
      kernels_->blend_down(args.input<uint8_t>(index++) + plane.offset + image * plane.image_step +
                               plane.tops[y] * plane.pitch,
                           plane.pitch, &plane.down_weights[y * plane.taps], plane.taps, blended,
                           plane.width * plane.channels);
      int16_t* const rows = plane.channels > 1 ? blended + 4 * source_stride_ : blended;
      if (rows != blended)
        kernels_->split(blended, plane.channels, rows, source_stride_, plane.width);
      const RowTaps taps{plane.lefts.data(), plane.across_weights.data(), plan_.place.width,
                         plane.chunks};
      for (int c = 0; c < plane.channels && k < plan_.sums; ++c, ++k) {
        kernels_->blend_across(rows + c * source_stride_, taps, sums + k * result_stride_);
      }
    }
  }

  void paint(const KernelArgs& args, int64_t image, int64_t y, std::byte* scratch) const {
    auto* const sums = reinterpret_cast<int32_t*>(scratch + 8 * source_stride_ * sizeof(int16_t));
    auto* const results = reinterpret_cast<std::byte*>(sums + 4 * result_stride_);
    const auto [top, left, height, width] = plan_.place;
    const bool is_inside = y >= top && y < top + height;
    if (is_inside) resample(args, image, y - top, reinterpret_cast<int16_t*>(scratch), sums);

    std::byte* const row =
        args.output<std::byte>() +
        (image * frame_.height * plan_.channels + y * plan_.pixel_step) * frame_.width * size_;
    const bool joins = plan_.pixel_step > 1;
    const int64_t end = left + (is_inside ? width : 0);
    for (int c = 0; c < plan_.channels; ++c) {
      std::byte* const to =
          joins ? results + c * result_stride_ * size_ : row + c * plan_.channel_step * size_;
      const auto shade = [&](const Shade& how, int rows, int64_t first, int64_t last) {
        if (first < last)
          shader_({how, sums, rows, result_stride_, to + first * size_, last - first, range_});
      };
      shade(plan_.margins[c], 0, 0, left);
      shade(plan_.shades[c], plan_.sums, left, end);
      shade(plan_.margins[c], 0, end, frame_.width);
    }
    if (joins) kernels_->join(results, result_stride_, plan_.channels, size_, row, frame_.width);
  }

  const PictureKernels* kernels_;
  PicturePlan plan_;
  ops::Picture::Frame frame_;
  size_t size_;
  PictureKernels::Shader shader_;
  int64_t source_stride_, result_stride_, work_;
  ByteRange range_{};
  std::vector<Plane> planes_;
};

bool accepts(const Node& node) { return node.as<ops::Picture>() != nullptr; }

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  Painter painter(node, isa);
  Step step{"picture rows", {&node}, {}, node.results()};
  for (const Value plane : node.operands()) step.inputs.push_back(memory_of(plane).memory);
  step.scratch_bytes = checked_size(painter.thread_scratch(), lowering.threads);
  step.run = std::move(painter);
  return step;
}

}  // namespace

const Operator kPicture{accepts, configure};

}  // namespace twite::cpu
