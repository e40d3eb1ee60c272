"""MediaPipe's custom operators. LiteRT has no kernels for them, so loops state what they mean."""

import struct

import numpy as np
import pytest
from tflite_models import Model, Tensor, bias, expect, result, single, tensor, weights

import twite

each = pytest.mark.parametrize
SAME, VALID = 1, 2


def with_options(model, *fields):
    model.graph.operators[-1].customOptions = list(struct.pack(f"<{len(fields)}i", *fields))
    return model


def pool_options(padding, strides, size, activation=0):
    return padding, *strides[::-1], *size[::-1], activation, 0, 0, 0, 0


def transposed_conv(x, w, b, strides, size):
    full = (np.array(x.shape[1:3]) - 1) * strides + w.shape[1:3]
    y = np.zeros((len(x), *full, len(w)), np.float32)
    for row, column in np.ndindex(x.shape[1:3]):
        top, left = row * strides[0], column * strides[1]
        patch = np.einsum("ni,ohwi->nhwo", x[:, row, column], w)
        y[:, top : top + w.shape[1], left : left + w.shape[2]] += patch
    top, left = (full - size) // 2
    return y[:, top : top + size[0], left : left + size[1]] + b


@each("padding", [SAME, VALID])
@each("size, strides", [((2, 2), (2, 2)), ((4, 3), (2, 1)), ((3, 5), (3, 2))])
@each("area", [(4, 6), (5, 3)])
def test_transposed_convolution(padding, size, strides, area):
    x, w = tensor("float32", (2, *area, 3)), weights("float32", (5, *size, 3))
    b = bias(x, w, 5)
    last = np.array(area) - 1
    cropped = np.maximum(size - last % strides - 1, 0) * (padding == SAME)
    expected = transposed_conv(x.data, w.data, b.data, strides, last * strides + size - cropped)
    model = single("Convolution2DTransposeBias", [x, w, b], result("float32"))
    expect(with_options(model, padding, *strides[::-1]), [expected])


def test_transposed_convolution_has_the_size_that_the_file_declares():
    x, w = tensor("float32", (1, 5, 3, 3)), weights("float32", (2, 4, 4, 3))
    b, model = bias(x, w, 2), Model()
    expected = transposed_conv(x.data, w.data, b.data, (2, 2), (10, 6))
    model.add("Convolution2DTransposeBias", [x, w, b], Tensor(expected))
    expect(with_options(model, SAME, 2, 2), [expected])


def pooled(x, padding, strides, size):
    area = np.array(x.shape[1:3])
    places = -(-area // strides) if padding == SAME else (area - size) // strides + 1
    before = np.maximum((places - 1) * strides + size - area, 0) // 2
    maxima = np.full((len(x), *places, x.shape[3]), -np.inf, np.float32)
    positions = np.zeros_like(maxima)
    for n, row, column, c in np.ndindex(maxima.shape):
        for number, tap in enumerate(np.ndindex(size)):
            at = np.multiply((row, column), strides) + tap - before
            inside = (at >= 0).all() and (at < area).all()
            if inside and x[n, at[0], at[1], c] > maxima[n, row, column, c]:
                maxima[n, row, column, c] = x[n, at[0], at[1], c]
                positions[n, row, column, c] = number + 0.1
    return maxima, positions


@each("padding, activation", [(SAME, 0), (VALID, 1)])
@each("size, strides", [((2, 2), (2, 2)), ((3, 2), (2, 1)), ((3, 3), (3, 3))])
def test_max_pooling_with_positions(padding, activation, size, strides):
    x = Tensor(np.float32(tensor("int32", (2, 7, 6, 2), -6, 2).data))  # With ties.
    maxima, positions = pooled(x.data, padding, strides, size)
    model = single("MaxPoolingWithArgmax2D", [x], [result("float32"), result("float32")])
    with_options(model, *pool_options(padding, strides, size, activation))
    expect(model, [np.maximum(maxima, 0) if activation else maxima, positions])


@each("size, strides", [((2, 2), (2, 2)), ((2, 3), (2, 3)), ((3, 2), (2, 1))])
def test_max_unpooling(size, strides):
    x = tensor("float32", (2, 3, 4, 2))
    positions = np.floor(tensor("float32", x.data.shape, 0, np.prod(size)).data) + np.float32(0.1)
    expected = np.zeros((2, 3 * size[0], 4 * size[1], 2), np.float32)
    for (n, row, column, c), position in np.ndenumerate(positions):
        down, across = divmod(int(position), size[1])
        at = n, row * strides[0] + down, column * strides[1] + across, c
        expected[at] = x.data[n, row, column, c]
    model = single("MaxUnpooling2D", [x, Tensor(positions)], result("float32"))
    expect(with_options(model, *pool_options(SAME, strides, size)), [expected], tolerance=0)


@each(
    "fields, message",
    [((1, 2), "have 8 bytes"), ((0, 2, 2, 2, 2, 0), "padding 0"), ((1, 0, 2, 2, 2, 0), "strides")],
)
def test_wrong_options_are_refused(fields, message):
    x = tensor("float32", (1, 4, 4, 2))
    model = with_options(single("MaxPoolingWithArgmax2D", [x], [x, x]), *fields)
    with pytest.raises(twite.Error, match=message):
        twite.Session(bytes(model))
