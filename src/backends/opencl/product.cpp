#include "backends/opencl/product.h"

#include <cmath>
#include <numeric>

#include "base/sizes.h"
#include "twite/ops/conv.h"
#include "twite/ops/matmul.h"

namespace twite::opencl {
namespace {

constexpr int64_t kMaxReach = int64_t{1} << 29;  // Of each term of a coordinate, which is an int.
constexpr int64_t kMaxMatrices = int64_t{1} << 22;

Shape batch_of(Value matrices) { return matrices.shape().slice(0, matrices.rank() - 2); }

// A transposed convolution's outputs phase, phase + stride, ... take only every so many taps.
int64_t tap_step(const WindowAxis& axis) {
  return axis.stride / std::gcd(axis.stride, axis.dilation);
}

int64_t phases_of(const WindowAxis& axis) { return std::min(axis.stride, axis.output); }

// The window that a matrix's rows slide. That of a phase runs backwards.
WindowAxis walk_of(const WindowAxis& axis, bool transposed) {
  if (!transposed) return axis;
  return {.input = axis.input,
          .output = ceil_div(axis.output, axis.stride),
          .size = ceil_div(axis.size, tap_step(axis)),
          .dilation = -axis.dilation * tap_step(axis) / axis.stride};
}

// The first tap that lands on a phase, or the window's size if none does.
int64_t first_tap(const WindowAxis& axis, int64_t phase) {
  int64_t tap = 0;
  while (tap < axis.size && (phase - axis.position(0, tap)) % axis.stride != 0) ++tap;
  return tap;
}

template <class Op>
void describe_convolution(const Op& op, Product& product) {
  const Value input = product.node.operand(0), weights = product.node.operand(1);
  product.geometry = op.geometry(input.shape(), weights.shape());
  product.clamp = op.clamp;
  product.matrices = product.weight_sets = product.groups = op.groups;
  product.rows = input.dim(0);
  product.columns = weights.dim(0) / op.groups;
  product.depth = product.channels = weights.dim(-1);
  product.weight_depth = product.geometry.taps() * product.channels;
  bool is_pointwise = true;
  for (const WindowAxis& axis : product.geometry.axes) {
    const WindowAxis walk = walk_of(axis, product.transposed);
    product.rows *= walk.output;
    product.depth *= walk.size;
    if (product.transposed) product.matrices *= phases_of(axis);
    is_pointwise &= axis.size == 1 && axis.stride == 1 && axis.before == 0;
    is_pointwise &= axis.input == axis.output;
  }
  if (!is_pointwise) return;
  product.geometry.rank = 0;
  product.transposed = false;
}

void describe_matmul(const ops::MatMul& op, Product& product) {
  const Value a = product.node.operand(0), result = product.node.result();
  product.clamp = op.clamp;
  product.depth_first = !op.transpose_b;
  product.weight_sets = batch_of(product.node.operand(1)).product();
  product.matrices = product.weight_sets == 1 ? 1 : batch_of(result).product();
  product.rows = result.dim(-2) * (product.weight_sets == 1 ? batch_of(result).product() : 1);
  product.columns = result.dim(-1);
  product.depth = product.weight_depth = product.channels = a.dim(-1);
}

// The largest distance of a stored integer from its zero point.
double reach_of(const Element& element) {
  const double range = std::exp2(8.0 * static_cast<double>(size_of(element.dtype())));
  const Quantization* quantization = element.quantization();
  const bool is_symmetric =
      !is_unsigned(element.dtype()) &&
      (quantization == nullptr ||
       std::ranges::count(quantization->zero_points, 0) == std::ssize(quantization->zero_points));
  return is_symmetric ? range / 2 : range;
}

bool is_plain_integer(const Element& element) {
  return is_integer(element.dtype()) && !element.is_quantized();
}

// Whether 32 bits serve for the sums with `bias`, which may be absent.
bool suits_32_bits(const Product& product, Value bias) {
  const Node& node = product.node;
  if (is_plain_integer(node.result().element())) return size_of(node.result().dtype()) <= 4;
  return sums_fit_int(node, product.depth, bias);
}

// The text that adds a bias to a sum.
std::string_view total_of(const Product& product) {
  if (product.sum_dtype() == DType::kF32) return "((sum) + (bias))";
  if (product.sum_dtype() == DType::kU64) return "as_long((sum) + (ulong)(bias))";
  return suits_32_bits(product, product.node.operand(2))
             ? "as_int((sum) + (uint)(bias))"
             : "as_long((ulong)as_int(sum) + (ulong)(bias))";
}

}  // namespace

bool is_product(const Node& node) {
  return node.as<ops::Conv>() || node.as<ops::TransposedConv>() || node.as<ops::MatMul>();
}

bool sums_fit_int(const Node& node, int64_t depth, Value bias) {
  if (bias && !bias.constant()) return false;
  const double room = 0x1p31 - static_cast<double>(depth) * reach_of(node.operand(0).element()) *
                                   reach_of(node.operand(1).element());
  const std::vector<int64_t> terms =
      bias ? to_integers(bias.constant()->load()) : std::vector<int64_t>{0};
  return std::ranges::all_of(
      terms, [&](int64_t term) { return std::abs(static_cast<double>(term)) < room; });
}

Refusal refuse_product(const Node& node) {
  if (Refusal refusal = refuse_arithmetic(node)) return refusal;
  const Product product(node);
  if (product.matrices > kMaxMatrices) return "it is too many small products";
  for (const WindowAxis& axis : product.geometry.axes) {
    const double span = static_cast<double>(product.transposed ? axis.input : axis.output) *
                        static_cast<double>(axis.stride);
    if (span > kMaxReach ||
        std::max({axis.dilation, axis.extent(), std::abs(axis.before)}) > kMaxReach) {
      return "its window reaches too far";
    }
  }
  return {};
}

Product::Product(const Node& product)
    : node(product), transposed(product.as<ops::TransposedConv>() != nullptr) {
  if (const auto* op = node.as<ops::Conv>()) describe_convolution(*op, *this);
  if (const auto* op = node.as<ops::TransposedConv>()) describe_convolution(*op, *this);
  if (const auto* op = node.as<ops::MatMul>()) describe_matmul(*op, *this);
}

DType Product::sum_dtype() const {
  if (is_float(node.operand(0).dtype())) return DType::kF32;
  return suits_32_bits(*this, {}) ? DType::kU32 : DType::kU64;
}

// The fields of Matrix in product.cl, four numbers to a line.
std::vector<int32_t> Product::matrix_table() const {
  std::vector<int32_t> table;
  const auto add = [&](const std::array<int64_t, 4>& line) {
    for (const int64_t number : line) table.push_back(static_cast<int32_t>(number));
  };
  if (node.as<ops::MatMul>()) {
    const Shape batch = batch_of(node.result());
    const Dims strides = strides_of(batch);
    const Dims a = broadcast_strides(batch_of(node.operand(0)), batch);
    const Dims b = broadcast_strides(batch_of(node.operand(1)), batch);
    for (int64_t matrix = 0; matrix < matrices; ++matrix) {
      int64_t input = 0, set = 0;
      for (int axis = 0; axis < batch.size(); ++axis) {
        input += matrix / strides[axis] % batch[axis] * a[axis];
        set += matrix / strides[axis] % batch[axis] * b[axis];
      }
      add({input * rows * depth, set, matrix * rows, 0});
    }
    return table;
  }
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    const int64_t group = matrix % groups;
    add({group * channels, group, 0, group * columns});
    if (!transposed) continue;
    std::array<int64_t, 4> phase{}, tap{}, origin{};
    for (int64_t i = 0, rest = matrix / groups; i < kMaxSpatialRank; ++i) {
      const WindowAxis& axis = geometry.axes[kMaxSpatialRank - 1 - i];
      phase[i] = std::exchange(rest, rest / phases_of(axis)) % phases_of(axis);
      tap[i] = first_tap(axis, phase[i]);
      origin[i] = (phase[i] - axis.position(0, tap[i])) / axis.stride;
    }
    for (const auto& line : {phase, tap, origin}) add(line);
  }
  return table;
}

