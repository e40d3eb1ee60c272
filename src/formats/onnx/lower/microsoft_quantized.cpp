// What ONNX Runtime's quantizers write in the com.microsoft domain.
#include "formats/onnx/lower/quantization.h"

namespace twite::onnx {
namespace {

// Operand `index`, whose scale and zero point follow it.
Value operand(In in, size_t index) { return attach(in[index], in[index + 1], in[index + 2]); }

// The type of the result, from the scale at `index` and the zero point after it.
Element result(In in, size_t index, Value like) {
  return quantized(in[index + 1] ? in[index + 1].dtype() : like.dtype(), in[index], in[index + 1]);
}

// Adapts an operator on channels-first `in[0]` to the attribute `channels_last`.
Lowering in_either_layout(Call& call, Lowering lower) {
  if (!call.flag("channels_last")) return lower;
  return [lower = std::move(lower)](In in) {
    require(!in.values.empty(), "an input is missing");
    std::vector<Value> operands(in.values.begin(), in.values.end());
    operands[0] = to_channels_first(operands[0]);
    return to_channels_last(lower({in.graph, operands}).values[0]);
  };
}

Value arithmetic(Fn2 function, In in) {
  return detach(emit(ops::Binary{.function = function, .output = result(in, 6, in[0])},
                     {operand(in, 0), operand(in, 3)}));
}

Lowering activation(Fn function, float alpha = 0) {
  return [=](In in) {
    return detach(emit(ops::Unary{function, alpha, 0, result(in, 3, in[0])}, {operand(in, 0)}));
  };
}

Lowering average_pool(Call& call) {
  using enum ops::AveragePool::Divisor;
  const ops::AveragePool op{read_window(call), read_padding(call),
                            call.flag("count_include_pad") ? kWithPadding : kInside};
  return in_either_layout(call, [op](In in) {
    ops::AveragePool pool = op;
    pool.output = result(in, 3, in[0]);
    return detach(to_channels_first(emit(pool, {to_channels_last(operand(in, 0))})));
  });
}

Lowering global_average_pool(Call& call) {
  return in_either_layout(call, [](In in) {
    const Value x = to_channels_last(operand(in, 0));
    return detach(to_channels_first(
        reduce(Fold::kMean, x, Dims::range(1, x.rank() - 1), true, result(in, 3, x))));
  });
}

Lowering reduce_mean(Call& call) {
  return [axes = call.dims("axes"), keeps = call.flag("keepdims", true)](In in) {
    return detach(reduce(Fold::kMean, operand(in, 0), axes_or_all(axes, in[0].rank()), keeps,
                         result(in, 3, in[0])));
  };
}

Lowering concatenate(Call& call) {
  return [axis = call.integer("axis")](In in) {
    const Element output = result(in, 0, in[2]);
    std::vector<Value> parts;
    for (size_t i = 2; i < in.values.size(); i += 3) {
      parts.push_back(quantize(operand(in, i), output));
    }
    return detach(concat(std::move(parts), axis));
  };
}

// Before opset 13, all axes from `axis` on are one.
Lowering softmax(Call& call) {
  return [merges = call.integer("opset") < 13, listed = call.integer("axis", -1)](In in) {
    const Shape& shape = in[0].shape();
    const int axis = normalize_axis(listed, shape.size());
    const Shape rows = merges ? shape.slice(0, axis).joined({shape.slice(axis).product()}) : shape;
    const ops::Softmax op{.axis = axis, .output = result(in, 3, in[0])};
    return detach(reshape(emit(op, {reshape(operand(in, 0), rows)}), shape));
  };
}

Value where(In in) {
  const Element output = result(in, 7, in[1]);
  return detach(select(in[0], quantize(operand(in, 1), output), quantize(operand(in, 4), output)));
}

// (a, scale, zero, b, scale, zero, bias, scale and zero of a result that is not float)
Lowering gemm(Call& call) {
  return [alpha = call.real("alpha", 1), transpose_a = call.flag("transA"),
          transpose_b = call.flag("transB")](In in) {
    need({in[1], in[2], in[4], in[5], in[7], in[8]});
    const Value a = attach(transpose_a ? transpose(in[0], {1, 0}) : in[0], in[1] * alpha, in[2]);
    const Value b = attach(in[3], in[4], in[5], transpose_b ? 0 : 1);
    const Element output = in[7] ? result(in, 7, a) : DType::kF32;
    const int64_t columns = b.dim(transpose_b ? 0 : 1);
    const Value c = in[6];
    if (!c || c.rank() < 2 || c.dim(0) == 1) {
      return detach(emit(ops::MatMul{transpose_b, {}, output},
                         {a, b, c ? broadcast(reshape(c, {-1}), {columns}) : c}));
    }
    return detach(through_float({&c, 1}, output, [&](Values) {
      const Value sums = emit(ops::MatMul{transpose_b, {}, DType::kI32}, {a, b}) + c;
      return cast(sums, DType::kF32) * (in[1] * alpha * in[4]);
    }));
  };
}

// (a, b, scale of b, zero of b, bias)
Value dynamic_matmul(In in) {
  const std::vector<Value> a = quantize_dynamically(in[0]);
  return real_product(a[0], in[1], a[1], in[2], a[2], in[3], in[4]);
}

// Fields of `bits` bits along the last axis, lowest first, as f32. The first `count` are kept.
Value unpack(Value bytes, int64_t bits, int64_t count) {
  require(bytes.dtype() == DType::kU8, "packed data is {}, not uint8", bytes.dtype());
  std::vector<double> fields;
  for (int64_t byte = 0; byte < 256; ++byte) {
    for (int64_t shift = 0; shift < 8; shift += bits) {
      fields.push_back(static_cast<double>((byte >> shift) % (1 << bits)));
    }
  }
  const Value table =
      bytes.graph().add_constant(Tensor::from_reals({DType::kF32, {256, 8 / bits}}, fields));
  const Shape shape = bytes.shape().with(bytes.rank() - 1, bytes.dim(-1) * 8 / bits);
  return slice(reshape(gather(table, cast(bytes, DType::kI32)), shape), -1, 0, count);
}

// Blocks of `size` along `axis` of f32 `stored` share a scale and a zero point.
Value dequantize_blocks(Value stored, Value scales, Value zeros, int axis, int64_t size) {
  const int64_t length = stored.dim(axis);
  const int64_t blocks = scales.dim(axis);
  require(blocks == (length + size - 1) / size, "{} scales do not suit {} values in blocks of {}",
          blocks, length, size);
  const Dims none = Dims::filled(stored.rank(), 0);
  const Value whole = pad(stored, none, none.with(axis, checked_mul(blocks, size) - length));
  Shape blocked = whole.shape().with(axis, blocks);
  blocked.insert(axis + 1, size);
  const auto spread = [&](Value x) { return x.rank() == 0 ? x : unsqueeze(x, {axis + 1}); };
  const Value reals = (reshape(whole, blocked) - spread(zeros)) * spread(widen(scales));
  return slice(reshape(reals, whole.shape()), axis, 0, length);
}

struct Packing {
  Packing(Call& call, std::optional<int64_t> usual_block_size)
      : bits(call.integer("bits", 4)), block_size(call.integer("block_size", usual_block_size)) {
    if (bits != 2 && bits != 4 && bits != 8) unsupported("{} bits; supported are 2, 4 and 8", bits);
    require(block_size > 0 && block_size <= INT32_MAX, "the block size is {}", block_size);
  }

