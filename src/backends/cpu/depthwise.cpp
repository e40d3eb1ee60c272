// Depthwise convolution as a step.
#include "backends/cpu/kernels/depthwise.h"

#include <cstring>

#include "backends/cpu/bias.h"
#include "backends/cpu/elementwise.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels/int16.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/packing.h"
#include "backends/cpu/parallel.h"
#include "base/sizes.h"
#include "ops/integer_forms.h"
#include "ops/quantized.h"
#include "twite/ops/conv.h"

namespace twite::cpu {
namespace {

Geometry geometry_of(const Node& node) {
  return node.as<ops::Conv>()->geometry(node.operand(0).shape(), node.operand(1).shape());
}

// A row of the input's padding, which is empty if no window reaches above or below the input.
Type padding_row_of(const Node& node) {
  const Geometry geometry = geometry_of(node);
  const WindowAxis& y = geometry.height();
  const bool is_read = y.before > 0 || y.position(y.output - 1, y.size - 1) >= y.input;
  return {node.operand(0).element(), {is_read ? geometry.width().input : 0, node.result().dim(-1)}};
}

// Consecutive channels that one kernel computes. The last run may overlap the one before.
struct Run {
  DepthwiseKernel kernels[2];  // For one row of output, and for two if there is such a kernel.
  int64_t first, channels;
  int64_t group;  // The channels that it takes at a time.
  Taps taps;
  size_t offset;  // Of its packed weights.
};

int64_t tap_bytes(Taps taps) { return taps == Taps::kFloat ? 4 : taps == Taps::kQuad ? 1 : 2; }
int64_t word_bytes(Taps taps) { return taps == Taps::kWidened ? 2 : 4; }

// What is left of a weight once an int8 has taken all that it can.
int32_t excess(int32_t weight) { return weight - std::clamp(weight, -128, 127); }

// Which kernels serve a node, and how they want its weights.
class Layout {
 public:
  Layout(const Node& node, Isa isa)
      : geometry_(geometry_of(node)), is_float_(node.operand(0).dtype() == DType::kF32) {
    const int64_t channels = node.result().dim(-1);
    const DType dtype = node.operand(0).dtype();
    const DepthwiseKernels* table = &table_for(dtype, isa);
    // Every processor with AVX-512 has AVX2, whose vectors suit fewer channels.
    if (channels < table->lanes && isa >= Isa::kAvx512) {
      const bool has_dots = isa >= Isa::kAvx512Vnni && supports(Isa::kAvxVnni);
      table = &table_for(dtype, has_dots ? Isa::kAvxVnni : Isa::kAvx2);
    }
    flips_ = is_byte(dtype) &&
             (dtype == DType::kI8) != kernels<IntegerDepthwiseKernels>(isa).signed_inputs;
    input_zero_ = node.operand(0).element().zero_point();
    if (flips_) input_zero_ += dtype == DType::kI8 ? 128 : -128;
    lanes_ = table->lanes;
    usual_ = table->taps;
    slides_ = channels >= lanes_ && find(*table, usual_, lanes_, 1);
    if (!slides_) {
      add_run({{table->general}, 0, channels, lanes_, usual_});
      return;
    }
    const Taps best = find(*table, Taps::kQuad, lanes_, 1) ? Taps::kQuad : usual_;
    int64_t group = lanes_;
    while (2 * group <= channels && find(*table, best, 2 * group, 1)) group *= 2;
    const int64_t rest = channels % group;
    for (int64_t first = 0; first < channels - rest; first += group)
      add_group(*table, node.operand(1), best, first, group);
    while (group > lanes_ && group / 2 >= rest) group /= 2;
    if (rest) add_group(*table, node.operand(1), best, channels - group, group);
  }

  const std::vector<Run>& runs() const { return runs_; }
  // Whether input bytes must change sign first, and their zero point after that.
  bool flips() const { return flips_; }
  int32_t input_zero() const { return input_zero_; }
  bool pairs_rows() const { return runs_.front().kernels[1] != nullptr; }  // It is the widest.