void Product::add_to(StepBuilder& step, Kernel& kernel) const {
  const int axes = geometry.rank == 1 ? 2 : geometry.rank;
  kernel.include("product").define("AXES", axes).define("TRANSPOSED", transposed);
  kernel.read("INPUT", step.input(node.operand(0))).integer("INPUT_PITCH", groups * channels);
  kernel.integer("ROWS", rows).integer("COLUMNS", columns).integer("DEPTH", depth);
  if (matrices > 1 || transposed) kernel.read("MATRIX_TABLE", step.table(matrix_table()));
  if (axes > 0) kernel.divisor("CHANNELS", channels);
  for (int i = 0; i < axes; ++i) {
    const auto along = [&](std::string name) { return name.append("_") + "XYZ"[i]; };
    const WindowAxis& axis = geometry.axes[kMaxSpatialRank - 1 - i];
    const WindowAxis walk = walk_of(axis, transposed);
    kernel.divisor(along("PIXELS"), walk.output).divisor(along("TAPS"), walk.size);
    kernel.integer(along("INPUT_SIZE"), walk.input).integer(along("BEFORE"), walk.before);
    kernel.integer(along("STRIDE"), walk.stride).integer(along("DILATION"), walk.dilation);
    if (!transposed) continue;
    kernel.integer(along("WINDOW"), axis.size).integer(along("TAP_STEP"), tap_step(axis));
    kernel.integer(along("PHASES"), axis.stride).integer(along("RESULT_SIZE"), axis.output);
  }
}

