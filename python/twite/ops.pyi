# scripts/ops-stub writes this file from the catalogue.
# ruff: noqa: E501
# fmt: off
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike

from twite._operands import DType
from twite._operands import Quantized as Quantized
from twite._operands import QuantizedType as QuantizedType
from twite._operands import Spec as Spec
from twite._operator import Operator as Operator
from twite._operator import Status as Status

class _DLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

Operand: TypeAlias = ArrayLike | Quantized | _DLPack

def abs(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The magnitude of x.'
def activation(x: Operand, function: Literal['identity', 'linear', 'relu', 'bounded_relu', 'lu_bounded_relu', 'leaky_relu', 'abs', 'square', 'logistic', 'tanh', 'soft_relu', 'elu', 'hard_swish', 'swish', 'gelu', 'sqrt'], alpha: float | None = None, beta: float | None = None, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'One of sixteen functions of each float or quantized element.'
def add(a: Operand, b: Operand, dtype: DType | None = None, overflow: Literal['saturate', 'wrap'] = 'saturate', *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a + b. Plain integers saturate or wrap; quantized ones always saturate.'
def add_mul_add(a: Operand, b: Operand, scale: Operand, shift: Operand, clamp: float | Sequence[float] | None = None, dtype: DType | None = None, with_sum: bool = False, sum_dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '(a + b) * scale + shift, clamped; and a + b too if asked for.'
def arange(start: float, stop: float, step: float = 1.0, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'start, start + step and so on, short of stop; float32 by default.'
def argmax(x: Operand, axis: int = -1, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The first position of the largest along an axis.'
def argmin(x: Operand, axis: int = -1, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The first position of the smallest along an axis.'
def attention(queries: Operand, keys: Operand, values: Operand, mask: Operand | None = None, scale: float | None = None, causal: bool = False, window: int | None = None, first_position: int = 0, softcap: float = 0.0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Scaled dot-product attention of queries [B, H, S, D] to keys and values [B, G, T, ...].'
def average_pool(x: Operand, size: int | Sequence[int], strides: int | Sequence[int] | None = None, dilations: int | Sequence[int] = 1, padding: Literal['explicit', 'same_upper', 'same_lower'] = 'explicit', pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, count_padding: bool = False, dtype: DType | None = None, ceil_mode: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The mean of each window, over 1 to 3 axes.'
def batch_norm(x: Operand, mean: Operand, variance: Operand, scale: Operand | None = None, shift: Operand | None = None, epsilon: float = 1e-05, clamp: float | Sequence[float] | None = None, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '(x - mean) / sqrt(variance + epsilon) * scale + shift, by channel.'
def batch_to_space(x: Operand, block: int | Sequence[int], crop_before: int | Sequence[int] = 0, crop_after: int | Sequence[int] = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Interleaves images into blocks of pixels, then crops.'
def bitwise_and(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a & b.'
def bitwise_not(x: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '~x.'
def bitwise_or(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a | b.'
def bitwise_xor(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a ^ b.'
def broadcast_to(x: Operand, shape: int | Sequence[int], *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Repeats axes of size 1 to make a shape.'
def cast(x: Operand, dtype: DType, overflow: Literal['saturate', 'wrap'] = 'saturate', shift_bits: int = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Stored numbers as another type. Floats round towards zero. Integers shift left as they widen, and right as they narrow.'
def ceil(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'x, rounded up.'
def channel_shuffle(x: Operand, groups: int, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Interleaves the groups of the last axis.'
def complex_mul(a: Operand, b: Operand, activation: Literal['identity', 'linear', 'relu', 'bounded_relu', 'lu_bounded_relu', 'leaky_relu', 'abs', 'square', 'logistic', 'tanh', 'soft_relu', 'elu', 'hard_swish', 'swish', 'gelu', 'sqrt'] | None = None, backend: str = 'cpu', *, alpha: float | None = None, beta: float | None = None, out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a * b for complex64, or for floats with a last axis of (real, imaginary).'
def concat(parts: Sequence[Operand], axis: int = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Joins the parts along an axis.'
def conv(x: Operand, weights: Operand, bias: Operand | None = None, strides: int | Sequence[int] = 1, dilations: int | Sequence[int] = 1, padding: Literal['explicit', 'same_upper', 'same_lower'] = 'explicit', pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, groups: int = 1, clamp: float | Sequence[float] | None = None, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Convolves x [N, spatial..., C] with weights [O, size..., C / groups], over 1 to 3 axes.'
def convert_dense_weights(weights: Operand, channels: int, to: Literal['channels_last', 'channels_first'] = 'channels_last', *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Reorders weights [outputs, inputs] for images that are flattened in the other layout.'
def copy(x: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'x as it is; with strides, in another layout.'
def cos(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The cosine.'
def crop(x: Operand, first: int | Sequence[int], last: int | Sequence[int], fill: float = 0.0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The pixels from first to last inclusive, which may run backwards or outside.'
def crop_and_resize(images: Operand, boxes: Operand, indices: Operand, size: int | Sequence[int], mode: Literal['linear', 'nearest'] = 'linear', fill: float = 0.0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Resamples boxes (y, x, y, x), in fractions of the images that indices name, to floats.'
def decode_detections(encodings: Operand, scores: Operand, anchors: Operand, limit: int, divisors: float | Sequence[float] = (10.0, 10.0, 5.0, 5.0), max_overlap: float = 0.5, min_score: float = 0.0, classes_per_box: int = 1, limit_per_class: int | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    "An SSD's boxes (y, x, y, x), classes, scores and count, from anchors (y, x, height, width)."
def dense(x: Operand, weights: Operand, bias: Operand | None = None, clamp: float | Sequence[float] | None = None, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'A fully connected layer on the last axis, with weights [outputs, inputs].'
def depth_to_space(x: Operand, block: int, channel_major: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Spreads channels over square blocks of pixels.'
def dequantize(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Quantized numbers as floats; float32 by default.'
def div(a: Operand, b: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a / b. Integers round towards zero.'
def equal(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a == b.'
def erf(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The error function.'
def exp(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'e to the power of x.'
def fft(x: Operand, axis: int = -1, inverse: bool = False, real: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The Fourier transform of complex64, of floats with a last axis of (real, imaginary), or of real floats, which gain that axis. The inverse divides by the length.'
def fft2(x: Operand, axes: int | Sequence[int] = (-2, -1), inverse: bool = False, real: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'As fft, along two axes.'
def fill_border(x: Operand, before: int | Sequence[int], after: int | Sequence[int], mode: Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap'] = 'constant', fill: float | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Replaces the border of x with the padding of what is inside it.'
def flatten(x: Operand, axis: int = 1, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Merges the axes from `axis` on.'
def flip(x: Operand, axis: int | Sequence[int] | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Reverses the elements along one axis, several or all.'
def floor(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'x, rounded down.'
def floor_div(a: Operand, b: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a / b, rounded down.'
def fold_batch_norm(weights: Operand, mean: Operand, variance: Operand, scale: Operand | None = None, shift: Operand | None = None, bias: Operand | None = None, epsilon: float = 1e-05, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The weights [O, ...] and bias of a layer with the batch normalisation after it folded in.'
def full(shape: int | Sequence[int], value: float, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'One value throughout a shape; float32 by default.'
def gather(x: Operand, indices: Operand, axis: int = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Takes slices along an axis. An index out of range is an error.'
def gemm(a: Operand, b: Operand, c: Operand | None = None, alpha: float = 1.0, beta: float = 1.0, transpose_a: bool = False, transpose_b: bool = False, clamp: float | Sequence[float] | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'alpha * a b + beta * c, in floats, for a matrix b.'
def greater(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a > b.'
def greater_equal(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a >= b.'
def group_norm(x: Operand, scale: Operand | None = None, shift: Operand | None = None, *, groups: int, epsilon: float = 1e-05, dtype: DType | None = None, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'To zero mean and unit variance over the pixels of each group of channels.'
def gru(x: Operand, weights: Operand, recurrent_weights: Operand, bias: Operand | None = None, hidden: Operand | None = None, recurrent_bias: Operand | None = None, lengths: Operand | None = None, reset_first: bool = False, reverse: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'As rnn, with gates in the order update, reset, new.'
def in_top_k(scores: Operand, targets: Operand, k: int, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    "Whether fewer than k of each row's scores are above its target's."
def insert_zeros(x: Operand, strides: int | Sequence[int], pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Sets the pixels of x strides apart, among zeros.'
def instance_norm(x: Operand, scale: Operand | None = None, shift: Operand | None = None, epsilon: float = 1e-05, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'To zero mean and unit variance over the pixels of each channel.'
def l2_normalize(x: Operand, axis: int | Sequence[int] = -1, epsilon: float = 1e-12, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'x / max(its length along axis, epsilon).'
def l2_pool(x: Operand, size: int | Sequence[int], strides: int | Sequence[int] | None = None, dilations: int | Sequence[int] = 1, padding: Literal['explicit', 'same_upper', 'same_lower'] = 'explicit', pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, count_padding: bool = False, dtype: DType | None = None, ceil_mode: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The root of the mean square of each window, over 1 to 3 axes.'
def layer_norm(x: Operand, scale: Operand | None = None, shift: Operand | None = None, axis: int = -1, epsilon: float = 1e-05, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'To zero mean and unit variance over the axes from axis on.'
def less(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a < b.'
def less_equal(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a <= b.'
def local_response_norm(x: Operand, size: int | Sequence[int], axis: int = -1, alpha: float = 0.0001, beta: float = 0.75, bias: float = 1.0, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'x / (bias + alpha * mean square) ** beta, in a window along the axes from axis on.'
def log(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The natural logarithm.'
def log_softmax(x: Operand, axis: int = -1, beta: float = 1.0, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The logarithm of softmax.'
def logical_and(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Whether neither a nor b is zero.'
def logical_not(x: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Whether x is zero.'
def logical_or(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Whether a or b is not zero.'
def logical_xor(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Whether just one of a and b is zero.'
def lstm(x: Operand, weights: Operand, recurrent_weights: Operand, bias: Operand | None = None, hidden: Operand | None = None, cell: Operand | None = None, peepholes: Operand | None = None, norm_scales: Operand | None = None, projection: Operand | None = None, projection_bias: Operand | None = None, lengths: Operand | None = None, activation: Literal['tanh', 'relu', 'relu6', 'logistic', 'identity'] = 'tanh', coupled: bool = False, cell_clamp: float | Sequence[float] | None = None, projection_clamp: float | Sequence[float] | None = None, unprojected_dtype: DType | None = None, reverse: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'As rnn, with gates in the order input, forget, candidate, output. Also gives the last cell.'
def matmul(a: Operand, b: Operand, transpose_a: bool = False, transpose_b: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    "NumPy's matrix product, so plain integers wrap. Quantized factors give their exact sums as int32."
def max(x: Operand, axis: int | Sequence[int] | None = None, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The largest over one axis, several or all.'
def max_pool(x: Operand, size: int | Sequence[int], strides: int | Sequence[int] | None = None, dilations: int | Sequence[int] = 1, padding: Literal['explicit', 'same_upper', 'same_lower'] = 'explicit', pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, ceil_mode: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The largest element of each window, over 1 to 3 axes.'
def max_pool_with_indices(x: Operand, size: int | Sequence[int], strides: int | Sequence[int] | None = None, dilations: int | Sequence[int] = 1, padding: Literal['explicit', 'same_upper', 'same_lower'] = 'explicit', pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, ceil_mode: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The maxima, and where in the flattened x the first of each lies.'
def max_unpool(x: Operand, indices: Operand, size: int | Sequence[int], *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Zeros of the spatial size, with x at the flat indices.'
def maximum(a: Operand, b: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The larger of a and b, or NaN if either is.'
def mean(x: Operand, axis: int | Sequence[int] | None = None, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The mean over one axis, several or all. Plain integers round towards zero.'
def min(x: Operand, axis: int | Sequence[int] | None = None, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The smallest over one axis, several or all.'
def minimum(a: Operand, b: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The smaller of a and b, or NaN if either is.'
def mod(a: Operand, b: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The remainder of floor_div, which has the sign of b.'
def mul(a: Operand, b: Operand, scale: float = 1.0, dtype: DType | None = None, overflow: Literal['saturate', 'wrap'] = 'saturate', rounding: Literal['zero', 'nearest_up', 'nearest_even'] = 'zero', activation: Literal['identity', 'linear', 'relu', 'bounded_relu', 'lu_bounded_relu', 'leaky_relu', 'abs', 'square', 'logistic', 'tanh', 'soft_relu', 'elu', 'hard_swish', 'swish', 'gelu', 'sqrt'] | None = None, backend: str = 'cpu', *, alpha: float | None = None, beta: float | None = None, out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'activation(a * b * scale). Integers are exactly rounded, then saturated or wrapped.'
def neg(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '-x.'
def non_max_suppression(boxes: Operand, scores: Operand, limit: int, max_overlap: float = 0.5, min_score: float | None = None, sigma: float = 0.0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The indices, padded with -1, the scores and the count of the best distinct boxes.'
def normalize_channels(x: Operand, mean: Operand, deviation: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '(x - mean) / deviation, by channel.'
def not_equal(a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a != b.'
def pad(x: Operand, before: int | Sequence[int], after: int | Sequence[int], mode: Literal['constant', 'edge', 'reflect', 'symmetric', 'wrap'] = 'constant', fill: float | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Adds a border along each axis; by default, of zeros.'
def picture(pixels: Operand, chroma: Operand | None = None, *, size: int | Sequence[int], format: Literal['rgb', 'bgr', 'rgba', 'bgra', 'grey', 'nv12'] = 'rgb', standard: Literal['bt601', 'bt709'] = 'bt601', full_range: bool = False, mode: Literal['linear', 'nearest'] = 'linear', antialias: bool = True, letterbox: bool = False, fill: float | Sequence[float] = 0.0, to: Literal['rgb', 'bgr', 'rgba', 'bgra', 'grey'] = 'rgb', channels_first: bool = False, mean: float | Sequence[float] = 0.0, deviation: float | Sequence[float] = 1.0, dtype: DType = 'float32', return_place: bool = False, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    "8-bit pixels, or NV12's luma and chroma, stretched or letterboxed to size, as (level - mean) / deviation. With return_place, also the picture's top, left, height and width in it."
def pow(a: Operand, b: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a to the power of b.'
def prelu(x: Operand, slope: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'x, or x * slope where x is below zero.'
def prior_boxes(grid_size: int | Sequence[int], image_size: int | Sequence[int], min_sizes: float | Sequence[float], max_sizes: float | Sequence[float] | None = None, aspect_ratios: float | Sequence[float] | None = None, steps: float | Sequence[float] | None = None, offset: float = 0.5, clamp: float | Sequence[float] | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    "An SSD's anchors [rows, columns, boxes, 4], as (x, y, x, y) in fractions of the image."
def prod(x: Operand, axis: int | Sequence[int] | None = None, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The product over one axis, several or all. Plain integers give 64 bits, or wrap in dtype.'
def propose_boxes(scores: Operand, deltas: Operand, anchors: Operand, image_size: int | Sequence[int], corners: Literal['continuous', 'inclusive', 'legacy'] = 'continuous', divisors: float | Sequence[float] = (1.0, 1.0, 1.0, 1.0), max_log_growth: float = 4.135166556742356, *, stride: float, candidates: int = 6000, min_size: float = 0.0, max_overlap: float = 0.7, limit: int = 300, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The best distinct boxes, their scores and their count, from scores [H, W, anchors].'
def quantize(x: Operand, dtype: DType, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Floats or quantized numbers as the nearest of a quantized type.'
def rescale_sums(sums: Operand, bias: Operand | None = None, *, scale: float | Sequence[float], clamp: float | Sequence[float] | None = None, dtype: DType | None = None, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '(sums + bias) * scale for int32 sums, with one scale or one a column, as dtype.'
def reshape(x: Operand, shape: int | Sequence[int], *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The same elements in another shape, where -1 takes what is left.'
def resize(x: Operand, size: int | Sequence[int], mode: Literal['linear', 'nearest', 'cubic'] = 'linear', alignment: Literal['half_pixel', 'asymmetric', 'align_corners'] = 'half_pixel', *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Resamples the spatial axes to a size.'
def rms_norm(x: Operand, scale: Operand | None = None, axis: int = -1, epsilon: float = 1e-05, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'To unit mean square over the axes from axis on.'
def rnn(x: Operand, weights: Operand, recurrent_weights: Operand, bias: Operand | None = None, hidden: Operand | None = None, lengths: Operand | None = None, activation: Literal['tanh', 'relu', 'relu6', 'logistic', 'identity'] = 'tanh', reverse: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'A plain recurrent layer on x [T, B, inputs]. Gives all hidden states, and the last.'
def roi_align(images: Operand, boxes: Operand, indices: Operand, size: int | Sequence[int], scale: float = 1.0, samples: int = 0, half_pixel: bool = True, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The mean of bilinear samples in each bin of boxes (x, y, x, y).'
def roi_pool(images: Operand, boxes: Operand, indices: Operand, size: int | Sequence[int], scale: float = 1.0, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The largest pixel in each bin of boxes (x, y, x, y).'
def rotary_embedding(x: Operand, cosines: Operand, sines: Operand, interleaved: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Turns pairs along the last axis of x by angles [..., pairs].'
def round(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The nearest whole number, with ties to even.'
def rsqrt(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '1 / sqrt(x).'
def scatter_nd(x: Operand, indices: Operand, updates: Operand, combine: Literal['replace', 'add', 'sub', 'mul', 'min', 'max'] = 'replace', *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'x with an update at each row of indices, in order. One out of range is an error.'
def sign(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '-1, 0 or 1.'
def sin(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The sine.'
def slice(x: Operand, starts: int | Sequence[int], ends: int | Sequence[int], steps: int | Sequence[int] = 1, axes: int | Sequence[int] | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    "Python's start:end:step along the axes, or along the first ones."
def softmax(x: Operand, axis: int = -1, beta: float = 1.0, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'exp(beta * x) over its sum along axis.'
def space_to_batch(x: Operand, block: int | Sequence[int], pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Pads, then makes an image of each place in a block.'
def space_to_depth(x: Operand, block: int, channel_major: bool = False, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Gathers square blocks of pixels into channels.'
def split(x: Operand, count: int | None = None, sizes: int | Sequence[int] | None = None, axis: int = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Cuts an axis into count equal parts, or into parts of the given sizes.'
def sqrt(x: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The square root.'
def squared_difference(a: Operand, b: Operand, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    '(a - b) * (a - b). Plain integers wrap.'
def stack(parts: Sequence[Operand], axis: int = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Joins the parts along a new axis.'
def sub(a: Operand, b: Operand, dtype: DType | None = None, overflow: Literal['saturate', 'wrap'] = 'saturate', *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a - b. Plain integers saturate or wrap; quantized ones always saturate.'
def sum(x: Operand, axis: int | Sequence[int] | None = None, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The sum over one axis, several or all. Plain integers give 64 bits, or wrap in dtype.'
def sum_of_squares(x: Operand, axis: int | Sequence[int] | None = None, keepdims: bool = False, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The sum of x * x over one axis, several or all. Plain integers give 64 bits, or wrap in dtype.'
def tile(x: Operand, repeats: int | Sequence[int], *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Repeats x along each axis.'
def top_k(x: Operand, k: int, axis: int = -1, largest: bool = True, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The k largest or smallest along an axis, best first, and their positions.'
def transform_boxes(boxes: Operand, deltas: Operand, image_size: int | Sequence[int], corners: Literal['continuous', 'inclusive', 'legacy'] = 'continuous', divisors: float | Sequence[float] = (1.0, 1.0, 1.0, 1.0), max_log_growth: float = 4.135166556742356, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Moves and scales boxes [R, 4], as (x, y, x, y), by deltas [R, 4 K], within the image.'
def transpose(x: Operand, axes: int | Sequence[int] | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Puts the axes in the given order, or in reverse.'
def transposed_conv(x: Operand, weights: Operand, bias: Operand | None = None, strides: int | Sequence[int] = 1, dilations: int | Sequence[int] = 1, padding: Literal['explicit', 'same_upper', 'same_lower'] = 'explicit', pad_before: int | Sequence[int] = 0, pad_after: int | Sequence[int] = 0, output_size: int | Sequence[int] | None = None, output_padding: int | Sequence[int] = 0, groups: int = 1, clamp: float | Sequence[float] | None = None, dtype: DType | None = None, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'Spreads each pixel of x by weights [O, size..., C / groups]. Padding crops the result.'
def unstack(x: Operand, axis: int = 0, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'The slices along an axis, without it.'
def where(condition: Operand, a: Operand, b: Operand, *, backend: str = 'cpu', out: Any = None, threads: int | None = None, device: int | str | None = None, precision: str = 'f32') -> Any:
    'a where the condition is not zero, and b elsewhere.'
