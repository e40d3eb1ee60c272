"""Convolutions, matrix products, attention, pooling, resizing and normalisation."""

import numpy as np

from case_table import Case, floats, integers
from layer_formulas import (
    by_channel,
    channels_first,
    on_images,
    onnx_runtime,
    quantize,
    quantized,
    softmax,
    standardize,
)
from twite.ops import QuantizedType

IMAGES = floats(2, 7, 6, 4)
BYTES = quantized(2, 7, 6, 4, scale=1 / 64, zero_point=-3)
CHANNELS = [floats(4, seed=1), floats(4, low=0.5, seed=2), floats(4, seed=3), floats(4, seed=4)]


def conv(x, weights, bias=None, **attributes):
    return on_images("Conv", x, channels_first(weights), bias, **attributes)


def integer_conv(x, weights, bias):
    units = np.float32(x.quantization.scale) * np.float32(weights.quantization.scales)
    reals = conv(x.dequantize(), weights.dequantize(), (bias * units).astype(np.float32))
    return quantize(reals.clip(0), 1 / 16, -100)


def transposed_conv(x, weights, bias=None, group=1, **attributes):
    kernels = np.concatenate([np.moveaxis(part, -1, 0) for part in np.split(weights, group)])
    return on_images("ConvTranspose", x, kernels, bias, group=group, **attributes)


def insert_zeros(x):
    y = np.zeros((2, 14, 19, 4), x.dtype)
    y[:, 1::2, :16:3] = x
    return y


def fold_batch_norm(weights, mean, variance, scale=1, shift=0, bias=0):
    factor = scale / np.sqrt(variance + 1e-5)
    return (weights.T * factor).T, (bias - mean) * factor + shift


CONVOLUTIONS = [
    Case(
        "conv",
        [floats(1, 12, 12, 16), floats(16, 3, 3, 16), floats(16)],
        lambda *x: conv(*x, auto_pad="SAME_UPPER").clip(0, 6),
        {"padding": "same_upper", "clamp": (0, 6)},
        arm="ConvolutionLayer GEMMConvolutionLayer GEMMConv2d WinogradConvolutionLayer",
        tolerance=2e-4,
    ),
    Case(
        "conv",
        [IMAGES, floats(6, 2, 3, 2)],
        lambda *x: conv(*x, group=2, strides=(2, 1), dilations=(1, 2), pads=(1, 0, 2, 1)),
        {
            "groups": 2,
            "strides": (2, 1),
            "dilations": (1, 2),
            "pad_before": (1, 0),
            "pad_after": (2, 1),
        },
        arm="DirectConvolutionLayer",
    ),
    Case(
        "conv",
        [IMAGES, floats(3, 9, 9, 4)],
        lambda *x: conv(*x, pads=[4] * 4),
        {"pad_before": 4, "pad_after": 4},
        arm="FFTConvolutionLayer",
        tolerance=1e-4,
    ),
    Case(
        "conv",
        [IMAGES, floats(8, 3, 3, 1), floats(8)],
        lambda *x: conv(*x, group=4),
        {"groups": 4},
        arm="DepthwiseConvolutionLayer",
    ),
    Case("conv", [floats(1, 4, 5, 6, 3), floats(2, 2, 3, 2, 3)], conv, arm="Conv3D"),
    Case(
        "conv",
        [floats(2, 9, 3), floats(5, 4, 3)],
        lambda *x: conv(*x, auto_pad="SAME_LOWER"),
        {"padding": "same_lower"},
    ),
    Case(
        "conv",
        [BYTES, by_channel(5, 3, 3, 4, scale=1 / 256), integers(5, low=-9000, high=9000)],
        integer_conv,
        {"clamp": (0, np.inf), "dtype": QuantizedType(np.int8, 1 / 16, -100)},
    ),
    Case(
        "transposed_conv",
        [IMAGES, floats(3, 3, 3, 4), floats(3)],
        lambda *x: transposed_conv(*x, strides=(2, 2), pads=[1] * 4, output_padding=(1, 0)),
        {"strides": 2, "pad_before": 1, "pad_after": 1, "output_padding": (1, 0)},
        arm="DeconvolutionLayer DirectDeconvolutionLayer",
    ),
    Case(
        "transposed_conv",
        [IMAGES, floats(6, 2, 2, 2)],
        lambda *x: transposed_conv(*x, group=2, strides=(2, 2)),
        {"strides": 2, "groups": 2, "output_size": (14, 12)},
        arm="GEMMDeconvolutionLayer",
    ),
    Case(
        "insert_zeros",
        [IMAGES],
        insert_zeros,
        {"strides": (2, 3), "pad_before": (1, 0), "pad_after": (0, 3)},
        arm="DeconvolutionLayerUpsample",
    ),
    Case(
        "fold_batch_norm",
        [floats(4, 3, 3, 2), *CHANNELS, floats(4)],
        fold_batch_norm,
        arm="FuseBatchNormalization",
    ),
    Case("fold_batch_norm", [floats(4, 5), *CHANNELS[:2]], fold_batch_norm),
]