Completion::Completion(StepBuilder& step, const Product& product)
    : step_(step), product_(product), tail_(step) {}

void Completion::add_to(Kernel& kernel, int lanes, int64_t parts) {
  parts_ = parts;
  const DType dtype = product_.sum_dtype();
  kernel.define("SUM", working_type(dtype)).define("LANES", lanes);
  if (parts == 1) {
    complete_in(kernel, lanes);
  } else {
    const Type& result = product_.node.result().type();
    partial_ = step_.temporary(dtype, parts * result.elements());
    kernel.write("PARTIAL", partial_).define("PARTIAL_LANES", widest_lanes(lanes, dtype));
    kernel.integer("RESULT_ELEMENTS", result.elements());
    kernel.integer("RESULT_COLUMNS", result.shape.back());
  }
  kernel.include("completion");
}

void Completion::add_parts() {
  if (parts_ == 1) return;
  const Type& result = product_.node.result().type();
  const int lanes = widest_lanes(result.shape.back(), partial_.dtype);
  const int64_t items = result.elements() / lanes;
  Kernel kernel("parts");
  kernel.read("TERMS", partial_).integer("PARTS", parts_).define("TOGETHER", 8);
  kernel.integer("ITEMS", items).divisor("ROW_ITEMS", result.shape.back() / lanes);
  add_to(kernel, lanes);
  step_.launch(std::move(kernel.over({items}, step_.plain_group())));
}

void Completion::complete_in(Kernel& kernel, int lanes) const {
  const Node& node = product_.node;
  const Element& result = node.result().element();
  const int64_t columns = node.result().dim(-1);
  const auto read = [&](const std::string& name, const Operand& operand) {
    kernel.read(name, operand).define(name + "_LANES", widest_lanes(lanes, operand.dtype));
  };
  if (node.operand(2)) read("BIAS", step_.input(node.operand(2)));
  if (is_integer(node.operand(0).dtype()) && !is_plain_integer(result)) {
    std::vector<float> scales(columns);
    for (int64_t c = 0; c < columns; ++c) {
      scales[c] =
          product_multiplier(node.operand(0).element(), node.operand(1).element(), c, result);
    }
    read("SCALES", step_.table(scales));
  }
  if (result.is_quantized()) {
    kernel.quantizer("RESULT", Quantizer(result, product_.clamp));
    kernel.define("LIMIT(x)", "QUANTIZE(RESULT, x)");
  } else if (is_float(result.dtype())) {
    kernel.clamp("RESULT", product_.clamp).define("LIMIT(x)", "CLAMP(RESULT, x)");
  } else {
    kernel.define("LIMIT(x)", formatted("({})(x)", stored_type(result.dtype())));
  }
  kernel.define("VALUE", working_type(result.dtype()))
      .define("TOTAL(sum, bias)", total_of(product_));
  tail_.add_to(kernel, lanes, columns);
}

}  // namespace twite::opencl
