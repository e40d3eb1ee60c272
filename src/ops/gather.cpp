#include "twite/ops/gather.h"

#include <algorithm>

#include "base/scratch.h"
#include "ops/checks.h"
#include "ops/rows.h"

namespace twite::ops {

void Gather::describe(Attributes& attributes) const {
  attributes("axis", axis)("batch_dims", batch_dims, 0);
}

Type Gather::infer(Types in) const {
  const Shape& data = in[0].shape;
  const Shape& indices = in[1].shape;
  require_axis(axis, in[0]);
  require(is_integer(in[1].dtype()), "its indices are {}, not integers", in[1].element);
  require(batch_dims >= 0 && batch_dims <= std::min(axis, indices.size()) &&
              data.slice(0, batch_dims) == indices.slice(0, batch_dims),
          "{} and {} do not share {} batch axes", data, indices, batch_dims);
  if (in[0].element.per_axis()) unsupported("it cannot take {} elements", in[0].element);
  return in[0].with_shape(
      data.slice(0, axis).joined(indices.slice(batch_dims)).joined(data.slice(axis + 1)));
}

void Gather::reference(Inputs in, Outputs out) const {
  const Lines lines(in[0].shape(), axis);
  const int64_t per_batch = in[0].shape().slice(batch_dims, axis).product();
  const int64_t block = lines.inner * static_cast<int64_t>(size_of(in[0].dtype()));
  const Scratch<int64_t> indices(in[1].shape().slice(batch_dims).product());
  const std::byte* data = in[0].bytes().data();
  std::byte* target = out[0].bytes().data();
  for (int64_t outer = 0; outer < lines.outer; ++outer) {
    if (outer % per_batch == 0) load(in[1], {outer / per_batch * std::ssize(indices)}, indices);
    for (const int64_t index : indices) {
      const int64_t row = outer * lines.length + checked_index(index, lines.length);
      target = std::copy_n(data + row * block, block, target);
    }
  }
}

}  // namespace twite::ops
