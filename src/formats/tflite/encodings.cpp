#include "formats/tflite/encodings.h"

#include <cstring>

namespace twite::tflite {
namespace {

std::vector<int64_t> integers(schema::SparseIndexVector kind, const void* table) {
  const auto widen = [](const auto* vector) {
    const auto values = items(vector->values());
    return std::vector<int64_t>(values.begin(), values.end());
  };
  using enum schema::SparseIndexVector;
  if (table != nullptr) {
    if (kind == Int32Vector) return widen(static_cast<const schema::Int32Vector*>(table));
    if (kind == Uint16Vector) return widen(static_cast<const schema::Uint16Vector*>(table));
    if (kind == Uint8Vector) return widen(static_cast<const schema::Uint8Vector*>(table));
  }
  fail("a sparse axis has no indices");
}

// A tree with a level for each axis, and for each axis of a block. Its leaves are the values.
class SparseTree {
 public:
  SparseTree(const Shape& shape, const schema::SparsityParameters& format) {
    const Dims order = dims(format.traversal_order());
    const Dims blocked = dims(format.block_map());
    const auto stored = items(format.dim_metadata());
    require(is_permutation(order) && order.size() == shape.size() + blocked.size() &&
                order.size() == std::ssize(stored),
            "the sparse axes {} do not fit the shape {}", order, shape);

    Dims sizes = shape;
    Dims strides = strides_of(shape);
    for (int64_t axis : blocked) {
      const int64_t size = stored[inverse_permutation(order)[sizes.size()]]->dense_size();
      require(axis >= 0 && axis < shape.size() && size > 0 && sizes[axis] % size == 0,
              "blocks of {} do not fit axis {} of {}", size, axis, shape);
      sizes.push_back(size);
      strides.push_back(strides[axis]);
      sizes[axis] /= size;
      strides[axis] *= size;
    }
    for (int i = 0; i < order.size(); ++i) {
      add_level(*stored[i], {sizes[order[i]], strides[order[i]]});
    }
  }

  int64_t leaves() const { return leaves_; }

  // Calls visit(leaf, position in the dense tensor).
  template <class Visit>
  void walk(const Visit& visit, size_t depth = 0, int64_t node = 0, int64_t position = 0) const {
    if (depth == levels_.size()) return visit(node, position);
    const Level& level = levels_[depth];
    const bool dense = level.segments.empty();
    const int64_t first = dense ? node * level.size : level.segments[node];
    const int64_t last = dense ? first + level.size : level.segments[node + 1];
    for (int64_t child = first; child < last; ++child) {
      const int64_t index = dense ? child - first : level.indices[child];
      walk(visit, depth + 1, child, position + index * level.stride);
    }
  }

 private:
  struct Level {
    int64_t size;
    int64_t stride;
    std::vector<int64_t> segments;  // Where each parent's children start. Empty if all are there.
    std::vector<int64_t> indices;
  };

  void add_level(const schema::DimensionMetadata& stored, Level level) {
    if (stored.format() == schema::DimensionType::DENSE) {
      leaves_ = checked_mul(leaves_, level.size);
    } else {
      const auto& segments = level.segments =
          integers(stored.array_segments_type(), stored.array_segments());
      const auto& indices = level.indices =
          integers(stored.array_indices_type(), stored.array_indices());
      require(std::ssize(segments) == leaves_ + 1 && segments.front() == 0 &&
                  segments.back() == std::ssize(indices) &&
                  std::is_sorted(segments.begin(), segments.end()),
              "the segments of sparse axis {} are inconsistent", levels_.size());
      for (int64_t index : indices) {
        require(index >= 0 && index < level.size, "sparse index {} is not below {}", index,
                level.size);
      }
      leaves_ = std::ssize(indices);
    }
    levels_.push_back(std::move(level));
  }

  std::vector<Level> levels_;
  int64_t leaves_ = 1;
};

}  // namespace

int64_t count_listed(const Shape& shape, const schema::SparsityParameters& format) {
  return SparseTree(shape, format).leaves();
}

Constant::Ptr unpacked(const Constant::Ptr& bytes, const Type& type, int bits, bool is_signed) {
  const Digest digest = bytes->digest().with("unpacked").with(is_signed ? -bits : bits);
  return Constant::lazy(type, digest, [=] {
    const Tensor packed = bytes->load();
    const uint8_t* in = packed.as<uint8_t>().data();
    const int sign = is_signed ? 1 << (bits - 1) : 0;
    Tensor tensor(type);
    for (int64_t bit = 0; std::byte & out : tensor.bytes()) {
      const int field = (in[bit / 8] >> (bit % 8)) & ((1 << bits) - 1);
      out = static_cast<std::byte>((field ^ sign) - sign);
      bit += bits;
    }
    return tensor;
  });
}

Constant::Ptr densified(const Constant::Ptr& values, const Type& type,
                        const schema::SparsityParameters& format, const File& file) {
  const Digest place = file.source().digest_of({reinterpret_cast<const std::byte*>(&format), 1});
  return Constant::lazy(type, values->digest().with(place),
                        [values, type, &format, owner = file.source().file] {
                          const Tensor listed = values->load();
                          Tensor tensor = Tensor::zeros(type.with_element(type.dtype()));
                          tensor.type = type;
                          const size_t size = size_of(type.dtype());
                          const std::byte* in = listed.bytes().data();
                          std::byte* out = tensor.bytes().data();
                          SparseTree(type.shape, format).walk([&](int64_t leaf, int64_t position) {
                            std::memcpy(out + position * size, in + leaf * size, size);
                          });
                          return tensor;
                        });
}

Constant::Ptr dequantized(const Constant::Ptr& stored, const Shape& block,
                          const Constant::Ptr& scales, const Constant::Ptr& zero_points) {
  const Shape& shape = stored->type().shape;
  require(block.size() == shape.size() && !shape.empty() &&
              *std::min_element(block.begin(), block.end()) > 0,
          "blocks of {} do not fit {}", block, shape);
  Shape blocks = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    blocks[axis] = (shape[axis] + block[axis] - 1) / block[axis];
  }
  Digest digest = stored->digest().with(to_string(block));
  for (const Constant::Ptr& parameters : {scales, zero_points}) {
    if (!parameters) continue;
    require(parameters->type().elements() == blocks.product(),
            "{} does not have an entry for each of {} blocks", parameters->type(), blocks);
    digest = digest.with(parameters->digest());
  }

  return Constant::lazy({DType::kF32, shape}, digest, [=] {
    const Tensor integers = stored->load();
    const std::vector<double> scale = to_reals(scales->load());
    const std::vector<double> zero =
        zero_points ? to_reals(zero_points->load()) : std::vector<double>(scale.size());
    Tensor tensor({DType::kF32, shape});
    const std::span<float> out = tensor.as<float>();
    const Dims strides = strides_of(shape);
    const Dims block_strides = strides_of(blocks);
    const int64_t width = shape.back();
    for (int64_t start = 0; start < std::ssize(out); start += width) {
      int64_t first = 0;
      for (int axis = 0; axis < shape.size(); ++axis) {
        first += start / strides[axis] % shape[axis] / block[axis] * block_strides[axis];
      }
      const std::vector<double> row = to_reals(
          {{integers.dtype(), {width}}, &integers.bytes()[start * size_of(integers.dtype())]});
      for (int64_t i = 0; i < width; ++i) {
        const int64_t entry = first + i / block.back();
        out[start + i] = static_cast<float>((row[i] - zero[entry]) * scale[entry]);
      }
    }
    return tensor;
  });
}

}  // namespace twite::tflite
