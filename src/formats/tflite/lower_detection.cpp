// Non-maximum suppression, alone and as the last layer of an SSD detector.
#include <optional>

#include "formats/tflite/builders.h"
#include "formats/tflite/custom_layer.h"
#include "ops/layers/detection.h"

namespace twite::tflite {
namespace {

// (corners, scores, limit, overlap limit, score limit, and in version 5 sigma)
template <bool kSoft>
std::vector<Value> non_max_suppression(const Operation& op) {
  need({op[2], op[3], op[4], op[5]});
  const auto real = [&](size_t index) { return static_cast<float>(known_real(op[index])); };
  const Selection kept =
      suppress({known_integer(op[2]), just_below(real(3)), real(4), kSoft ? real(5) : 0}, op[0],
               unsqueeze(op[1], {0}));
  const Value indices = cast(kept.zero_where_empty(kept.boxes), DType::kI32);
  const Value count = kept.count();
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
  Detector detector{.divisors = {options.real("y_scale"), options.real("x_scale"),
                                 options.real("h_scale"), options.real("w_scale")},
                    .limit = options.count("max_detections"),
                    .classes_per_box = options.count("max_classes_per_detection"),
                    .max_overlap = options.real("nms_iou_threshold"),
                    .min_score = options.real("nms_score_threshold")};
  if (options.real("use_regular_nms", 0) != 0) {
    detector.limit_per_class = options.count("detections_per_class", 100);
  }
  const Detections found =
      detector(squeeze(op[0], {0}), slice(squeeze(op[1], {0}), 1, background, classes), op[2]);
  const auto output = [](Value x) { return unsqueeze(cast(x, DType::kF32), {0}); };
  return {output(found.corners), output(found.classes), output(found.scores), output(found.count)};
}

constexpr Lowering kLowerings[] = {
    {Code::NON_MAX_SUPPRESSION_V4, non_max_suppression<false>},
    {Code::NON_MAX_SUPPRESSION_V5, non_max_suppression<true>},
    {"TFLite_Detection_PostProcess", detection_postprocess},
};

}  // namespace

Family detection_family() { return kLowerings; }

}  // namespace twite::tflite
