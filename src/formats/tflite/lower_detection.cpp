// Non-maximum suppression, alone and as the last layer of an SSD detector.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "formats/tflite/builders.h"
#include "formats/tflite/custom_layer.h"

namespace twite::tflite {
namespace {

// Makes "above the limit" mean "at least the limit", even where subnormal numbers count as zero.
float just_below(float limit) {
  return limit == 0 ? -std::numeric_limits<float>::min() : std::nextafter(limit, -HUGE_VALF);
}

// Candidates in rows. A row that holds none has the box -1.
struct Selection {
  Value boxes;
  Value scores;

  Value is_filled() const { return compare(ops::Compare::Relation::kGreaterEqual, boxes, 0); }
  Value count(DType dtype) const {
    return reduce(ops::Reduce::Function::kSum, cast(is_filled(), dtype), {0});
  }
  Value zero_where_empty(Value x) const {
    return select(unsqueeze(is_filled(), Dims::range(1, x.rank())), x, scalar_like(x, 0));
  }
};

// (corners [N, 4], scores [C, N]): `limit` rows for each class.
Selection suppress(const ops::NonMaxSuppression& rule, Value corners, Value scores) {
  const std::vector<Value> kept =
      corners.graph().add(rule, {unsqueeze(corners, {0}), unsqueeze(scores, {0})});
  const Shape rows{kept[0].type().elements()};
  return {reshape(kept[0], rows), reshape(kept[1], rows)};
}

// (corners, scores, limit, overlap limit, score limit, and in version 5 sigma)
template <bool kSoft>
std::vector<Value> non_max_suppression(const Operation& op) {
  need({op[2], op[3], op[4], op[5]});
  const auto real = [&](size_t index) { return static_cast<float>(known_real(op[index])); };
  const Selection kept =
      suppress({known_integer(op[2]), just_below(real(3)), real(4), kSoft ? real(5) : 0}, op[0],
               unsqueeze(op[1], {0}));
  const Value indices = cast(kept.zero_where_empty(kept.boxes), DType::kI32);
  const Value count = reshape(kept.count(DType::kI32), {});
  return kSoft ? std::vector{indices, kept.scores, count} : std::vector{indices, count};
}

// The options of a custom operator, as a FlexBuffers map of numbers.
class NamedOptions {
 public:
  explicit NamedOptions(const Operation& op) : layer_(custom_layer(op.stored, op.results)) {
    require(!layer_.attributes.empty(), "its options are damaged: they are not a FlexBuffers map");
  }

  float real(const char* name, std::optional<float> usual = {}) const {
    const auto found = layer_.attributes.find(name);
    if (found == layer_.attributes.end() && usual) return *usual;
    require(found != layer_.attributes.end() && found->second.reals.size() == 1,
            "its option {} is missing or not a number", name);
    return static_cast<float>(found->second.reals[0]);
  }
  int64_t count(const char* name, std::optional<float> usual = {}) const {
    const float value = real(name, usual);
    require(value >= 1 && value <= 0x1p24F, "its option {} is {}, not a count", name, value);
    return static_cast<int64_t>(value);
  }

