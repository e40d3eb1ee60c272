#include "twite/window.h"

#include "base/sizes.h"
#include "twite/error.h"

namespace twite {
namespace {

using Kind = Padding::Kind;

// Keeps every product and sum of two such numbers well inside int64.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 30;

// Entry `index` of a per-axis attribute, which is `absent` when the attribute is empty.
int64_t entry(const Dims& values, int index, int rank, int64_t least, int64_t absent,
              std::string_view what) {
  require(values.empty() || values.size() == rank, "{} {} must have {} entries", what, values,
          rank);
  const int64_t value = values.empty() ? absent : values[index];
  require(value >= least && value <= kMaxWindowNumber, "{} {} must be from {} to {}", what, values,
          least, kMaxWindowNumber);
  return value;
}

bool is_same(Kind kind) { return kind == Kind::kSameUpper || kind == Kind::kSameLower; }

int64_t leading_half(int64_t total, Kind kind) {
  return (std::max<int64_t>(total, 0) + (kind == Kind::kSameLower ? 1 : 0)) / 2;
}

void resolve_gathering(WindowAxis& a, const Padding& padding) {
  if (is_same(padding.kind)) {
    a.output = ceil_div(a.input, a.stride);
    const int64_t total = std::max<int64_t>((a.output - 1) * a.stride + a.extent() - a.input, 0);
    a.before = leading_half(total, padding.kind);
    a.after = total - a.before;
    return;
  }
  const int64_t padded = a.before + a.input + a.after;
  const int64_t slack = padded - a.extent() + (padding.ceil_mode ? a.stride - 1 : 0);
  require(slack >= 0 || a.input == 0, "a window of {} does not fit an input of {} with its padding",
          a.extent(), padded);
  a.output = slack >= 0 ? slack / a.stride + 1 : 0;
  if (padding.ceil_mode && a.output > 0 && (a.output - 1) * a.stride >= a.before + a.input) {
    --a.output;
  }
}

// `wanted` is the output size, or negative if the padding decides it. `after` comes out negative
// where the output goes on past the last tap.
void resolve_scattering(WindowAxis& a, Kind kind, int64_t wanted, int64_t extra) {
  const int64_t reach = checked_add(checked_mul(a.input - 1, a.stride), a.extent());
  if (is_same(kind)) {
    a.output = wanted >= 0 ? wanted : checked_mul(a.input, a.stride);
    a.before = leading_half(reach + extra - a.output, kind);
  } else {
    a.output = wanted >= 0 ? wanted : reach + extra - a.before - a.after;
  }
  require(a.output >= 0, "the padding is larger than the output");
  a.after = reach - a.before - a.output;
}

}  // namespace

Geometry resolve(const Padding& padding, const Window& window, const Dims& input,
                 const Transposition* transposed) {
  const int rank = input.size();
  if (rank < 1 || rank > kMaxSpatialRank) {
    unsupported("windows have 1 to {} axes, not {}", kMaxSpatialRank, rank);
  }
  Geometry geometry{.rank = rank};
  for (int i = 0; i < rank; ++i) {
    WindowAxis& axis = geometry.axes.at(kMaxSpatialRank - rank + i);
    axis.input = input[i];
    axis.size = entry(window.size, i, rank, 1, 0, "window size");
    axis.stride = entry(window.strides, i, rank, 1, 1, "strides");
    axis.dilation = entry(window.dilations, i, rank, 1, 1, "dilations");
    require(axis.extent() <= kMaxWindowNumber, "a dilated window of {} is too wide", axis.extent());
    if (padding.kind == Kind::kExplicit) {
      axis.before = entry(padding.before, i, rank, 0, 0, "padding");
      axis.after = entry(padding.after, i, rank, 0, 0, "padding");
    }
    if (transposed != nullptr) {
      const int64_t wanted =
          transposed->output.empty() ? -1 : entry(transposed->output, i, rank, 0, 0, "output size");
      resolve_scattering(axis, padding.kind, wanted,
                         entry(transposed->extra, i, rank, 0, 0, "output padding"));
    } else {
      resolve_gathering(axis, padding);
    }
  }
  require(window.size.product() <= kMaxWindowNumber, "a window of {} is too large", window.size);
  return geometry;
}

Dims Geometry::output() const {
  Dims sizes;
  for (int i = 0; i < rank; ++i) sizes.push_back(axis(i).output);
  return sizes;
}

Padding Geometry::padding() const {
  Padding padding{Kind::kExplicit};
  for (int i = 0; i < rank; ++i) {
    const WindowAxis& a = axis(i);
    padding.before.push_back(a.before);
    padding.after.push_back(a.after);
    padding.ceil_mode |= a.position(a.output - 1, a.size - 1) >= a.input + a.after;
  }
  return padding;
}

std::string to_string(const Window& window) {
  const auto part = [](std::string_view name, const Dims& values) {
    const bool usual = values == Dims::filled(values.size(), 1);
    return usual ? "" : formatted("/{}{}", name, values);
  };
  return (window.size.empty() ? "weights" : to_string(window.size)) +
         part("stride", window.strides) + part("dilation", window.dilations);
}

std::string to_string(const Padding& padding) {
  if (is_same(padding.kind)) return padding.kind == Kind::kSameUpper ? "same_upper" : "same_lower";
  const std::string amounts =
      padding.kind == Kind::kValid ? "valid" : formatted("{}+{}", padding.before, padding.after);
  return padding.ceil_mode ? amounts + "/ceil" : amounts;
}

}  // namespace twite