def attention(queries, keys, values, bias, scale=8**-0.5, edit=lambda x: x):
    keys, values = (np.repeat(x, queries.shape[1] // x.shape[1], 1) for x in (keys, values))
    return softmax(edit(queries.astype(float) @ keys.swapaxes(2, 3) * scale) + bias) @ values


def rotate(x, cosines, sines):
    turned = (x[..., 0:4:2] + 1j * x[..., 1:4:2]) * (cosines + 1j * sines)
    return np.concatenate([turned.astype(np.complex64).view(np.float32), x[..., 4:]], -1)


AHEAD = np.arange(11) - np.arange(9)[:, None] - 2  # Of each query, when the first stands at key 2.
HEADS = [floats(2, 4, 9, 8), floats(2, 2, 11, 8), floats(2, 2, 11, 6)]
PRODUCTS = [
    Case(
        "matmul",
        [floats(2, 1, 7, 5), floats(3, 4, 7)],
        lambda a, b: a.swapaxes(2, 3) @ b.swapaxes(1, 2),
        {"transpose_a": True, "transpose_b": True},
        arm="MatMul",
    ),
    Case("matmul", [floats(3, 7), floats(7)], np.matmul),
    Case(
        "matmul",
        [
            quantized(5, 19, scale=0.5, zero_point=130, dtype=np.uint8),
            quantized(19, 6, scale=0.1, zero_point=-4),
        ],
        lambda a, b: (a.values.astype(np.int32) - 130) @ (b.values.astype(np.int32) + 4),
        {"dtype": "int32"},
        arm="GEMMLowpMatrixMultiplyCore",
    ),
    Case(
        "gemm",
        [floats(7, 5), floats(7, 3), floats(5, 3)],
        lambda a, b, c: (0.5 * a.T @ b - 2 * c).clip(-1, 3),
        {"alpha": 0.5, "beta": -2, "transpose_a": True, "clamp": (-1, 3)},
        arm="GEMM",
    ),
    Case(
        "dense",
        [floats(2, 3, 7), floats(5, 7), floats(5)],
        lambda x, w, b: (x @ w.T + b).clip(0),
        {"clamp": (0, np.inf)},
        arm="FullyConnectedLayer",
    ),
    Case(
        "dense",
        [quantized(19, scale=1 / 64, zero_point=5), by_channel(6, 19, scale=1 / 128)],
        lambda x, w: w.dequantize() @ x.dequantize(),
        {"dtype": "float32"},
    ),
    Case(
        "rescale_sums",
        [integers(5, 3, low=-9000, high=9000), integers(3, low=-99, high=99)],
        lambda sums, bias: quantize(
            ((sums + bias) * [1 / 64, 1 / 32, 3 / 128]).clip(-20), 0.5, 60, np.uint8
        ),
        {
            "scale": (1 / 64, 1 / 32, 3 / 128),
            "clamp": (-20, np.inf),
            "dtype": QuantizedType(np.uint8, 0.5, 60),
        },
        arm="GEMMLowpOutputStage",
    ),
    Case(
        "convert_dense_weights",
        [floats(5, 24)],
        lambda w: np.moveaxis(w.reshape(5, 4, 2, 3), 1, -1).reshape(5, 24),
        {"channels": 4},
        arm="ConvertFullyConnectedWeights",
    ),
    Case(
        "convert_dense_weights",
        [floats(5, 24)],
        lambda w: channels_first(w.reshape(5, 2, 3, 4)).reshape(5, 24),
        {"channels": 4, "to": "channels_first"},
    ),
    Case(
        "attention", [HEADS[0], floats(2, 4, 11, 8), floats(2, 4, 11, 6), floats(9, 11)], attention
    ),
    Case(
        "attention",
        HEADS,
        lambda *x: attention(
            *x,
            np.where((AHEAD <= 0) & (AHEAD >= -3), 0, -np.inf),
            0.5,
            lambda s: 2 * np.tanh(s / 2),
        ),
        {"scale": 0.5, "causal": True, "window": 3, "first_position": 2, "softcap": 2},
    ),
    Case(
        "rotary_embedding",
        [floats(2, 5, 6), np.cos(floats(5, 2)), np.sin(floats(5, 2))],
        rotate,
        {"interleaved": True},
    ),
]


def max_pool_with_indices(x):
    maxima, indices = (np.zeros((2, 3, 2, 4), dtype) for dtype in (x.dtype, np.int64))
    for at in np.ndindex(maxima.shape):
        n, row, column, c = at
        taps = [(n, 2 * row + i, 3 * column + j, c) for i, j in np.ndindex(3, 2)]
        best = max(taps, key=x.__getitem__)
        maxima[at], indices[at] = x[best], np.ravel_multi_index(best, x.shape)
    return maxima, indices


def max_unpool(x, indices):
    y = np.zeros_like(IMAGES)
    y.flat[indices] = x
    return y


def resize(size, alignment, **attributes):
    return lambda x: on_images(
        "Resize",
        x,
        None,
        None,
        np.int64([2, 4, *size]),
        coordinate_transformation_mode=alignment,
        **attributes,
    )


def crop_and_resize(size, **attributes):
    def one(image, box):
        region = np.float32([0, 0, *box[:2], 1, 1, *box[2:]])
        return on_images(
            "Resize",
            image[None],
            region,
            None,
            np.int64([1, 4, *size]),
            coordinate_transformation_mode="tf_crop_and_resize",
            **attributes,
        )[0]

    return lambda x, boxes, indices: np.stack([*map(one, x[indices], boxes)])


CROPS = [
    IMAGES,
    np.float32([[0, 0, 1, 1], [0.9, 0.13, 0.22, 0.71], [-0.3, 0.42, 0.8, 1.3]]),
    np.int32([1, 0, 1]),
]
POOLING = [
    Case(
        "max_pool",
        [IMAGES],
        lambda x: on_images("MaxPool", x, kernel_shape=(2, 2), strides=(2, 2), ceil_mode=1),
        {"size": 2, "ceil_mode": True},
        arm="PoolingLayer",
    ),
    Case(
        "max_pool",
        [floats(1, 4, 5, 6, 3)],
        lambda x: on_images("MaxPool", x, kernel_shape=(2, 3, 2), dilations=(2, 1, 1)),
        {"size": (2, 3, 2), "strides": 1, "dilations": (2, 1, 1)},
        arm="Pooling3dLayer",
    ),
    Case(
        "average_pool",
        [IMAGES],
        lambda x: on_images(
            "AveragePool", x, kernel_shape=(3, 3), strides=(2, 2), pads=[1] * 4, count_include_pad=1
        ),
        {"size": 3, "strides": 2, "pad_before": 1, "pad_after": 1, "count_padding": True},
        arm="PoolingLayer",
    ),
    Case(
        "average_pool",
        [BYTES],
        lambda x: quantize(
            on_images("AveragePool", x.dequantize(), kernel_shape=(2, 2), auto_pad="SAME_UPPER"),
            1 / 128,
            7,
        ),
        {
            "size": 2,
            "strides": 1,
            "padding": "same_upper",
            "dtype": QuantizedType(np.int8, 1 / 128, 7),
        },
    ),
    Case(
        "l2_pool",
        [IMAGES],
        lambda x: np.sqrt((x.reshape(2, 7, 2, 3, 4) ** 2).mean(3)),
        {"size": (1, 3)},
        arm="PoolingLayer",
    ),
    Case(
        "max_pool_with_indices",
        [IMAGES.round()],
        max_pool_with_indices,
        {"size": (3, 2), "strides": (2, 3)},
    ),
    Case(
        "max_unpool",
        max_pool_with_indices(IMAGES),
        max_unpool,
        {"size": (7, 6)},
        arm="MaxUnpoolingLayer",
    ),
    Case(
        "resize",
        [IMAGES],
        resize((10, 4), "half_pixel", mode="linear"),
        {"size": (10, 4)},
        arm="Scale",
    ),
    Case(
        "resize",
        [IMAGES],
        resize((9, 9), "align_corners", mode="cubic"),
        {"size": 9, "mode": "cubic", "alignment": "align_corners"},
    ),
    Case(
        "resize",
        [IMAGES],
        resize((10, 5), "asymmetric", nearest_mode="floor"),
        {"size": (10, 5), "mode": "nearest", "alignment": "asymmetric"},
        arm="Scale",
    ),
    Case("resize", [IMAGES], lambda x: x[:, [1, 3, 5], 1::2], {"size": 3, "mode": "nearest"}),
    Case(
        "crop",
        [IMAGES],
        lambda x: np.pad(x, [(0, 0), (2, 0), (0, 2), (0, 0)], constant_values=9)[:, :6, :2:-1],
        {"first": (-2, 7), "last": (3, 3), "fill": 9},
        arm="Crop",
    ),
    Case(
        "crop_and_resize",
        CROPS,
        crop_and_resize((4, 5), mode="linear", extrapolation_value=9.0),
        {"size": (4, 5), "fill": 9},
        arm="CropResize",
    ),
    Case(
        "crop_and_resize",
        CROPS,
        crop_and_resize((1, 4), nearest_mode="round_prefer_ceil"),
        {"size": (1, 4), "mode": "nearest"},
    ),
]


def in_map_response(x):
    squares = np.pad(x**2, [(0, 0), (1, 1), (1, 1), (0, 0)])
    sums = sum(squares[:, i : i + 7, j : j + 6] for i, j in np.ndindex(3, 3))
    return x / (1 + 2 * sums / 9) ** 0.75


NORMALIZATIONS = [
    Case(
        "batch_norm",
        [IMAGES, *CHANNELS],
        lambda x, m, v, a, b: ((x - m) / np.sqrt(v + 0.25) * a + b).clip(0, 2),
        {"epsilon": 0.25, "clamp": (0, 2)},
        arm="BatchNormalizationLayer",
    ),
    Case(
        "normalize_channels",
        [IMAGES, *CHANNELS[:2]],
        lambda x, mean, deviation: (x - mean) / deviation,
        arm="NormalizePlanarYUVLayer",
    ),
    Case(
        "instance_norm",
        [IMAGES, *CHANNELS[2:]],
        lambda x, a, b: standardize(x, (1, 2)) * a + b,
        arm="InstanceNormalizationLayer",
    ),
    Case(
        "group_norm",
        [IMAGES, None, CHANNELS[3]],
        lambda x, _, b: standardize(x.reshape(2, -1, 2, 2), (1, 3)).reshape(x.shape) + b,
        {"groups": 2},
    ),
    Case(
        "layer_norm",
        [floats(5, 19, dtype=np.float16)],
        lambda x: standardize(x, 1).astype(np.float16),
        arm="MeanStdDevNormalizationLayer",
    ),
    Case(
        "layer_norm",
        [IMAGES, floats(6, 4), floats(6, 4, seed=1)],
        lambda x, a, b: standardize(x, (2, 3)) * a + b,
        {"axis": 2},
    ),
    Case(
        "layer_norm",
        [BYTES],
        lambda x: quantize(standardize(x.dequantize(), 3), 1 / 32, 128, np.uint8),
        {"dtype": QuantizedType(np.uint8, 1 / 32, 128)},
        tolerance=1,
    ),
    Case(
        "rms_norm",
        [floats(5, 19), floats(19)],
        lambda x, a: x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-5) * a,
    ),
    Case(
        "l2_normalize",
        [IMAGES],
        lambda x: x / np.linalg.norm(x, axis=1, keepdims=True).clip(3),
        {"axis": 1, "epsilon": 3},
        arm="L2NormalizeLayer",
    ),
    Case(
        "local_response_norm",
        [IMAGES],
        lambda x: np.moveaxis(
            onnx_runtime("LRN", channels_first(x), size=3, alpha=0.5, beta=0.6, bias=2.0), 1, -1
        ),
        {"size": 3, "alpha": 0.5, "beta": 0.6, "bias": 2},
        arm="NormalizationLayer",
    ),
    Case(
        "local_response_norm",
        [IMAGES],
        in_map_response,
        {"size": (3, 3), "axis": 1, "alpha": 2},
        arm="NormalizationLayer",
    ),
    Case(
        "softmax", [IMAGES], lambda x: softmax(2 * x, 1), {"axis": 1, "beta": 2}, arm="SoftmaxLayer"
    ),
    Case(
        "softmax",
        [BYTES],
        lambda x: quantize(softmax(x.dequantize()), 1 / 256, -128),
        {"dtype": QuantizedType(np.int8, 1 / 256, -128)},
        tolerance=1,
    ),
    Case("log_softmax", [IMAGES], lambda x: np.log(softmax(x)), arm="SoftmaxLayer"),
]

CASES = CONVOLUTIONS + PRODUCTS + POOLING + NORMALIZATIONS
