#include "backends/opencl/window_walk.h"

#include <algorithm>
#include <bit>

#include "backends/opencl/tail.h"
#include "base/sizes.h"

namespace twite::opencl {
namespace {

constexpr int64_t kMaxReach = 1 << 28;  // Positions, a tile past the end too, then fit an int.
constexpr int64_t kMaxTileSide = 32;    // Taps along an axis.
constexpr int64_t kFewTaps = 9;         // Not worth sharing.
constexpr int64_t kManyTaps = 32;       // Too slow to walk alone, unless the device is full.
constexpr int64_t kMaxUnrolled = 1024;  // Operations on single elements.
constexpr int64_t kItemsPerUnit = 256;  // Enough to hide the latency of memory.

// What one work-item does: a tile of pixels, or if there are shares, its share of one pixel.
struct Walk {
  int lanes = 1;
  int64_t rows = 1, columns = 1;
  int64_t shares = 0;

  bool operator==(const Walk&) const = default;
};

// The most taps of one output that fall inside the input.
int64_t span(const WindowAxis& axis) {
  return std::min(axis.size, ceil_div(axis.input, axis.dilation));
}

int64_t span(const Geometry& g) { return span(g.depth()) * span(g.height()) * span(g.width()); }

int64_t tiles(const WindowAxis& axis, int64_t tile) {
  return tile == 1 ? axis.output : ceil_div(axis.output, tile * axis.dilation) * axis.dilation;
}

class Walker {
 public:
  Walker(StepBuilder& step, const Geometry& geometry, int max_lanes)
      : step_(step),
        g_(geometry),
        images_(step.node().result().dim(0)),
        channels_(step.node().result().dim(-1)),
        max_lanes_(std::min(max_lanes, widest_lanes(channels_, step.node().operand(0).dtype()))),
        max_group_(step.device().max_group),
        enough_(kItemsPerUnit * step.device().compute_units) {}

  // The best guess comes first.
  std::vector<Walk> candidates() const {
    // Tiles save loads, but leave fewer work-items, and with a stride take more registers.
    const bool is_dense = g_.height().stride == 1 && g_.width().stride == 1;
    const Walk wide = tiled(4, 4, 2), narrow = tiled(4, 2, 1);
    const Walk single = tiled(4, 1, 1), least = tiled(2, 1, 1);
    std::vector<Walk> all;
    if (g_.rank <= 2 && std::max(g_.height().size, g_.width().size) <= kMaxTileSide) {
      if (is_dense && items(wide) >= enough_) all.push_back(wide);
      if (items(single) < enough_) all.push_back(least);
      all.insert(all.end(), {narrow, wide, tiled(4, 2, 2), tiled(4, 4, 1), least, tiled(2, 4, 4),
                             tiled(8, 2, 2), single});
    }
    if (all.empty() || g_.taps() > kFewTaps) {
      int64_t shares = 1;
      while (shares * 8 <= span(g_) && shares * items(single) < 2 * enough_) shares *= 4;
      const bool is_scarce = g_.taps() > kManyTaps && items(single) < enough_;
      all.insert(is_scarce ? all.begin() : all.end(),
                 {shared(shares), shared(shares * 4), shared(shares / 4)});
    }
    std::vector<Walk> walks;
    for (const Walk& walk : all) {
      if (std::count(walks.begin(), walks.end(), walk) == 0) walks.push_back(walk);
    }
    return walks;
  }

  Kernel kernel(const Walk& walk) const {
    Kernel kernel = walk.shares > 0 ? share_taps(walk) : tile_pixels(walk);
    const Value x = step_.node().operand(0);
    kernel.include("window").read("INPUT", step_.input(x)).define("LANES", walk.lanes);
    kernel.integer("CHANNELS", x.dim(-1)).divisor("GROUPS", channels_ / walk.lanes);
    kernel.divisor("OUTPUT_PIXELS", g_.output_pixels());
    return kernel;
  }

 private:
  // A tile stays short along an axis with few outputs, or whose windows do not overlap.
  Walk tiled(int lanes, int64_t rows, int64_t columns) const {
    const auto fitted = [](const WindowAxis& axis, int64_t tile) {
      while (tile > 1 && (axis.stride >= axis.size || tile * axis.dilation > axis.output))
        tile /= 2;
      return tile;
    };
    if (g_.height().output == 1) columns = std::max(rows, columns);
    return {std::min(lanes, max_lanes_), fitted(g_.height(), rows), fitted(g_.width(), columns)};
  }

