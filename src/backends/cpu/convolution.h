// Runs a convolution on the matrix kernels, block by block. A matrix product is the case of one
// tap.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/narrower.h"
#include "backends/cpu/packing.h"
#include "backends/cpu/sparse_input.h"
#include "twite/window.h"

namespace twite::cpu {

struct ConvolutionShape {
  // Which image of the input and which set of weights make one image of the output.
  struct Source {
    int64_t input, weights;
  };

  std::array<WindowAxis, 3> axes;  // `before` may be negative.
  int64_t images = 1, groups = 1;
  int64_t inputs = 1, outputs = 1;  // The channels of one group.
  std::vector<Source> sources;      // Empty when the images share one set of weights.

  // The output pixel of (image, z, y, x) is the origin plus their products with these strides.
  int64_t output_origin = 0;
  std::array<int64_t, 4> output_strides{};

  // In elements. Input pixel (image, z, y, x) starts at the offset plus their products with these
  // strides, and output pixel i at the offset plus i times the pitch.
  int64_t input_offset = 0, output_offset = 0, output_pitch = 0;
  std::array<int64_t, 4> input_strides{};

  bool is_rectified = false;  // Many inputs may be zero.

  int64_t taps() const { return axes[0].size * axes[1].size * axes[2].size; }
};

class Convolution {
 public:
  Convolution(ConvolutionShape shape, const Elements& elements, const Clamp& clamp, Isa isa,
              int threads);

  std::string name() const;
  const ConvolutionShape& shape() const { return shape_; }
  const Packing& packing() const { return packing_; }  // Of each group of each set of weights.
  size_t scratch_bytes() const;

  // Reads the step's first input and writes its output. Without an epilogue, that is left undone.
  void run(const KernelArgs& args, const std::byte* packed, const Epilogue* epilogue) const;

  // The same for some consecutive rows of the only image, given as pixels, on the calling thread.
  void run_pixels(const KernelArgs& args, const std::byte* packed, const Epilogue* epilogue,
                  int64_t first, int64_t last) const;
  size_t thread_scratch_bytes() const { return scratch_.end; }

 private:
  // Whole rows of output, or part of one, so that its pixels are evenly spaced.
  struct Block {
    int64_t image, group, z, y, x, rows, columns;
    int64_t slice = 0, slices = 1;  // Its share of the panels.
  };

  // Input bytes are XORed with `flip`, and then have this zero point. Narrow kernels take off
  // `base`.
  struct ByteInput {
    uint8_t flip = 0, base = 0;
    int32_t zero_point = 0;
  };

  ByteInput byte_input(const Element& input) const;
  bool pixels_adjoin() const { return shape_.input_strides[3] == shape_.inputs; }
  bool merges_taps() const;
  bool can_read_in_place() const;
  void choose_blocks();
  void lay_out_block(Isa isa);
  int64_t input_bytes(int64_t rows, int64_t columns) const;
  const std::byte* source_of(const Block& block, const std::byte* input, std::byte* staged) const;
  void stage_row(const std::byte* row, int64_t first, int64_t columns, std::byte* to) const;
  Block block_of(int64_t task) const;
  void run_block(const Block& block, const KernelArgs& args, const std::byte* packed,
                 const Epilogue* epilogue, std::byte* scratch) const;

  ConvolutionShape shape_;
  const NarrowGemmKernels* narrow_;  // Null unless they are the kernels.
  const GemmKernels* kernels_;
  ByteInput byte_input_;
  int64_t input_size_, output_size_;  // Of one element.
  bool in_place_;  // Or else each block's input is first staged: padded, and converted to words.
  Packing packing_;
  int threads_;
  GemmTask prototype_{};
  SparseInput sparse_;

  int64_t block_rows_ = 1, block_columns_ = 1;
  int64_t slices_ = 1;              // Tasks that share the panels of one block.
  std::array<int64_t, 3> pitch_{};  // Bytes between the planes, rows and pixels that kernels read.
  std::vector<ptrdiff_t> pixel_offsets_, run_offsets_;
  std::optional<Narrower> narrower_;
  // Where things are in each thread's scratch, after the staged input.
  struct {
    size_t input_sums, spill, nonzeros, end;
  } scratch_{};
};

}  // namespace twite::cpu
