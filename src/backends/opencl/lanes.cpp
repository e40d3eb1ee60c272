#include "backends/opencl/lanes.h"

#include <algorithm>

#include "ops/strided.h"

namespace twite::opencl {
namespace {

// The statements that move `lanes` elements between a tensor and an array, 16 bytes at a time.
std::string accesses(std::string_view macro, std::string_view tensor, DType dtype, int lanes,
                     std::string_view position, std::string_view array) {
  const int width = widest_lanes(lanes, dtype);
  std::string text;
  for (int first = 0; first < lanes; first += width) {
    text += formatted("{}({}, {}, {} + {}, {} + {}); ", macro, tensor, width, position, first,
                      array, first);
  }
  return text;
}

}  // namespace

int widest_lanes(int64_t count, DType dtype) {
  auto lanes = static_cast<int>(16 / size_of(dtype));
  while (count % lanes != 0) lanes /= 2;
  return lanes;
}

std::vector<StridedAxis> merged_axes(const Shape& shape, const ops::StridedSource& source) {
  std::vector<StridedAxis> axes;
  for (int i = shape.size() - 1; i >= 0; --i) {
    if (shape[i] == 1) continue;
    if (!axes.empty() && source.strides[i] == axes.back().size * axes.back().stride) {
      axes.back().size *= shape[i];
    } else {
      axes.push_back({shape[i], source.strides[i]});
    }
  }
  if (axes.empty()) axes.push_back({1, 0});
  return axes;
}

LaneCode::LaneCode(StepBuilder& step, Kernel& kernel, int lanes, int64_t columns)
    : step_(step), kernel_(kernel), lanes_(lanes), columns_(columns) {}

std::string LaneCode::new_name() { return formatted("TAIL{}", names_++); }

std::string LaneCode::integer(int64_t value) {
  std::string name = new_name();
  kernel_.integer(name, value);
  return name;
}

std::string LaneCode::real(float value) {
  std::string name = new_name();
  kernel_.real(name, value);
  return name;
}

std::string LaneCode::divisor(int64_t value) {
  std::string name = new_name();
  kernel_.divisor(name, value);
  return name;
}

std::string LaneCode::quantize(std::string_view scaled, const Quantizer& quantizer) {
  const std::string name = new_name();
  kernel_.quantizer(name, quantizer);
  return formatted("QUANTIZE({}, {})", name, scaled);
}

std::string LaneCode::fault(std::string_view message) {
  const std::string name = new_name();
  kernel_.fault(name, std::string(message));
  return name + "()";
}

// Where the result's element lies in an operand with these axes, the innermost first. The kernel
// already knows the row and column, which saves the usual operands every division.
std::string LaneCode::position(const std::vector<StridedAxis>& axes, int64_t offset,
                               std::string_view lane) {
  std::string sum = offset == 0 ? "0" : integer(offset);
  int64_t inner = 1;
  for (const StridedAxis& axis : axes) {
    const int64_t below = std::exchange(inner, inner * axis.size);
    if (axis.stride == 0) continue;
    std::string coordinate = formatted("(column_ + {})", lane);
    if (below != 1 || axis.size != columns_) {
      const bool by_row = below % columns_ == 0;
      const int64_t unit = by_row ? below / columns_ : below;
      coordinate = by_row ? "row_" : formatted("(index_ + {})", lane);
      if (unit != 1) coordinate = formatted("DIV({}, {})", coordinate, divisor(unit));
      if (&axis != &axes.back())
        coordinate = formatted("MOD({}, {})", coordinate, divisor(axis.size));
    }
    sum += " + " + coordinate + (axis.stride == 1 ? "" : " * " + integer(axis.stride));
  }
  return sum;
}

// Whether the lanes never cross from one run of the innermost axis to the next.
bool LaneCode::is_one_run(const std::vector<StridedAxis>& axes) const {
  return axes.size() == 1 || axes[0].size % lanes_ == 0;
}

// Whether the lanes always adjoin in memory, from a multiple of their number.
bool LaneCode::is_aligned_run(const std::vector<StridedAxis>& axes, int64_t offset) const {
  const auto is_aligned = [&](const StridedAxis& axis) { return axis.stride % lanes_ == 0; };
  return is_one_run(axes) && axes[0].stride == 1 && offset % lanes_ == 0 &&
         std::all_of(axes.begin() + 1, axes.end(), is_aligned);
}

std::string LaneCode::load(const Operand& operand, const Shape& shape,
                           const ops::StridedSource& source) {
  const std::vector<StridedAxis> axes = merged_axes(shape, source);
  const std::string name = new_name();
  kernel_.read(name, operand);
  if (is_one_run(axes) && axes[0].stride == 0) {
    loads_.push_back({name, operand.dtype, position(axes, source.offset, "0"), 1});
    return name + "_[0]";
  }
  if (is_aligned_run(axes, source.offset)) {
    loads_.push_back({name, operand.dtype, position(axes, source.offset, "0"), lanes_});
    return name + "_[k_]";
  }
  return assign(operand.dtype,
                formatted("LOAD({}, {})", name, position(axes, source.offset, "k_")));
}

std::string LaneCode::load(Value value, const Shape& shape) {
  if (value.constant() && value.type().elements() == 1 && is_float(value.dtype()) &&
      value.dtype() != DType::kF64) {
    return real(static_cast<float>(to_reals(value.constant()->load())[0]));
  }
  const StridedTensor tensor = where_is(value, shape);
  return load(step_.input(tensor.memory), shape, tensor.at);
}

std::string LaneCode::look_up(const Operand& table, std::string_view index) {
  const std::string name = new_name();
  kernel_.read(name, table);
  return formatted("LOAD({}, {})", name, index);
}

std::string LaneCode::assign(DType dtype, std::string_view expression) {
  std::string name = new_name();
  body_ += formatted("const {} {} = {}; ", working_type(dtype), name, expression);
  return name;
}

void LaneCode::finish(std::string_view result, const Operand& output, const Node* store) {
  const std::string name = new_name();
  kernel_.include("functions").write(name, output);
  const std::string start =
      formatted("do { const int row_ = (row), column_ = (column), index_ = row_ * {} + column_; ",
                integer(columns_));
  std::string place = "index_";
  bool is_whole = true;
  if (store != nullptr) {
    const ops::StridedSource& target = store->as<ops::StridedStore>()->target;
    const std::vector<StridedAxis> axes = merged_axes(store->operand(0).shape(), target);
    is_whole = is_aligned_run(axes, target.offset);
    place = position(axes, target.offset, is_whole ? "0" : "k_");
  }
  for (const auto& [macro, lanes] : {std::pair("FINISH", lanes_), {"FINISH_ONE", 1}}) {
    std::string text = start;
    for (const Load& load : loads_) {
      const int count = std::min(lanes, load.lanes);
      text += formatted("{}_T {}_[{}]; ", load.name, load.name, count);
      text += accesses("LOAD_LANES", load.name, load.dtype, count, load.position, load.name + "_");
    }
    const std::string loop = formatted("UNROLL for (int k_ = 0; k_ < {}; ++k_) ", lanes);
    text += formatted("{}_T results_[{}]; ", name, lanes);
    text += loop + "{ " + body_ + formatted("results_[k_] = {}; ", result) + "} ";
    text += is_whole ? accesses("STORE_LANES", name, output.dtype, lanes, place, "results_")
                     : loop + formatted("STORE({}, {}, results_[k_]); ", name, place);
    kernel_.define(formatted("{}(values, row, column)", macro), text + "} while (0)");
  }
}

}  // namespace twite::opencl