  Walk shared(int64_t shares) const {
    return {std::min(4, max_lanes_), 1, 1, std::clamp<int64_t>(shares, 1, max_group_)};
  }

  int64_t items(const Walk& walk) const {
    return images_ * g_.depth().output * tiles(g_.height(), walk.rows) *
           tiles(g_.width(), walk.columns) * (channels_ / walk.lanes);
  }

  static void add_axis(Kernel& kernel, const std::string& name, const WindowAxis& axis) {
    kernel.integer("INPUT_" + name, axis.input).divisor("OUTPUT_" + name, axis.output);
    kernel.integer("STRIDE_" + name, axis.stride).integer("BEFORE_" + name, axis.before);
    kernel.divisor("DILATION_" + name, axis.size > 1 ? axis.dilation : 1);
  }

  Kernel tile_pixels(const Walk& walk) const {
    Kernel kernel("window_tiles");
    const auto add = [&](const std::string& name, const WindowAxis& axis, int64_t tile) {
      add_axis(kernel, name, axis);
      kernel.define("SIZE_" + name, axis.size).define("STEP_" + name, tile > 1 ? axis.stride : 0);
      kernel.define("TILE_" + name, tile).divisor("TILES_" + name, tiles(axis, tile));
    };
    add("Y", g_.height(), walk.rows);
    add("X", g_.width(), walk.columns);
    const int64_t operations = g_.taps() * walk.rows * walk.columns * walk.lanes;
    kernel.define("UNROLLS_ROWS", int{operations <= kMaxUnrolled}).integer("IMAGES", images_);
    kernel.over({items(walk)}, step_.plain_group());
    return kernel;
  }

  Kernel share_taps(const Walk& walk) const {
    Kernel kernel("window_shares");
    const auto add = [&](const std::string& name, const WindowAxis& axis) {
      add_axis(kernel, name, axis);
      kernel.integer("SIZE_" + name, axis.size).divisor("SPAN_" + name, span(axis));
    };
    add("Z", g_.depth());
    add("Y", g_.height());
    add("X", g_.width());
    kernel.integer("SPAN", span(g_)).define("BATCH", span(g_) > 8 * walk.shares ? 8 : 4);
    kernel.integer("ITEMS", items(walk));
    kernel.over({items(walk), walk.shares}, {max_group_ / walk.shares, walk.shares});
    return kernel;
  }

  StepBuilder& step_;
  const Geometry& g_;
  int64_t images_, channels_;
  int max_lanes_;
  int64_t max_group_;
  int64_t enough_;  // Work-items to fill the device.
};

}  // namespace

Refusal refuse_window(const Node& node, const Geometry& geometry) {
  if (node.operand(0).type().elements() == 0) return "its input is empty";
  for (const WindowAxis& axis : geometry.axes) {
    if (axis.before + axis.input + axis.after + axis.stride > kMaxReach) {
      return "its windows reach too far";
    }
  }
  return refuse_arithmetic(node);
}

void walk_window(StepBuilder& step, const Geometry& geometry, int max_lanes, std::string_view label,
                 const std::function<void(Kernel&, int lanes)>& add_fold) {
  const Walker walker(step, geometry, max_lanes);
  const std::vector<Walk> walks = walker.candidates();
  const Walk& walk = walks[step.choose(static_cast<int>(walks.size()))];
  Kernel kernel = walker.kernel(walk);
  const Value result = step.node().result();
  kernel.define("INTEGERS", int{!is_float(step.node().operand(0).dtype())});
  kernel.define("RESULT_T", working_type(result.dtype()));
  add_fold(kernel, walk.lanes);
  Tail(step).add_to(kernel, walk.lanes, result.dim(-1));
  step.launch(std::move(kernel), walk.shares > 0 ? formatted("{} in {} shares", label, walk.shares)
                                                 : formatted("{} by {}x{}x{}", label, walk.rows,
                                                             walk.columns, walk.lanes));
}

}  // namespace twite::opencl
