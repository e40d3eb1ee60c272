#include "backends/cpu/mul_rows.h"

#include <bit>
#include <cstring>

#include "backends/cpu/nest.h"
#include "base/buffer.h"

namespace twite::cpu {
namespace {

constexpr ptrdiff_t kLine = kAlignment;  // No vector is wider.

// One row, whose ends pass through the stack.
void run_row(const MulRows& mul, Box row, bool streams) {
  const auto [count, to_step, a_step, b_step] = row.columns;
  const ptrdiff_t lanes = mul.family.vector_bytes >> std::countr_zero(size_t(to_step));
  alignas(kLine) std::byte a[kLine] = {}, b[kLine] = {}, to[kLine];
  const auto repeat = [](const std::byte*& from, ptrdiff_t size, std::byte* line) {
    uint64_t word = 0;
    std::memcpy(&word, from, size);
    for (; size < 8; size *= 2) word |= word << 8 * size;
    for (ptrdiff_t i = 0; i < kLine; i += 8) std::memcpy(line + i, &word, 8);
    from = line;
  };
  if (a_step == 0) repeat(row.a, mul.sizes.a, a);
  if (b_step == 0) repeat(row.b, mul.sizes.b, b);

  const auto run = [&](ptrdiff_t length, bool is_aligned) {
    const ptrdiff_t rest = length & (lanes - 1);
    if (length > rest)
      mul.kernel(mul.parameters, {row.to, row.a, row.b, length >> std::countr_zero(size_t(lanes)),
                                  lanes * row.columns.a, lanes * row.columns.b, is_aligned});
    row = advanced(row, row.columns, length - rest);
    if (rest == 0) return;
    std::copy_n(row.a, rest * row.columns.a, a);
    std::copy_n(row.b, rest * row.columns.b, b);
    mul.kernel(mul.parameters, {to, a, b, 1});
    std::copy_n(to, rest * row.columns.to, row.to);
    row = advanced(row, row.columns, rest);
  };
  const auto gap = static_cast<ptrdiff_t>(-reinterpret_cast<uintptr_t>(row.to) % kLine);
  if (!streams || gap % to_step != 0) return run(count, false);
  // Only whole lines are streamed: one that is also stored to would go to memory and back.
  const ptrdiff_t head = gap / to_step, body = (count * to_step - gap) / kLine * kLine / to_step;
  run(head, false);
  run(body, true);
  run(count - head - body, false);
}

// Short rows, such as the three colours of a picture, are gathered into long ones.
void run_short_rows(const MulRows& mul, const Box& plane) {
  constexpr ptrdiff_t kBlock = 4096;
  alignas(kLine) std::byte blocks[3][kBlock];
  const ptrdiff_t width = plane.columns.count, height = kBlock / (width * mul.sizes.to);
  const auto copy = [&](ptrdiff_t size) {
    return mul.copies.by_size[std::countr_zero(size_t(size))];
  };
  for (ptrdiff_t top = 0; top < plane.rows.count; top += height) {
    const Box part = advanced(plane, plane.rows, top);
    const ptrdiff_t rows = std::min(height, plane.rows.count - top);
    const auto dense = [&](const std::byte* from, ptrdiff_t Loop::* of, std::byte* block) {
      const ptrdiff_t size = mul.sizes.*of, down = part.rows.*of, across = part.columns.*of;
      if (across == size && down == width * size) return from;
      if (top == 0 || down != 0) {
        copy(size)({block, from, nullptr, {}, {rows, width * size, down}, {width, size, across}});
      }
      return static_cast<const std::byte*>(block);
    };
    const ptrdiff_t size = mul.sizes.to;
    const bool scatters = part.rows.to != width * size;
    Box row{scatters ? blocks[2] : part.to,
            dense(part.a, &Loop::a, blocks[0]),
            dense(part.b, &Loop::b, blocks[1]),
            {},
            {},
            mul.sizes};
    row.columns.count = rows * width;
    run_row(mul, row, false);
    if (!scatters) continue;
    copy(size)(
        {part.to, row.to, nullptr, {}, {rows, part.rows.to, width * size}, {width, size, size}});
  }
}

}  // namespace

void MulRows::operator()(const Box& whole) const {
  constexpr ptrdiff_t kShortRow = 512, kLongRow = 4 << 10, kLongRun = 32 << 10;
  constexpr int64_t kBeyondCaches = 24 << 20;
  Box box = whole;
  box.columns.to = sizes.to;  // A lone element has no stride.
  const ptrdiff_t row_bytes = box.columns.count * sizes.to;
  // An ordinary store first reads its line, which is a quarter of all the traffic.
  const bool streams = int64_t{sizes.count} * (sizes.to + sizes.a + sizes.b) >= kBeyondCaches &&
                       row_bytes >= kLongRow && box.rows.count * row_bytes >= kLongRun &&
                       box.to != box.a && box.to != box.b;
  for (ptrdiff_t p = 0; p < box.planes.count && row_bytes > 0; ++p) {
    const Box plane = advanced(box, box.planes, p);
    if (row_bytes < kShortRow && box.rows.count > 1) {
      run_short_rows(*this, plane);
      continue;
    }
    for (ptrdiff_t r = 0; r < box.rows.count; ++r) {
      run_row(*this, advanced(plane, box.rows, r), streams);
    }
  }
  if (streams) family.finish_streams();
}

}  // namespace twite::cpu
