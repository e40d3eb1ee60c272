// What is built from pooling, and what undoes it.
#pragma once

#include "twite/ops/pool.h"

namespace twite {

// The root of the mean of the squares.
Value l2_pool(const ops::AveragePool& pool, Value x);

// Where along spatial `axis` each tap of each output pixel reads, as int64 [taps, pixels].
Value tap_positions(Graph& graph, const Geometry& geometry, int axis);

// For planes x [N, C, spatial...] and their pooled maxima: at which pixel of its plane the first
// maximum of each window lies, as int64 in the shape of the maxima.
Value pixels_of_maxima(Value x, Value maxima, const Geometry& geometry);

// Zeros of `shape`, with each maximum at its position among the flattened elements.
Value max_unpool(Value maxima, Value positions, const Shape& shape);

// Puts dilation - 1 copies of `fill`, or zeros, between neighbours along each axis.
Value dilate(Value x, const Dims& dilations, Value fill = {});

}  // namespace twite