  std::string name() const {
    const size_t quads = std::count_if(runs_.begin(), runs_.end(),
                                       [](const Run& run) { return run.taps == Taps::kQuad; });
    std::string numbers = is_float_ ? "f32" : usual_ == Taps::kPair ? "pairs" : "widened";
    if (quads > 0) numbers = quads == runs_.size() ? "quads" : "quads and " + numbers;
    if (!slides_) return formatted("depthwise {} any window", numbers);
    return formatted("depthwise {} {}x{} stride {}", numbers, geometry_.height().size,
                     geometry_.width().size, geometry_.width().stride);
  }

  WeightCache::Data pack(const Node& node, WeightCache& cache) const {
    const Elements elements{node.operand(0).element(), node.operand(1).element(),
                            node.result().element()};
    const Constant& weights = *node.operand(1).constant();
    const Constant* bias = node.operand(2) ? node.operand(2).constant().get() : nullptr;
    const Digest key = weights.digest()
                           .with(bias ? bias->digest() : Digest{})
                           .with(name())
                           .with(lanes_)
                           .with(runs_.front().group)
                           .with(input_zero_)
                           .with(to_string(elements.input))
                           .with(to_string(elements.output));
    return cache.get(key, bytes_, [&](std::byte* packed) {
      const Tensor taps = weights.load(), biases = load_bias(bias);
      std::memset(packed, 0, bytes_);
      for (const Run& run : runs_) {
        for (int64_t i = 0; i < run.channels; ++i) {
          pack_channel(elements, run, taps.data, biases.data, i, packed + run.offset);
        }
      }
    });
  }

 private:
  static const DepthwiseKernels& table_for(DType dtype, Isa isa) {
    if (dtype == DType::kF32) return kernels<FloatDepthwiseKernels>(isa);
    if (dtype == DType::kI16) return kernels<Int16DepthwiseKernels>(isa);
    return kernels<IntegerDepthwiseKernels>(isa);
  }

  // Weights with a zero point may need nine bits, but few do. A quad has a spare byte, with which
  // the window's middle row, where the large ones usually are, is multiplied twice.
  bool fits_quads(Value weights, int64_t first, int64_t count) const {
    const Element& element = weights.element();
    const int64_t taps = geometry_.taps(), size = geometry_.width().size;
    Tensor values;
    for (int64_t channel = first; channel < first + count; ++channel) {
      if (element.zero_point(channel) == (element.dtype() == DType::kU8 ? 128 : 0)) continue;
      if (!values.data) values = weights.constant()->load();
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int32_t rest = excess(centred(element, values.data, channel, tap));
        if (tap / size == size / 2 ? excess(rest) : rest) return false;
      }
    }
    return true;
  }

  int32_t centred(const Element& element, const void* weights, int64_t channel, int64_t tap) const {
    const uint8_t bits = static_cast<const uint8_t*>(weights)[channel * geometry_.taps() + tap];
    return (element.dtype() == DType::kI8 ? static_cast<int8_t>(bits) : bits) -
           element.zero_point(channel);
  }

  DepthwiseKernel find(const DepthwiseKernels& table, Taps taps, int64_t group, int rows) const {
    const WindowAxis &y = geometry_.height(), &x = geometry_.width();
    for (const SlidingKernel& kernel : std::span(table.sliding, table.sliding_count)) {
      if (kernel.taps == taps && kernel.size == y.size && kernel.size == x.size &&
          kernel.stride == x.stride && kernel.group == group && kernel.rows == rows &&
          (rows == 1 || kernel.stride == y.stride)) {
        return kernel.run;
      }
    }
    return nullptr;
  }