  double middle() const { return 1 << (bits - 1); }

  int64_t bits;
  int64_t block_size;
};

// (a, b [N, blocks, bytes], scales, zero points, block of each row of b, bias)
Lowering matmul_n_bits(Call& call) {
  call.ignore({"accuracy_level"});  // It allows less precision, and asks for none.
  if (call.flag("weight_prepacked")) unsupported("weights packed for a GPU are not supported");
  return [packing = Packing(call, {}), k = call.integer("K"), n = call.integer("N")](In in) {
    const Value scales = widen(reshape(in[2], {n, -1}));
    const Value stored = unpack(reshape(in[1], {n, -1}), packing.bits, k);
    Value zeros = in[3] ? widen(reshape(in[3], {n, -1})) : scalar_like(stored, packing.middle());
    if (!is_float(zeros.dtype())) zeros = unpack(zeros, packing.bits, scales.dim(1));
    const auto by_index = [&](Value x) {
      return x.rank() == 0 ? x : gather(x, slice(in[4], 0, 0, k), 1);
    };
    const Value weights = in[4] ? (stored - by_index(zeros)) * by_index(scales)
                                : dequantize_blocks(stored, scales, zeros, 1, packing.block_size);
    const Value a = in[0].rank() == 1 ? unsqueeze(in[0], {0}) : in[0];
    const Value y = emit(ops::MatMul{.transpose_b = true}, {a, cast(weights, a.dtype()), in[5]});
    return reshape(y, in[0].shape().with(in[0].rank() - 1, n));
  };
}

// (table, indices, scales, zero points). A table of bytes packs several values into each.
Lowering gather_blocks(Call& call) {
  return [packing = Packing(call, 128), is_packed = !call.is_narrow(0),
          gathered = call.integer("gather_axis", 0),
          blocked = call.integer("quantize_axis", 1)](In in) {
    const int rows = normalize_axis(gathered, in[0].rank());
    const int axis = normalize_axis(blocked, in[0].rank());
    require(!is_packed || axis == in[0].rank() - 1, "packed blocks must lie along the last axis");
    // Only the rows that are asked for are unpacked, unless the blocks run across them.
    const auto pick = [&](Value x) { return rows == axis ? x : gather(x, in[1], rows); };
    const auto numbers = [&](Value x, int64_t count) {
      return is_packed ? unpack(pick(x), packing.bits, count) : cast(pick(x), DType::kF32);
    };
    const Value stored = numbers(in[0], in[0].dim(-1) * 8 / packing.bits);
    const Value zeros = in[3] ? numbers(in[3], in[2].dim(-1))
                              : scalar_like(stored, is_packed ? packing.middle() : 0);
    const Value y =
        dequantize_blocks(stored, pick(in[2]), zeros, axis > rows ? axis + in[1].rank() - 1 : axis,
                          packing.block_size);
    return cast(rows == axis ? gather(y, in[1], rows) : y, in[2].dtype());
  };
}

}  // namespace

void add_microsoft_quantized(Operators& table) {
  table.add("com.microsoft.DequantizeLinear", 3, table.reader("DequantizeLinear"));
  table.add("com.microsoft.DynamicQuantizeMatMul", 5, dynamic_matmul);
  table.add("com.microsoft.GatherBlockQuantized", 4, gather_blocks);
  table.add("com.microsoft.MatMulIntegerToFloat", 7,
            [](In in) { return real_product(in[0], in[1], in[2], in[3], in[4], in[5], in[6]); });
  table.add("com.microsoft.MatMulNBits", 6, matmul_n_bits);
  table.add("com.microsoft.NhwcMaxPool", 1, [](Call& call) -> Lowering {
    return [op = ops::MaxPool{read_window(call), read_padding(call)}](In in) {
      return emit(op, {in[0]});
    };
  });
  table.add("com.microsoft.QGemm", 9, gemm);
  table.add("com.microsoft.QLinearAdd", 8, [](In in) { return arithmetic(Fn2::kAdd, in); });
  table.add("com.microsoft.QLinearAveragePool", 5, average_pool);
  table.add("com.microsoft.QLinearConcat", Arity::kAny, concatenate);
  table.add("com.microsoft.QLinearConv", 9, [conv = table.reader("QLinearConv")](Call& call) {
    return in_either_layout(call, conv(call));
  });
  table.add("com.microsoft.QLinearGlobalAveragePool", 5, global_average_pool);
  table.add("com.microsoft.QLinearLeakyRelu", 5,
            [](Call& call) { return activation(Fn::kLeakyRelu, call.real("alpha", 0.01F)); });
  table.add("com.microsoft.QLinearMul", 8, [](In in) { return arithmetic(Fn2::kMul, in); });
  table.add("com.microsoft.QLinearReduceMean", 5, reduce_mean);
  table.add("com.microsoft.QLinearSigmoid", 5, [](Call&) { return activation(Fn::kSigmoid); });
  table.add("com.microsoft.QLinearSoftmax", 5, softmax);
  table.add("com.microsoft.QLinearWhere", 9, where);
  table.add("com.microsoft.QuantizeLinear", 3, table.reader("QuantizeLinear"));
}

}  // namespace twite::onnx
