// The steps of object detectors. Every result has a fixed size.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "twite/ops/clamp.h"
#include "twite/ops/regions.h"
#include "twite/ops/search.h"

namespace twite {

// These pool boxes (x, y, x, y), which `scale` turns into pixels. Without `half_pixel`, pixels are
// centred on whole numbers and a box covers one at least.
Value align_regions(const ops::RegionPool& pool, Value images, Value boxes, Value numbers,
                    float scale, bool half_pixel);
Value pool_regions(const Dims& bins, Value images, Value boxes, Value numbers, float scale);

// Makes "above the limit" mean "at least the limit", even where subnormal numbers count as zero.
float just_below(float limit);

// Candidates in rows. A row that holds none has the box -1.
struct Selection {
  Value is_filled() const;
  Value count() const;  // An int32 scalar.
  Value zero_where_empty(Value x) const;

  Value boxes;
  Value scores;
};

// (corners [N, 4], scores [C, N]): `limit` rows for each class.
Selection suppress(const ops::NonMaxSuppression& rule, Value corners, Value scores);

// Rows from `count` on hold zeros.
struct Detections {
  Value corners;
  Value classes;  // Integers, or null if there is just one.
  Value scores;
  Value count;
};

// The last layer of an SSD: (encodings [N, 4 or more], scores [N, classes], anchors [N, 4] as
// (y, x, height, width)) give limit * classes_per_box rows.
struct Detector {
  Detections operator()(Value encodings, Value scores, Value anchors) const;

  std::array<double, 4> divisors;  // Of the encodings.
  int64_t limit;
  int64_t classes_per_box;
  float max_overlap;
  float min_score;                         // Scores of at least this count.
  std::optional<int64_t> limit_per_class;  // If set, each class is suppressed alone.
};

// Moves and scales boxes [R, 4], as (x, y, x, y), by K sets of deltas [R, 4 K], each (x, y, log
// width, log height), and clips them to the image, as Faster R-CNN does. Gives [R, 4 K].
struct BoxTransform {
  enum class Corners : uint8_t {
    kContinuous,  // A box is last - first wide.
    kInclusive,   // It is one pixel wider.
    kLegacy,      // Likewise, but the results' last corners stay a pixel further out.
  };

  Value operator()(Value boxes, Value deltas) const;
  double last_pixel() const { return corners == Corners::kContinuous ? 0 : 1; }

  Dims image;  // Height and width.
  Corners corners = Corners::kContinuous;
  std::array<double, 4> divisors = {1, 1, 1, 1};  // Of the deltas.
  float max_log_growth = Clamp::kInfinity;
};

// A region proposal network's last layer: (scores [H, W, A], deltas [H, W, 4 A], anchors [A, 4] of
// the first cell) give `limit` rows.
struct Proposer {
  Detections operator()(Value scores, Value deltas, Value anchors) const;

  BoxTransform transform;
  double stride;       // Between cells, in pixels.
  int64_t candidates;  // Only the best so many boxes go on,
  double min_size;     // of which those with a shorter side are dropped.
  float max_overlap;
  int64_t limit;
};

// The anchors of an SSD, as f32 [rows, columns, boxes, 4]: corners (x, y, x, y) in fractions of
// the image. For each least size a cell has a square of it, a square between it and the greatest
// size if there are any, and a box of the first square's area for each aspect ratio.
struct PriorBoxes {
  Value operator()(Graph& graph) const;

  Dims grid;
  Dims image;
  std::vector<double> min_sizes;
  std::vector<double> max_sizes;
  std::vector<double> aspect_ratios;  // Width over height.
  std::vector<double> steps;          // Between rows and columns. By default, image / grid.
  double offset = 0.5;                // Of a centre within its cell.
};

}  // namespace twite