  void add_group(const DepthwiseKernels& table, Value weights, Taps best, int64_t first,
                 int64_t group) {
    const Taps taps = best == Taps::kQuad && fits_quads(weights, first, group) ? best : usual_;
    if (const DepthwiseKernel kernel = find(table, taps, group, 1))
      return add_run({{kernel, find(table, taps, group, 2)}, first, group, group, taps});
    for (const int64_t half : {first, first + group / 2})
      add_group(table, weights, best, half, group / 2);
  }

  void add_run(Run run) {
    run.offset = bytes_;
    bytes_ = checked_size(bytes_ +
                          checked_size(round_up(run.channels, lanes_), channel_bytes(run.taps)));
    const bool continues = !runs_.empty() && runs_.back().kernels[0] == run.kernels[0] &&
                           runs_.back().first + runs_.back().channels == run.first;
    if (!continues) return runs_.push_back(run);
    runs_.back().channels += run.channels;
  }

  int64_t rows_per_word(Taps taps) const {
    return slides_ ? word_bytes(taps) / tap_bytes(taps) : 1;
  }
  int64_t column_words(Taps taps) const {
    return ceil_div(geometry_.height().size, rows_per_word(taps));
  }
  int64_t header_bytes() const { return is_float_ ? 4 : 8; }
  int64_t channel_bytes(Taps taps) const {
    return header_bytes() + geometry_.width().size * column_words(taps) * word_bytes(taps);
  }

  // Zips deal each 16 channels out to four vectors, four at a time.
  int64_t lane_of(int64_t channel, int64_t group) const {
    return !is_float_ && group == 4 * lanes_
               ? channel / 4 % 4 * lanes_ + channel / 16 * 4 + channel % 4
               : channel;
  }

  void pack_channel(const Elements& elements, const Run& run, const void* weights,
                    const void* biases, int64_t index, std::byte* packed) const {
    const Taps taps = run.taps;
    const int64_t channel = run.first + index, lane = lane_of(index % run.group, run.group);
    std::byte* const group = packed + index / run.group * run.group * channel_bytes(taps);
    std::byte* const to = group + run.group * header_bytes() + lane * word_bytes(taps);
    uint32_t bias = 0;
    if (biases) std::memcpy(&bias, static_cast<const std::byte*>(biases) + 4 * channel, 4);
    const int64_t per_word = rows_per_word(taps), words = column_words(taps);
    const int64_t row_bytes = run.group * word_bytes(taps);
    const int64_t height = geometry_.height().size, width = geometry_.width().size;
    const auto row_of = [&](int64_t y) {
      return to + y / per_word * row_bytes + y % per_word * tap_bytes(taps);
    };
    for (int64_t y = 0, tap = 0; y < height; ++y) {
      std::byte* const row = row_of(y);
      for (int64_t x = 0; x < width; ++x, ++tap) {
        const int64_t column = x * words * row_bytes;
        if (is_float_) {
          std::memcpy(row + column,
                      static_cast<const float*>(weights) + channel * height * width + tap, 4);
          continue;
        }
        const int32_t weight = centred(elements.weights, weights, channel, tap);
        if (taps == Taps::kQuad) {
          row[column] = static_cast<std::byte>(weight - excess(weight));
          if (y == height / 2) row_of(height)[column] = static_cast<std::byte>(excess(weight));
        } else {
          const bool joins_next = per_word == 2 && y == height - 1 && x % 2;  // See kPairsColumns.
          std::memcpy((joins_next ? row_of(height) + words * row_bytes : row) + column, &weight, 2);
        }
        bias -= static_cast<uint32_t>(input_zero_ * weight);
      }
    }
    std::memcpy(group + 4 * lane, &bias, 4);
    if (is_float_) return;
    const float multiplier =
        product_multiplier(elements.input, elements.weights, channel, elements.output);
    std::memcpy(group + 4 * (run.group + lane), &multiplier, 4);
  }

