"""Every kind of padding, with strides and dilations, on the five windowed operators."""

import numpy as np
import pytest
from onnx_models import check_node, floats, onnx_reference, onnx_runtime

# (input, kernel, strides, dilations, explicit pads). Sizes are odd and even, so that the padding
# of SAME is uneven on some axes and ceil mode adds a window on some.
WINDOWS = {
    "1d": ([10], [4], [1], [1], [2, 1]),
    "1d-strided-dilated": ([14], [2], [3], [3], [1, 0]),
    "2d": ([7, 8], [3, 2], [1, 1], [1, 1], [1, 0, 2, 1]),
    "2d-strided": ([10, 9], [3, 4], [2, 3], [1, 1], [0, 2, 2, 1]),
    "2d-dilated": ([9, 10], [3, 2], [1, 1], [2, 2], [2, 0, 1, 1]),
    "2d-strided-dilated": ([12, 11], [3, 2], [2, 3], [2, 3], [1, 1, 2, 0]),
    "3d-strided": ([5, 6, 7], [2, 3, 3], [2, 2, 1], [1, 1, 1], [1, 0, 1, 0, 2, 1]),
    "3d-strided-dilated": ([6, 7, 8], [2, 2, 3], [1, 2, 2], [2, 1, 2], [0, 1, 2, 1, 0, 1]),
}
PADDINGS = ["explicit", "VALID", "SAME_UPPER", "SAME_LOWER"]

windows = pytest.mark.parametrize("window", WINDOWS)


def describe(window, padding):
    size, kernel, strides, dilations, pads = WINDOWS[window]
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    if padding == "explicit":
        return size, attributes | {"pads": pads}
    if padding == "ceil":
        return size, attributes | {"pads": pads, "ceil_mode": 1}
    return size, attributes | {"auto_pad": padding}


def is_dilated_same(window, padding):
    return "dilated" in window and padding.startswith("SAME")


def with_explicit_pads(model, inputs):
    """ONNX Runtime, given the pads of the specification's formula in place of SAME.

    With dilation it refuses SAME in a convolution, and in pooling it pads as if undilated.
    """
    model = type(model).FromString(model.SerializeToString())
    node = model.graph.node[0]
    given = {a.name: a for a in node.attribute}
    kernel, stride, dilation = (
        np.array(given[name].ints) for name in ("kernel_shape", "strides", "dilations")
    )
    size = np.array(inputs["x"].shape[2:])
    total = np.maximum((-(-size // stride) - 1) * stride + (kernel - 1) * dilation + 1 - size, 0)
    before = total // 2 if given["auto_pad"].s == b"SAME_UPPER" else total - total // 2
    given["auto_pad"].s = b"NOTSET"
    node.attribute.add(name="pads", type="INTS", ints=[*before, *(total - before)])
    return onnx_runtime(model, inputs)


@windows
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(
    ("channels", "outputs", "groups"),
    [(3, 5, 1), (6, 4, 2), (5, 5, 5), (3, 6, 3)],
    ids=["dense", "grouped", "depthwise", "multiplier"],
)
def test_conv(window, padding, channels, outputs, groups):
    size, attributes = describe(window, padding)
    weights = floats(outputs, channels // groups, *attributes["kernel_shape"])
    # ONNX Runtime refuses SAME with dilation.
    peer = onnx_reference if is_dilated_same(window, padding) else onnx_runtime
    x = floats(2, channels, *size)
    check_node("Conv", x, weights, floats(outputs), group=groups, peer=peer, **attributes)


@windows
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("groups", [1, 2, 4])
def test_conv_transpose(window, padding, groups):
    size, attributes = describe(window, padding)
    weights = floats(4, 3, *attributes["kernel_shape"])
    x = floats(2, 4, *size)
    check_node("ConvTranspose", x, weights, floats(3 * groups), group=groups, **attributes)


@pytest.mark.parametrize(
    "attributes",
    [
        {"output_padding": [1, 2]},
        {"output_padding": [1, 0], "pads": [1, 2, 0, 1]},
        {"output_padding": [1, 1], "auto_pad": "SAME_UPPER"},
        {"output_shape": [8, 15]},
        {"output_shape": [8, 15], "auto_pad": "SAME_UPPER"},
        {"output_shape": [8, 15], "auto_pad": "SAME_LOWER"},
        {"output_shape": [10, 17]},
    ],
    ids=str,
)
def test_conv_transpose_output_size(attributes):
    x, weights = floats(1, 2, 4, 5), floats(2, 3, 3, 4)
    check_node("ConvTranspose", x, weights, strides=[2, 3], **attributes)


@windows
@pytest.mark.parametrize("padding", [*PADDINGS, "ceil"])
@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("MaxPool", {}),
        ("AveragePool", {"count_include_pad": 0}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
    ids=["max", "average", "average-with-padding", "lp"],
)
def test_pool(window, padding, op, options):
    size, attributes = describe(window, padding)
    peer = with_explicit_pads if is_dilated_same(window, padding) else onnx_runtime
    # Mostly negative, so that padding with zeros would win a maximum.
    check_node(op, floats(2, 3, *size) - 2, peer=peer, **attributes, **options)


@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
@pytest.mark.parametrize("size", [[5], [4, 5], [3, 4, 5]], ids=str)
def test_global_pool(op, size):
    check_node(op, floats(2, 3, *size))
