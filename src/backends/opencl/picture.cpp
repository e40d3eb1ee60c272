// A picture's result, with a work-item for each of its pixels.
#include "backends/opencl/operators.h"
#include "ops/picture_plan.h"
#include "ops/strided.h"

namespace twite::opencl {
namespace {

// For each output, its first sample's index and then its weights.
void add_taps(StepBuilder& step, Kernel& kernel, const std::string& name, const PictureTaps& taps,
              int64_t outputs) {
  std::vector<int32_t> table;
  std::vector<int16_t> weights(taps.count());
  for (int64_t i = 0; i < outputs; ++i) {
    table.push_back(taps(i, weights));
    table.insert(table.end(), weights.begin(), weights.end());
  }
  kernel.read(name, step.table(table)).integer(name + "_TAPS", taps.count());
}

void configure(StepBuilder& step) {
  const auto& op = *step.node().as<ops::Picture>();
  const PicturePlan plan(op, step.node().operand(0).shape());
  const auto [top, left, height, width] = plan.place;

  Kernel kernel("picture");
  for (bool is_chroma = false; const Value plane : step.node().operands()) {
    const std::string name = is_chroma ? "CHROMA" : "PIXELS";
    const auto [memory, at] = where_is(plane);
    const Dims strides = plane_axes(at.strides, 0);
    kernel.read(name, step.input(memory)).integer(name + "_FIRST", at.offset);
    for (int i = 0; i < 4; ++i) kernel.integer(formatted("{}_STEP{}", name, i), strides[i]);
    add_taps(step, kernel, name + "_DOWN", {op.frame, plan.height, height, is_chroma}, height);
    add_taps(step, kernel, name + "_ACROSS", {op.frame, plan.width, width, is_chroma}, width);
    is_chroma = true;
  }
  kernel.define("COLUMN_HALF", kColumnHalf).define("COLUMN_SHIFT", kColumnShift);
  kernel.define("PLANES", std::ssize(step.node().operands())).define("SUMS", plan.sums);
  kernel.integer("TOP", top)
      .integer("LEFT", left)
      .integer("HEIGHT", height)
      .integer("WIDTH", width);

  const int64_t area = op.frame.height * op.frame.width;
  const std::array shades = {plan.shades, plan.margins};
  kernel.read("SHADES", step.table(DType::kF32, std::as_bytes(std::span(shades))));
  kernel.divisor("AREA", area)
      .divisor("FRAME_WIDTH", op.frame.width)
      .integer("IMAGES", plan.images);
  kernel.integer("CHANNELS", plan.channels).integer("PIXEL_STEP", plan.pixel_step);
  kernel.integer("CHANNEL_STEP", plan.channel_step).write("OUTPUT", step.output());
  const bool is_bytes = !is_float(op.target.element.dtype());
  kernel.define("IS_BYTES", int{is_bytes});
  if (is_bytes) kernel.quantizer("RESULT", Quantizer(op.target.element));
  kernel.over({plan.images * area}, step.plain_group());
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kPicture = {is<ops::Picture>, refuse_nothing, configure};

}  // namespace twite::opencl