  Geometry geometry_;
  bool is_float_, slides_ = false, flips_ = false;
  int32_t input_zero_ = 0;
  Taps usual_{};
  int64_t lanes_ = 0;
  std::vector<Run> runs_;
  size_t bytes_ = 0;
};

// One row of output, or two that are a dilation apart and so share their input rows.
struct Band {
  int64_t y, rows;
};

template <class Visit>
void for_each_band(int64_t first, int64_t last, int64_t dilation, int64_t rows, Visit visit) {
  for (int64_t phase = first; phase < std::min(first + dilation, last); ++phase) {
    for (int64_t y = phase; y < last; y += rows * dilation) {
      visit(Band{y, y + dilation < last ? rows : 1});
    }
  }
}

// A channel multiplier is a plain depthwise convolution of an input whose channels repeat.
template <class T>
void repeat_elements(const T* from, int64_t count, int64_t times, T* to) {
  for (int64_t i = 0; i < count; ++i) to = std::fill_n(to, times, from[i]);
}

class Depthwise {
 public:
  Depthwise(const Node& node, Step& step, Lowering& lowering, Isa isa)
      : epilogue_(step, lowering, isa),
        height_(geometry_of(node).height()),
        images_(node.operand(0).dim(0)),
        channels_(node.result().dim(-1)),
        multiplier_(channels_ / node.operand(0).dim(-1)),
        input_elements_(node.operand(0).type().elements()),
        is_float_(node.operand(0).dtype() == DType::kF32) {
    const Layout layout(node, isa);
    const Element& input = node.operand(0).element();
    const Clamp& clamp = node.as<ops::Conv>()->clamp;
    const WindowAxis width = geometry_of(node).width();
    runs_ = layout.runs();
    weights_ = layout.pack(node, lowering.weights);
    band_rows_ = layout.pairs_rows() ? 2 : 1;
    for_each_band(0, height_.output, height_.dilation, band_rows_,
                  [this](const Band& band) { bands_.push_back(band); });
    prototype_ = {
        .pixel_bytes = channels_ * static_cast<int64_t>(size_of(input.dtype())),
        .input_width = width.input,
        .output_width = width.output,
        .height = height_.size,
        .width = width.size,
        .stride = width.stride,
        .dilation = width.dilation,
        .before = width.before,
        .float_range = float_range(clamp),
        .byte_range = is_float_ ? ByteRange{} : byte_range(node.result().element(), clamp),
        .padding = static_cast<uint8_t>(layout.input_zero())};
    padding_row_ = Tensor(padding_row_of(node));
    std::memset(padding_row_.data, prototype_.padding, padding_row_.bytes().size());
    if (layout.flips()) flip_ = kernels<ConvertKernels>(isa).bytes.requantize;
    work_ = node.result().type().elements() * std::min<int64_t>(height_.size * width.size, 64);
    pointers_bytes_ = round_up(checked_size(2 * height_.size, sizeof(void*)), kAlignment);
    repeated_offset_ = checked_size(pointers_bytes_, lowering.threads);
    step.kernel = layout.name();
    step.scratch_bytes =
        repeated_offset_ +
        (multiplier_ > 1 || flip_ ? checked_size(node.operand(0).type().bytes(), multiplier_) : 0);
    if (multiplier_ > 1 || flip_ || images_ > 1 || node.result().rank() != 4) return;
    const auto run_rows = [self = *this](const KernelArgs& args, const RowRange& rows) {
      for_each_band(rows.first, rows.last, self.height_.dilation, self.band_rows_,
                    [&](const Band& band) {
                      self.run_band(args, args.input<std::byte>(0), rows.ring, 0, band,
                                    reinterpret_cast<const std::byte**>(args.scratch));
                    });
    };
    step.rows = {run_rows,
                 height_,
                 pointers_bytes_,
                 node.operand(1).type().bytes(),
                 band_rows_ * height_.dilation,
                 true};
  }

