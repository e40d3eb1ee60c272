#include "backends/cpu/convolution.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/kernels/int16.h"
#include "backends/cpu/operators.h"
#include "base/buffer.h"
#include "base/sizes.h"

namespace twite::cpu {
namespace {

constexpr int64_t kMinTaskWork = 100'000;  // Multiply-adds that repay a hand-off between threads.

// Even the big cores of an Arm chip may differ, so a quick one needs a task to take from a slow
// one.
#ifdef __aarch64__
constexpr int64_t kMinTasksPerThread = 3;
#else
constexpr int64_t kMinTasksPerThread = 1;
#endif

// The inputs along an axis that `outputs` consecutive outputs read.
int64_t span(const WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + axis.extent();
}

// With one tap and nothing skipped, all the pixels that share weights are one long row.
ConvolutionShape flattened(ConvolutionShape shape) {
  int64_t pixels = 1;
  const auto follows = [&](int axis) {
    return shape.input_strides[axis] == pixels * shape.input_strides[3];
  };
  for (int i = 2; i >= 0; --i) {
    const WindowAxis& axis = shape.axes[i];
    const bool plain =
        axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
    if (!plain || shape.output_strides[i + 1] != pixels || !follows(i + 1)) return shape;
    pixels *= axis.output;
  }
  if (shape.sources.empty() && follows(0)) pixels *= std::exchange(shape.images, 1);
  shape.axes = {WindowAxis{}, WindowAxis{}, WindowAxis{pixels, pixels}};
  return shape;
}

// Finding the excess costs a pass over the input, which few channels or short sums do not repay.
const NarrowGemmKernels* narrow_kernels(const ConvolutionShape& shape, const Element& input,
                                        Isa isa) {
  const auto& narrow = kernels<NarrowGemmKernels>(isa);
  const bool pays = is_byte(input.dtype()) &&
                    kernels<IntegerGemmKernels>(isa).word == Word::kPair && shape.inputs % 4 == 0 &&
                    shape.outputs >= 48 && shape.taps() * shape.inputs >= 32;
  return pays && narrow.narrow ? &narrow : nullptr;
}

// Rounding costs a pass over the input too. And a word that ended beyond a pixel would multiply
// whatever lies there, perhaps NaN, by zero.
bool rounding_pays(const ConvolutionShape& shape) {
  return shape.inputs % 2 == 0 && shape.taps() * shape.inputs >= 16 &&
         shape.taps() * shape.outputs >= 16;
}

const GemmKernels& kernels_for(const ConvolutionShape& shape, const Elements& elements, Isa isa) {
  const DType input = elements.input.dtype();
  const GemmKernels* const rounding = rounding_kernels(elements.float_factors);
  if (rounding && rounding_pays(shape)) return *rounding;
  if (input == DType::kI16) return kernels<Int16GemmKernels>(isa);
  if (!is_byte(input)) return kernels<FloatGemmKernels>(isa);
  const auto& bytes = kernels<IntegerGemmKernels>(isa);
  const bool is_unsigned = input == DType::kU8 && elements.weights.dtype() == DType::kU8;
  return is_unsigned && bytes.for_unsigned ? *bytes.for_unsigned : bytes;
}

}  // namespace

Convolution::Convolution(ConvolutionShape shape, const Elements& elements, const Clamp& clamp,
                         Isa isa, int threads)
    : shape_(flattened(std::move(shape))),
      narrow_(narrow_kernels(shape_, elements.input, isa)),
      kernels_(narrow_ ? narrow_ : &kernels_for(shape_, elements, isa)),
      byte_input_(byte_input(elements.input)),
      input_size_(size_of(elements.input.dtype())),
      output_size_(size_of(elements.output.dtype())),
      in_place_(can_read_in_place()),
      packing_(*kernels_, elements, byte_input_.zero_point - byte_input_.base, shape_.outputs,
               shape_.taps() / (merges_taps() ? shape_.axes[2].size : 1),
               shape_.inputs * (merges_taps() ? shape_.axes[2].size : 1),
               shape_.axes[1].output * shape_.axes[2].output == 1, narrow_),
      threads_(threads) {
  const DType output = elements.output.dtype();
  prototype_.kind = is_byte(output)         ? GemmOutput::kBytes
                    : output == DType::kI32 ? GemmOutput::kInt32
                                            : GemmOutput::kFloat;
  prototype_.float_range = float_range(clamp);
  if (output_size_ < 4) prototype_.byte_range = byte_range(elements.output, clamp);
  prototype_.run_words = packing_.run_words();
  choose_blocks();
  lay_out_block(isa);
}

size_t Convolution::scratch_bytes() const { return checked_size(scratch_.end, threads_); }

std::string Convolution::name() const {
  const GemmTile& tile = *packing_.panels().front().tile;
  return formatted("gemm_{}_{}x{}", kernels_->name, tile.rows, tile.vectors * kernels_->lanes);
}

Convolution::ByteInput Convolution::byte_input(const Element& input) const {
  if (!is_byte(input.dtype())) return {};
  ByteInput bytes{.zero_point = input.zero_point()};
  const bool is_signed = input.dtype() == DType::kI8;
  if (is_signed != (kernels_->word == Word::kQuad && kernels_->signed_inputs)) {
    bytes.flip = 0x80;
    bytes.zero_point += is_signed ? 128 : -128;
  }
  if (narrow_) bytes.base = Narrower::base_for(bytes.zero_point);
  return bytes;
}

// Whether a row of the window is one stretch of memory, which fills words even from 3 channels.
bool Convolution::merges_taps() const {
  return shape_.axes[2].dilation == 1 && (pixels_adjoin() || !in_place_);
}

bool Convolution::can_read_in_place() const {
  const auto inside = [](const WindowAxis& axis) {
    return axis.before <= 0 && axis.position(axis.output - 1, axis.size - 1) < axis.input;
  };
  // Narrowing copies all that lies between a block's first input and its last.
  const bool adjoins = shape_.taps() * shape_.axes[1].stride * shape_.axes[2].stride == 1 &&
                       pixels_adjoin() &&
                       (shape_.axes[1].input == 1 ||
                        shape_.input_strides[2] == shape_.axes[2].input * shape_.inputs) &&
                       shape_.axes[2].input == shape_.axes[2].output;
  return (!narrow_ || adjoins) && element_size(kernels_->word) == input_size_ &&
         byte_input_.flip == 0 && shape_.inputs * input_size_ % 4 == 0 &&
         std::all_of(shape_.axes.begin(), shape_.axes.end(), inside);
}

// Every panel passes over a block's input, and every block over all the panels. Small weights
// leave room for a block in the first-level cache; large ones want more pixels for each pass.
void Convolution::choose_blocks() {
  const auto& [depth, height, width] = shape_.axes;
  const int64_t input_bytes =
      shape_.inputs * element_size(kernels_->word) * height.stride * width.stride;
  const int64_t weight_bytes = packing_.bytes();
  int64_t pixels =
      weight_bytes <= 32 << 10
          ? std::clamp<int64_t>((20 << 10) / (input_bytes + shape_.outputs * output_size_), 48, 512)
          : std::clamp<int64_t>((128 << 10) / input_bytes, 64, 256);

  const int64_t planes = shape_.images * shape_.groups * depth.output;
  const int64_t plane = height.output * width.output;
  const double work = 1.0 * planes * plane * shape_.taps() * shape_.inputs * shape_.outputs;
  // Reading the weights of a lone pixel costs several times what multiplying by them does.
  // A dot product does four multiply-adds in the time of one.
  const double cost =
      (plane == 1 ? 4.0 : 1.0) / (kernels_->word == Word::kQuad && !narrow_ ? 4 : 1);
  const auto threads =
      static_cast<int64_t>(std::clamp<double>(work * cost / kMinTaskWork, 1, threads_));
  if (threads == 1) threads_ = 1;
  int64_t blocks = ceil_div(plane, pixels);
  if (planes * blocks < 4 * threads) {
    // Too few to even out: split whichever of the two operands is larger.
    const int64_t tasks = threads == 1 ? 1 : threads * kMinTasksPerThread;
    if (weight_bytes > plane * input_bytes) {
      slices_ = std::min<int64_t>(tasks, std::ssize(packing_.panels()));
    } else {
      blocks = ceil_div(round_up(std::max(planes * blocks, tasks), threads), planes);
    }
  }
  pixels = ceil_div(plane, blocks);
  const bool rows_adjoin = shape_.output_strides[2] == width.output * shape_.output_strides[3];
  if ((height.output > 1 ? 2 * pixels : pixels + 1) > width.output) {
    block_columns_ = width.output;
    if (rows_adjoin) block_rows_ = ceil_div(height.output, blocks);
  } else {
    const int64_t columns = ceil_div(width.output, ceil_div(width.output, pixels));
    block_columns_ =
        std::min(width.output, round_up(columns, packing_.panels().front().tile->rows));
  }
}

void Convolution::lay_out_block(Isa isa) {
  const auto& [depth, height, width] = shape_.axes;
  if (in_place_) {
    for (int i = 0; i < 3; ++i) pitch_[i] = shape_.input_strides[i + 1] * input_size_;
  } else {
    pitch_[2] = shape_.inputs * element_size(kernels_->word);
    pitch_[1] = checked_mul(pitch_[2], span(width, block_columns_));
    pitch_[0] = checked_mul(pitch_[1], span(height, block_rows_));
  }
  for (int64_t y = 0; y < block_rows_; ++y) {
    for (int64_t x = 0; x < block_columns_; ++x) {
      pixel_offsets_.push_back(y * height.stride * pitch_[1] + x * width.stride * pitch_[2]);
    }
  }
  for (int64_t z = 0; z < depth.size; ++z) {
    for (int64_t y = 0; y < height.size; ++y) {
      for (int64_t x = 0; x < (merges_taps() ? 1 : width.size); ++x) {
        run_offsets_.push_back(z * (in_place_ ? depth.dilation : 1) * pitch_[0] +
                               y * height.dilation * pitch_[1] + x * width.dilation * pitch_[2]);
      }
    }
  }
  const auto reserve = [this](bool needed, uint64_t bytes) {
    const uint64_t room = needed ? round_up(checked_size(bytes), kAlignment) : 0;
    return std::exchange(scratch_.end, checked_size(scratch_.end + room));
  };
  // Kernels read past the staged input, by up to a vector, where their weights are zero.
  const uint64_t staged = checked_mul(depth.size, pitch_[0]) + kAlignment;
  const size_t pixels = pixel_offsets_.size(), vector = kernels_->lanes * 4;
  if (narrow_) {
    narrower_.emplace(*narrow_, packing_, byte_input_.zero_point, pixels,
                      input_bytes(block_rows_, block_columns_));
  }
  reserve(narrow_ || !in_place_, narrow_ ? narrower_->scratch_bytes() : staged);
  scratch_.input_sums = reserve(packing_.ones(), pixels * vector);
  if (shape_.is_rectified && kernels_->word == Word::kFloat)
    sparse_ = {packing_, std::ssize(run_offsets_), std::ssize(pixel_offsets_), isa};
  scratch_.nonzeros = reserve(true, sparse_.scratch_bytes());
  scratch_.spill = reserve(!has_float_sums(kernels_->word) && shape_.outputs % kernels_->lanes != 0,
                           pixels * vector * packing_.panels().back().tile->vectors);
}

// From the first byte that the kernels read for a block to the last.
int64_t Convolution::input_bytes(int64_t rows, int64_t columns) const {
  const auto& [depth, height, width] = shape_.axes;
  return (depth.size - 1) * pitch_[0] + (span(height, rows) - 1) * pitch_[1] +
         span(width, columns) * pitch_[2];
}

// Stages `columns` pixels from column `first` of an input row, or of padding if `row` is null.
void Convolution::stage_row(const std::byte* row, int64_t first, int64_t columns,
                            std::byte* to) const {
  const int64_t begin = row ? std::clamp<int64_t>(-first, 0, columns) : columns;
  const int64_t end = std::clamp(shape_.axes[2].input - first, begin, columns);
  const int padding = kernels_->word == Word::kQuad ? byte_input_.zero_point : 0;
  if (begin > 0) std::memset(to, padding, begin * pitch_[2]);
  if (end < columns) std::memset(to + end * pitch_[2], padding, (columns - end) * pitch_[2]);
  if (begin == end) return;
  const int64_t bytes = shape_.inputs * input_size_, stride = shape_.input_strides[3] * input_size_;
  RowCopy copy{to + begin * pitch_[2],
               pitch_[2],
               row + (first + begin) * stride,
               stride,
               end - begin,
               bytes};
  if (pixels_adjoin()) copy.count *= std::exchange(copy.rows, 1);
  if (kernels_->round) return kernels_->round(copy);
  if (element_size(kernels_->word) == input_size_) return kernels_->copy(copy, byte_input_.flip);
  kernels_->widen(copy, byte_input_.flip, static_cast<int16_t>(byte_input_.zero_point));
}

// Where the kernels find the first tap of the block's first pixel.
const std::byte* Convolution::source_of(const Block& block, const std::byte* input,
                                        std::byte* staged) const {
  const auto& [depth, height, width] = shape_.axes;
  const int64_t image = shape_.sources.empty() ? block.image : shape_.sources[block.image].input;
  const auto& strides = shape_.input_strides;
  input += (shape_.input_offset + image * strides[0] + block.group * shape_.inputs) * input_size_;
  const auto row = [&, planes = depth.input, rows = height.input](int64_t z, int64_t y) {
    if (z < 0 || z >= planes || y < 0 || y >= rows) return static_cast<const std::byte*>(nullptr);
    return input + (z * strides[1] + y * strides[2]) * input_size_;
  };
  const int64_t top = height.position(block.y, 0), left = width.position(block.x, 0);
  if (in_place_) return row(depth.position(block.z, 0), top) + left * pitch_[2];
  for (int64_t z = 0; z < depth.size; ++z) {
    for (int64_t y = 0; y < span(height, block.rows); ++y) {
      stage_row(row(depth.position(block.z, z), top + y), left, span(width, block.columns),
                staged + z * pitch_[0] + y * pitch_[1]);
    }
  }
  return staged;
}

Convolution::Block Convolution::block_of(int64_t task) const {
  const auto& [depth, height, width] = shape_.axes;
  const auto next = [&task](int64_t count) { return std::exchange(task, task / count) % count; };
  Block block{};
  block.x = next(ceil_div(width.output, block_columns_)) * block_columns_;
  block.y = next(ceil_div(height.output, block_rows_)) * block_rows_;
  block.z = next(depth.output);
  block.group = next(shape_.groups);
  block.image = next(shape_.images);
  block.rows = std::min(block_rows_, height.output - block.y);
  block.columns = std::min(block_columns_, width.output - block.x);
  block.slice = task;
  block.slices = slices_;
  return block;
}

void Convolution::run_block(const Block& block, const KernelArgs& args, const std::byte* packed,
                            const Epilogue* epilogue, std::byte* scratch) const {
  const int64_t set = shape_.sources.empty() ? 0 : shape_.sources[block.image].weights;
  packed += (set * shape_.groups + block.group) * packing_.bytes();
  GemmTask gemm = prototype_;
  gemm.input = source_of(block, args.input<std::byte>(0), scratch);
  gemm.pixel_offsets = pixel_offsets_.data();
  gemm.pixels = block.rows * block.columns;
  gemm.run_offsets = run_offsets_.data();
  gemm.runs = std::ssize(run_offsets_);
  Narrowing narrowing;
  if (narrower_)
    narrower_->narrow(gemm, input_bytes(block.rows, block.columns), packed, scratch, narrowing);
  const auto multiply = [&](const Packing::Panel& panel, std::byte* output, int64_t stride) {
    gemm.panel = packed + panel.offset;
    gemm.output = output;
    gemm.output_stride = stride;
    panel.tile->run(gemm);
  };
  if (const Packing::Panel* ones = packing_.ones()) {
    gemm.kind = GemmOutput::kInt32;
    multiply(*ones, scratch + scratch_.input_sums, kernels_->lanes * 4);
    gemm.kind = prototype_.kind;
    gemm.input_sums = scratch + scratch_.input_sums;
  }

  const auto& strides = shape_.output_strides;
  const int64_t pixel = shape_.output_origin + block.image * strides[0] + block.z * strides[1] +
                        block.y * strides[2] + block.x * strides[3];
  const int64_t channels = shape_.groups * shape_.outputs, channel = block.group * shape_.outputs;
  const int64_t stride = strides[3] * shape_.output_pitch * output_size_;
  const int64_t start = shape_.output_offset + pixel * shape_.output_pitch + channel;
  const auto& panels = packing_.panels();
  const int64_t first = block.slice * std::ssize(panels) / block.slices,
                last = (block.slice + 1) * std::ssize(panels) / block.slices;
  const auto aim = [&](const Packing::Panel& panel) {
    gemm.panel = packed + panel.offset;
    gemm.output = args.output<std::byte>() + (start + panel.first) * output_size_;
    gemm.output_stride = stride;
    gemm.channels = panel.channels;
    if (epilogue) gemm.tail = epilogue->tail(args, pixel, channel + panel.first);
  };
  const auto own = std::span(panels).subspan(first, last - first);
  for (const Packing::Panel& panel :
       own.subspan(sparse_.run(gemm, own, scratch + scratch_.nonzeros, aim))) {
    aim(panel);
    std::byte* const output = gemm.output;
    const int64_t bytes = panel.channels * output_size_;
    const int64_t written = panel.tile->vectors * kernels_->lanes * output_size_;
    if (bytes == written || has_float_sums(kernels_->word)) {
      multiply(panel, output, stride);
    } else {
      multiply(panel, scratch + scratch_.spill, written);
      kernels_->copy({output, stride, scratch + scratch_.spill, written, gemm.pixels, bytes}, 0);
    }
  }
  if (!epilogue) return;
  const int64_t begin = panels[first].first,
                end = panels[last - 1].first + panels[last - 1].channels;
  epilogue->apply(args,
                  {args.outputs[0], channels, pixel, gemm.pixels, channel + begin, end - begin});
}

void Convolution::run(const KernelArgs& args, const std::byte* packed,
                      const Epilogue* epilogue) const {
  const auto& [depth, height, width] = shape_.axes;
  const int64_t tasks = slices_ * shape_.images * shape_.groups * depth.output *
                        ceil_div(height.output, block_rows_) *
                        ceil_div(width.output, block_columns_);
  const auto body = [&](int64_t task, int thread) {
    run_block(block_of(task), args, packed, epilogue, args.scratch + thread * scratch_.end);
  };
  if (threads_ > 1) return args.pool.parallel_for(tasks, body);
  for (int64_t task = 0; task < tasks; ++task) body(task, 0);
}

void Convolution::run_pixels(const KernelArgs& args, const std::byte* packed,
                             const Epilogue* epilogue, int64_t first, int64_t last) const {
  const int64_t width = shape_.axes[2].output;
  const int64_t top = first / width, bottom = ceil_div(last, width);
  const int64_t left = first - top * width, right = last - (bottom - 1) * width;
  const int64_t parts = ceil_div(right - left, block_columns_);
  const int64_t columns = std::min(
      block_columns_, round_up(ceil_div(right - left, parts), packing_.panels()[0].tile->rows));
  for (int64_t group = 0; group < shape_.groups; ++group) {
    for (int64_t y = top; y < bottom; y += block_rows_) {
      for (int64_t x = left; x < right; x += columns) {
        run_block(
            {0, group, 0, y, x, std::min(block_rows_, bottom - y), std::min(columns, right - x)},
            args, packed, epilogue, args.scratch);
      }
    }
  }
}

}  // namespace twite::cpu