 private:
  CustomLayer layer_;
};

// From offsets to the anchors' centres and sizes, each (y, x, height, width), to corners.
Value decode_boxes(Value encodings, Value anchors, const NamedOptions& options) {
  const auto offsets = [&](int first, const char* y_scale, const char* x_scale) {
    const Tensor scales = Tensor::from_reals(
        {DType::kF32, {2}}, std::vector<double>{options.real(y_scale), options.real(x_scale)});
    return slice(encodings, 1, first, 2) / anchors.graph().add_constant(scales);
  };
  const Value sizes = slice(anchors, 1, 2, 2);
  const Value centres = offsets(0, "y_scale", "x_scale") * sizes + slice(anchors, 1, 0, 2);
  const Value halves = exp(offsets(2, "h_scale", "w_scale")) * (sizes * 0.5);
  return concat({centres - halves, centres + halves}, 1);
}

struct Detections {
  Selection kept;  // D rows.
  Value classes;   // [D, K]
  Value scores;    // [D, K]
};

// Each box competes with its best score, and the winners get their `per_box` best classes.
Detections across_classes(const ops::NonMaxSuppression& rule, Value corners, Value scores,
                          int64_t per_box) {
  const Value best = convert(reduce(ops::Reduce::Function::kMax, scores, {1}, false), DType::kF32);
  const Selection kept = suppress(rule, corners, unsqueeze(best, {0}));
  const std::vector<Value> top =
      corners.graph().add(ops::TopK{1, std::min(per_box, scores.dim(1))},
                          {convert(gather(scores, kept.boxes), DType::kF32)});
  return {kept, top[1], top[0]};
}

// Each class is suppressed alone, and the best `limit` of all are kept.
Detections class_by_class(const ops::NonMaxSuppression& rule, Value corners, Value scores,
                          int64_t limit) {
  const Selection all = suppress(rule, corners, convert(transpose(scores, {1, 0}), DType::kF32));
  const std::vector<Value> top = corners.graph().add(
      ops::TopK{0, std::min(limit, all.scores.dim(0))},
      {select(all.is_filled(), all.scores, scalar_like(all.scores, -HUGE_VAL))});
  const Value labels = top[1] / static_cast<double>(rule.limit);
  return {{gather(all.boxes, top[1]), top[0]}, unsqueeze(labels, {1}), unsqueeze(top[0], {1})};
}

// (encodings [1, N, 4 or more], scores [1, N, classes], anchors [N, 4]): gives corners, classes,
// scores and the number of detections, all as floats. The scores may start with a background class.
std::vector<Value> detection_postprocess(const Operation& op) {
  const NamedOptions options(op);
  const int64_t boxes = op[2].dim(0);
  const int64_t classes = options.count("num_classes");
  const int64_t background = op[1].dim(-1) - classes;
  require(op[0].rank() == 3 && op[0].shape().slice(0, 2) == Shape{1, boxes} &&
              op[1].shape() == Shape{1, boxes, op[1].dim(-1)} && op[2].shape() == Shape{boxes, 4} &&
              (background == 0 || background == 1),
          "the boxes {}, scores {} and anchors {} do not suit one image and {} classes",
          op[0].shape(), op[1].shape(), op[2].shape(), classes);
  const Value corners =
      decode_boxes(convert(squeeze(op[0], {0}), DType::kF32), convert(op[2], DType::kF32), options);
  const Value scores = slice(squeeze(op[1], {0}), 1, background, classes);

  const int64_t limit = options.count("max_detections");
  const int64_t per_box = options.count("max_classes_per_detection");
  const bool is_regular = options.real("use_regular_nms", 0) != 0;
  const ops::NonMaxSuppression rule{
      is_regular ? std::min(limit, options.count("detections_per_class", 100)) : limit,
      options.real("nms_iou_threshold"), just_below(options.real("nms_score_threshold"))};
  const Detections found = is_regular ? class_by_class(rule, corners, scores, limit)
                                      : across_classes(rule, corners, scores, per_box);

  // From [D, K, ...] to the fixed number of rows that the outputs have.
  const auto output = [&](Value x) {
    const Dims none = Dims::filled(x.rank(), 0);
    const Dims missing =
        is_regular ? none.with(0, limit * per_box - x.dim(0)) : none.with(1, per_box - x.dim(1));
    return reshape(pad(found.kept.zero_where_empty(cast(x, DType::kF32)), none, missing),
                   Shape{1, limit * per_box}.joined(x.shape().slice(2)));
  };
  const Value kept_corners = unsqueeze(gather(corners, found.kept.boxes), {1});
  return {output(broadcast(kept_corners, found.scores.shape().joined({4}))), output(found.classes),
          output(found.scores), found.kept.count(DType::kF32)};
}

constexpr Lowering kLowerings[] = {
    {Code::NON_MAX_SUPPRESSION_V4, non_max_suppression<false>},
    {Code::NON_MAX_SUPPRESSION_V5, non_max_suppression<true>},
    {"TFLite_Detection_PostProcess", detection_postprocess},
};

}  // namespace

Family detection_family() { return kLowerings; }

}  // namespace twite::tflite
