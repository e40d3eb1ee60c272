// The steps of object detectors. Results have fixed sizes, and say how many rows are filled.
#include "ops/layers/detection.h"

#include <cmath>

#include "library/catalogue/layers.h"

namespace twite::catalogue {
namespace {

std::array<double, 4> divisors_of(Call call) {
  const std::vector<double>& given = call.reals("divisors");
  require(given.size() == 4, "divisors needs 4 numbers, not {}", given.size());
  return {given[0], given[1], given[2], given[3]};
}

float overlap_of(Call call) {
  const float overlap = call.real("max_overlap");
  require(overlap >= 0 && overlap <= 1, "max_overlap is {}, not from 0 to 1", overlap);
  return overlap;
}

// `others`, after the settings of a box transform.
std::vector<Parameter> with_transform(const std::vector<Parameter>& others) {
  std::vector<Parameter> all = {
      integers("image_size"), choice("corners", {"continuous", "inclusive", "legacy"}),
      reals("divisors", std::vector<double>(4, 1)), real("max_log_growth", std::log(1000.0 / 16))};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

BoxTransform transform_of(Call call) {
  return {call.dims("image_size", 2), call.choice<BoxTransform::Corners>("corners"),
          divisors_of(call), call.real("max_log_growth")};
}

Value transform_boxes(Call call) {
  return float_layer(
      call, [&](Value boxes) { return transform_of(call)(boxes, reals_of(call[1], boxes)); });
}

std::vector<Value> propose_boxes(Call call) {
  const Proposer propose{transform_of(call),    call.real("stride"), call.integer("candidates"),
                         call.real("min_size"), overlap_of(call),    call.integer("limit")};
  const Value scores = reals_of(call[0]);
  const Detections found = propose(scores, reals_of(call[1], scores), reals_of(call[2], scores));
  return {found.corners, found.scores, found.count};
}

Value prior_boxes(Call call) {
  const auto list = [&](std::string_view name) {
    return call.has(name) ? call.reals(name) : std::vector<double>();
  };
  const PriorBoxes boxes{call.dims("grid_size", 2), call.dims("image_size", 2), list("min_sizes"),
                         list("max_sizes"),         list("aspect_ratios"),      list("steps"),
                         call.real("offset")};
  return clamp(boxes(call.graph()), clamp_of(call));
}

Value roi_align(Call call) {
  const Dims bins = call.dims("size", 2);
  const ops::RegionPool pool{
      .rows = bins[0], .columns = bins[1], .samples = call.integer("samples")};
  return float_layer(call, [&](Value images) {
    return align_regions(pool, images, reals_of(call[1]), call[2], call.real("scale"),
                         call.flag("half_pixel"));
  });
}

Value roi_pool(Call call) {
  const Value boxes = is_float(call[1].dtype()) ? call[1] : convert(call[1], DType::kF32);
  return float_layer(call, [&](Value images) {
    return pool_regions(call.dims("size", 2), images, boxes, call[2], call.real("scale"));
  });
}

std::vector<Value> non_max_suppression(Call call) {
  const float min_score = call.has("min_score") ? just_below(call.real("min_score")) : -HUGE_VALF;
  require(call.real("sigma") >= 0, "sigma is {}", call.real("sigma"));
  require(call[1].rank() == 1, "the scores {} are not a vector", call[1].shape());
  require_shape(call[0], "boxes", {call[1].dim(0), 4});
  const Selection kept =
      suppress({call.integer("limit"), overlap_of(call), min_score, call.real("sigma")},
               reals_of(call[0]), unsqueeze(reals_of(call[1]), {0}));
  return {kept.boxes, kept.scores, kept.count()};
}

std::vector<Value> decode_detections(Call call) {
  Detector detector{divisors_of(call), call.integer("limit"), call.integer("classes_per_box"),
                    overlap_of(call), call.real("min_score")};
  if (call.has("limit_per_class")) detector.limit_per_class = call.integer("limit_per_class");
  const Detections found = detector(reals_of(call[0]), reals_of(call[1]), reals_of(call[2]));
  return {found.corners, found.classes, found.scores, found.count};
}

}  // namespace

void add_detection(Catalogue& catalogue) {
  const Parameter dtype = element("dtype", kOpen);
  catalogue.add(
      "transform_boxes",
      "Moves and scales boxes [R, 4], as (x, y, x, y), by deltas [R, 4 K], within the image.",
      "boxes deltas", with_transform({dtype}), transform_boxes);
  catalogue.add(
      "propose_boxes",
      "The best distinct boxes, their scores and their count, from scores [H, W, anchors].",
      "scores deltas #anchors",
      with_transform({real("stride"), integer("candidates", 6000), real("min_size", 0),
                      real("max_overlap", 0.7), integer("limit", 300)}),
      propose_boxes);
  catalogue.add(
      "prior_boxes",
      "An SSD's anchors [rows, columns, boxes, 4], as (x, y, x, y) in fractions of the image.", "",
      {integers("grid_size"), integers("image_size"), reals("min_sizes"), reals("max_sizes", kOpen),
       reals("aspect_ratios", kOpen), reals("steps", kOpen), real("offset", 0.5),
       reals("clamp", kOpen)},
      prior_boxes);
  catalogue.add(
      "roi_align", "The mean of bilinear samples in each bin of boxes (x, y, x, y).",
      "images boxes indices",
      {integers("size"), real("scale", 1), integer("samples", 0), flag("half_pixel", true), dtype},
      roi_align);
  catalogue.add("roi_pool", "The largest pixel in each bin of boxes (x, y, x, y).",
                "images boxes indices", {integers("size"), real("scale", 1), dtype}, roi_pool);
  catalogue.add(
      "non_max_suppression",
      "The indices, padded with -1, the scores and the count of the best distinct boxes.",
      "boxes scores",
      {integer("limit"), real("max_overlap", 0.5), real("min_score", kOpen), real("sigma", 0)},
      non_max_suppression);
  catalogue.add(
      "decode_detections",
      "An SSD's boxes (y, x, y, x), classes, scores and count, from anchors (y, x, height, width).",
      "encodings scores #anchors",
      {integer("limit"), reals("divisors", std::vector<double>{10, 10, 5, 5}),
       real("max_overlap", 0.5), real("min_score", 0), integer("classes_per_box", 1),
       integer("limit_per_class", kOpen)},
      decode_detections);
}

}  // namespace twite::catalogue
