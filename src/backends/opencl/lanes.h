// Writes the code that takes a few neighbouring elements of a result through element-wise nodes.
#pragma once

#include <string>

#include "backends/opencl/step_builder.h"
#include "twite/ops/movement.h"

namespace twite::opencl {

// The largest power of two that divides `count`, up to the elements of `dtype` in 16 bytes.
int widest_lanes(int64_t count, DType dtype);

struct StridedAxis {
  int64_t size, stride;
};

// The fewest axes, and at least one, that walk `shape` through `source`. The innermost is first.
std::vector<StridedAxis> merged_axes(const Shape& shape, const ops::StridedSource& source);

// The result is taken as rows of `columns`, and the code handles `lanes` elements of one row. Each
// call returns the text of one lane's value, and gives the kernel whatever arguments that needs.
class LaneCode {
 public:
  LaneCode(StepBuilder& step, Kernel& kernel, int lanes, int64_t columns);

  StepBuilder& step() const { return step_; }
  void include(std::string_view file) { kernel_.include(file); }

  std::string integer(int64_t value);
  std::string real(float value);
  std::string quantize(std::string_view scaled, const Quantizer& quantizer);
  std::string fault(std::string_view message);

  // The element that the result's index, taken in `shape`, finds through `source`.
  std::string load(const Operand& operand, const Shape& shape, const ops::StridedSource& source);
  std::string load(Value value, const Shape& shape);  // Broadcast to it.
  std::string look_up(const Operand& table, std::string_view index);

  // Computes it once, into a variable.
  std::string assign(DType dtype, std::string_view expression);

  // Defines FINISH(values, row, column), which stores `result` in `output`, through `store` if
  // that is not null. The lanes must divide the columns, unless there is only one row: FINISH_ONE
  // then takes each element that is left.
  void finish(std::string_view result, const Operand& output, const Node* store = nullptr);
  static constexpr std::string_view kGiven = "(values)[k_]";

 private:
  struct Load {
    std::string name;
    DType dtype;
    std::string position;
    int lanes;
  };

  std::string new_name();
  std::string divisor(int64_t value);
  bool is_one_run(const std::vector<StridedAxis>& axes) const;
  bool is_aligned_run(const std::vector<StridedAxis>& axes, int64_t offset) const;
  std::string position(const std::vector<StridedAxis>& axes, int64_t offset, std::string_view lane);

  StepBuilder& step_;
  Kernel& kernel_;
  int lanes_;
  int64_t columns_;
  int names_ = 0;
  std::vector<Load> loads_;  // Before the loop over the lanes.
  std::string body_;
};

}  // namespace twite::opencl
