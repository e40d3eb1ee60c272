// Fourier transforms, and the windows and filter banks that go with them.
#include <cmath>
#include <numbers>

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

// Signals are [..., N, 1] if real and [..., N, 2] if complex.
Value transform(Value signal, int64_t length, bool inverse) {
  require(length > 0, "the length is {}", length);
  require(signal.dim(-1) == 1 || signal.dim(-1) == 2, "{} is neither real nor complex",
          signal.shape());
  return emit(ops::Fourier{inverse}, {resized(resized(signal, -2, length), -1, 2)});
}

Value lower_half(Value spectrum) { return resized(spectrum, -2, spectrum.dim(-2) / 2 + 1); }

// Each missing frequency is the conjugate of one that is given, and adds as much to the real part.
Value real_inverse(Value half, int64_t length) {
  half = resized(half, -2, length / 2 + 1);
  const Value twice = iota(half.graph(), half.dim(-2), 0, 2, 2);
  const Value is_paired = binary(Fn2::kAnd, compare(Relation::kGreater, twice, 0),
                                 compare(Relation::kLess, twice, static_cast<double>(length)));
  return resized(transform(half * (cast(is_paired, half.dtype()) + 1), length, true), -1, 1);
}

Lowering dft(Call& call) {
  const int64_t usual_axis = call.opset() < 20 ? call.integer("axis", 1) : -2;
  return [=, inverse = call.flag("inverse"), onesided = call.flag("onesided")](In in) {
    need({in[1], in[2]});
    const int axis = normalize_axis(in[2] ? known_integer(in[2]) : usual_axis, in[0].rank());
    require(axis < in[0].rank() - 1, "the last axis holds real and imaginary parts");
    const Value x = move_axis(widen(in[0]), axis, -2);
    const bool to_real = inverse && onesided;
    const int64_t length = in[1] ? known_integer(in[1]) : to_real ? 2 * x.dim(-2) - 2 : x.dim(-2);
    Value y = to_real ? real_inverse(x, length) : transform(x, length, inverse);
    if (onesided && !inverse) y = lower_half(y);
    return cast(move_axis(y, -2, axis), in[0].dtype());
  };
}

// (signal [B, N, 1 or 2], step, window if any, frame length if any)
Lowering stft(Call& call) {
  return [onesided = call.flag("onesided", true)](In in) {
    need({in[1], in[3]});
    // PyTorch exports a real signal without the last axis.
    const Value x = widen(in[0].rank() == 2 ? unsqueeze(in[0], {2}) : in[0]);
    const int64_t step = known_integer(in[1]);
    const int64_t length = in[3] ? known_integer(in[3]) : in[2] ? in[2].dim(0) : x.dim(1);
    require(x.rank() == 3 && step > 0 && length > 0 && length <= x.dim(1),
            "frames of {}, {} apart, do not fit signal {}", length, step, x.shape());
    const Value starts = iota(in.graph, (x.dim(1) - length) / step + 1, 0, 2, step);
    Value frames = gather(x, starts + iota(in.graph, length), 1);
    if (in[2]) frames = frames * reshape(widen(in[2]), {length, 1});
    const Value y = transform(frames, length, false);
    return cast(onesided ? lower_half(y) : y, in[0].dtype());
  };
}

DType read_output_type(Call& call) {
  return first_known(call.dtype("output_datatype"), DType::kF32);
}

// a0 - a1 * cos(t) + a2 * cos(2 t), over one turn.
Lowering cosine_window(Call& call, double a0, double a1, double a2) {
  return [=, dtype = read_output_type(call), periodic = call.flag("periodic", true)](In in) {
    const int64_t size = known_integer(in[0]);
    require(size >= 0, "the size is {}", size);
    const double step = 2 * std::numbers::pi / static_cast<double>(periodic ? size : size - 1);
    const Value t = cast(iota(in.graph, size), DType::kF64) * step;
    return cast(a0 - unary(Fn::kCos, t) * a1 + unary(Fn::kCos, t * 2) * a2, dtype);
  };
}

Lowering hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F), 0);
}

// (bands, DFT length, sample rate, lowest and highest frequency): triangles between whole bins
// that are evenly spaced in mels, the logarithm of 700 Hz more than the frequency.
Lowering mel_weights(Call& call) {
  return [dtype = read_output_type(call)](In in) {
    need({in[0], in[1], in[2], in[3], in[4]});
    const int64_t bands = known_integer(in[0]);
    const int64_t length = known_integer(in[1]);
    require(bands >= 0 && length >= 0, "cannot make {} bands of {} bins", bands, length);
    const auto real = [](Value x) { return cast(x, DType::kF64); };
    const Value low = real(in[3]) + 700;
    const int64_t count = checked_add(bands, 2);
    const Value share = real(iota(in.graph, count)) / static_cast<double>(count);
    const Value hertz = low * binary(Fn2::kPow, (real(in[4]) + 700) / low, share) - 700;
    const Value edges = unary(Fn::kFloor, hertz * (real(in[1]) + 1) / real(in[2]));

    const Value bin = real(iota(in.graph, length / 2 + 1, 0, 2));
    const Value peak = slice(edges, 0, 1, bands);
    const Value foot = select(compare(Relation::kLess, bin, peak), slice(edges, 0, 0, bands),
                              slice(edges, 0, 2, bands));
    const Value is_flat = compare(Relation::kEqual, foot, peak);
    const Value is_peak = real(compare(Relation::kEqual, bin, peak));
    return cast(select(is_flat, is_peak, relu((bin - foot) / (peak - foot))), dtype);
  };
}

}  // namespace

void add_signals(Operators& table) {
  table.add("BlackmanWindow", 1, [](Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); });
  table.add("DFT", 3, dft);
  table.add("HammingWindow", 1, hamming_window);
  table.add("HannWindow", 1, [](Call& call) { return cosine_window(call, 0.5, 0.5, 0); });
  table.add("MelWeightMatrix", 5, mel_weights);
  table.add("STFT", 4, stft);
}

}  // namespace twite::onnx