  void operator()(const KernelArgs& args) const {
    const std::byte* input = args.input<std::byte>(0);
    if (multiplier_ > 1) {
      std::byte* repeated = args.scratch + repeated_offset_;
      is_float_ ? repeat_elements(args.input<float>(0), input_elements_, multiplier_,
                                  reinterpret_cast<float*>(repeated))
                : repeat_elements(input, input_elements_, multiplier_, repeated);
      input = repeated;
    }
    if (flip_) {
      flip_({.input = {128, 0, 1}, .output = {0, 0, 255}}, input, args.scratch + repeated_offset_,
            input_elements_ * multiplier_);
      input = args.scratch + repeated_offset_;
    }
    const int64_t bands = std::ssize(bands_);
    parallel_ranges(
        args.pool, images_ * bands, 1, work_, [&](int64_t first, int64_t last, int thread) {
          auto* rows = reinterpret_cast<const std::byte**>(args.scratch + thread * pointers_bytes_);
          for (int64_t i = first; i < last; ++i)
            run_band(args, input, height_.input, i / bands, bands_[i % bands], rows);
        });
  }

 private:
  void run_band(const KernelArgs& args, const std::byte* input, int64_t ring, int64_t image,
                const Band& band, const std::byte** rows) const {
    DepthwiseTask task = prototype_;
    task.rows = rows;
    for (int64_t r = 0; r < height_.size + (band.rows - 1) * height_.stride; ++r) {
      const int64_t y = height_.position(band.y, r);
      rows[r] = y < 0 || y >= height_.input
                    ? static_cast<const std::byte*>(padding_row_.data)
                    : input + (image * ring + y % ring) * task.input_width * task.pixel_bytes;
    }
    const auto first_pixel = [&](int64_t r) {
      return (image * height_.output + band.y + r * height_.dilation) * task.output_width;
    };
    for (int64_t r = 0; r < band.rows; ++r) {
      task.outputs[r] = args.output<std::byte>() + first_pixel(r) * task.pixel_bytes;
    }
    for (const Run& run : runs_) {
      task.weights = weights_.get() + run.offset;
      task.first_channel = run.first;
      task.channels = run.channels;
      run.kernels[band.rows - 1](task);
    }
    for (int64_t r = 0; r < band.rows; ++r) {
      epilogue_.apply(
          args, {args.outputs[0], channels_, first_pixel(r), task.output_width, 0, channels_});
    }
  }

  Epilogue epilogue_;
  WindowAxis height_;
  int64_t images_, channels_, multiplier_, input_elements_;
  bool is_float_;
  std::vector<Run> runs_;
  WeightCache::Data weights_;
  int64_t band_rows_ = 1;
  std::vector<Band> bands_;
  Tensor padding_row_;
  MapKernel flip_ = nullptr;  // Gives input bytes the sign that the kernels take.
  DepthwiseTask prototype_{};
  int64_t work_ = 0;
  size_t pointers_bytes_ = 0, repeated_offset_ = 0;
};

bool accepts(const Node& node) {
  const auto* conv = node.as<ops::Conv>();
  if (!conv || conv->groups == 1 || conv->groups != node.operand(0).dim(-1)) return false;
  // It takes no numbers that the matrix kernels would refuse.
  if (!kConv.accepts(node) || node.operand(0).rank() > 4) return false;
  if (node.operand(0).dtype() == DType::kI16 && node.result().dim(-1) != conv->groups) return false;
  // Those pad block by block, where this would write out a whole row while the model loads.
  if (padding_row_of(node).elements() > 1 << 22) return false;
  const Value bias = node.operand(2);
  return node.operand(1).constant() && (!bias || bias.constant()) &&
         is_byte(node.operand(0).dtype()) == is_byte(node.result().dtype());
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  Step step{.nodes = {&node}, .inputs = {node.operand(0)}, .outputs = node.results()};
  step.run = Depthwise(node, step, lowering, isa);
  return step;
}

}  // namespace

const Operator kDepthwiseConv{accepts, configure};

}  // namespace twite::cpu
