"""Convolutions, products, pooling, resampling, reductions and normalisations, against LiteRT."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import (
    ACTIVATION_FORMS,
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    WEIGHT_FORMS,
    Model,
    Tensor,
    bias,
    check,
    check_exact,
    const,
    expect,
    fixed_result,
    result,
    run_litert,
    schema,
    single,
    tensor,
    weights,
)

import twite

each = pytest.mark.parametrize
paddings = each("padding", [SAME, VALID], ids=["same", "valid"])
activations = each("activation", [NONE, RELU, RELU_N1_TO_1, RELU6])
STRIDES = [(1, 1), (2, 2), (1, 3), (3, 2)]
WINDOWS = [*((s, (1, 1)) for s in STRIDES), ((1, 1), (2, 3)), ((2, 3), (3, 2))]


def window(padding, strides, dilations=None):
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    if dilations:
        options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    return options


def check_product(form, name, inputs, **options):
    # LiteRT rounds a float input to 8 bits to multiply it by int8 weights. Twite does not.
    if form == "dynamic_range":
        check_exact(name, inputs, result(form), **options)
    tolerance = 0.1 if form == "dynamic_range" else 1e-5
    check(name, inputs, result(form, -9, 11), tolerance=tolerance, **options)


def check_layer(form, name, shape, weights_shape, axis=0, **options):
    x, w = tensor(form, shape, -3, 4), weights(form, weights_shape, axis)
    check_product(form, name, [x, w, bias(x, w, weights_shape[axis or 0])], **options)


@each("form", WEIGHT_FORMS)
@paddings
@each("strides, dilations", WINDOWS)
def test_conv_2d(form, padding, strides, dilations):
    options = window(padding, strides, dilations)
    check_layer(form, "CONV_2D", (2, 10, 11, 3), (5, 3, 2, 3), **options)


@each("form", ["float32", "q_int8", "q_int16"])
@paddings
@each("groups", [2, 3, 6])
def test_conv_2d_groups(form, padding, groups):
    options = window(padding, (2, 1), (1, 2))
    check_layer(form, "CONV_2D", (1, 7, 8, 6), (12, 3, 3, 6 // groups), **options)


@each("form", WEIGHT_FORMS)
@paddings
@each("strides, dilations", WINDOWS)
@each("multiplier", [1, 3])
def test_depthwise_conv_2d(form, padding, strides, dilations, multiplier):
    options = window(padding, strides, dilations) | {"depth_multiplier": multiplier}
    check_layer(form, "DEPTHWISE_CONV_2D", (2, 10, 11, 5), (1, 3, 2, 5 * multiplier), 3, **options)


@each("form", ACTIVATION_FORMS)
@activations
def test_fused_activations(form, activation):
    fused = {"fused_activation_function": activation}
    options = window(SAME, (1, 1)) | fused
    check_layer(form, "CONV_2D", (1, 5, 5, 4), (6, 3, 3, 4), None, **options)
    check_layer(form, "DEPTHWISE_CONV_2D", (1, 5, 5, 4), (1, 3, 3, 4), 3, **options)
    check_layer(form, "FULLY_CONNECTED", (3, 40), (7, 40), **fused)
    x, w = tensor(form, (1, 3, 3, 8)), weights(form, (4, 3, 3, 8))
    check_product(form, "TRANSPOSE_CONV", [const([1, 3, 3, 4]), w, x, bias(x, w, 4)], **options)
    x = tensor(form, (1, 5, 5, 4), -8, 8)
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        check(name, [x], x, filter_height=2, filter_width=1, **options)


@each("form", WEIGHT_FORMS)
@paddings
@each("strides", STRIDES)
@each("size, has_bias", [((9, 10), True), ((8, 12), False)])
def test_transpose_conv(form, padding, strides, size, has_bias):
    taps = (3, 2)
    lost = (0, 0) if padding == SAME else (taps[0] - 1, taps[1] - 1)
    shape = [-((cut - n) // s) for n, cut, s in zip(size, lost, strides, strict=True)]
    x, w = tensor(form, (2, *shape, 3)), weights(form, (5, *taps, 3))
    inputs = [const([2, *size, 5]), w, x] + [bias(x, w, 5)] * has_bias
    check_product(form, "TRANSPOSE_CONV", inputs, **window(padding, strides))


@paddings
@each("size", [(9, 11), (5, 4)])
def test_transpose_conv_refuses_a_size_that_does_not_suit_the_input(padding, size):
    x, w = tensor("float32", (1, 4, 4, 3)), weights("float32", (2, 4, 3, 3))
    model = single("TRANSPOSE_CONV", [const([1, *size, 2]), w, x], x, **window(padding, (2, 2)))
    with pytest.raises(twite.Error, match="does not suit the input"):
        twite.Session(bytes(model))


@paddings
@each("strides, dilations", WINDOWS)
def test_conv_3d(padding, strides, dilations):
    options = window(padding, strides, dilations) | {"stride_d": 2, "dilation_d_factor": 2}
    x, w = tensor("float32", (1, 6, 9, 8, 3)), weights("float32", (2, 3, 2, 3, 4))
    forward = [x, w, bias(x, w, 4)]
    check("CONV_3D", forward, result("float32"), fused_activation_function=RELU, **options)

    steps = zip((6, 9, 8), (2, 3, 2), (2, *strides), (2, *dilations), strict=True)
    shape = [-(((padding == VALID) * (k - 1) * d - n) // s) for n, k, s, d in steps]
    backward = [const(x.data.shape), w, tensor("float32", (1, *shape, 4)), bias(x, w, 3)]
    check("CONV_3D_TRANSPOSE", backward, result("float32"), **options)


@each("form", WEIGHT_FORMS)
@each("shape, keep", [((3, 20), False), ((2, 3, 20), True), ((2, 3, 20), False), ((4, 10), False)])
@each("axis", [0, None])
def test_fully_connected(form, shape, keep, axis):
    check_layer(form, "FULLY_CONNECTED", shape, (7, 20), axis, keep_num_dims=keep)


@each("form", ACTIVATION_FORMS)
def test_fully_connected_without_bias(form):
    inputs = [tensor(form, (2, 9)), weights(form, (4, 9)), None]
    check_product(form, "FULLY_CONNECTED", inputs, quantized_bias_type=schema.TensorType.INT32)


@each("form", ["float32", "q_int8", "q_int16"])
@each("adj_x", [False, True])
@each("adj_y", [False, True])
@each("left, right", [((), ()), ((2, 1), (3,)), ((2,), ())])
def test_batch_matmul(form, adj_x, adj_y, left, right):
    a = tensor(form, left + ((6, 4) if adj_x else (4, 6)), -1, 2)
    b = tensor(form, right + ((5, 6) if adj_y else (6, 5)), -2, 1.5)
    check("BATCH_MATMUL", [a, b], result(form, -9, 8), adj_x=adj_x, adj_y=adj_y)


def test_batch_matmul_to_sums():
    inputs = [tensor("q_int8", (2, 3, 8), -1, 2), tensor("q_int8", (8, 5), -3, 1)]
    check("BATCH_MATMUL", inputs, result("int32"), adj_x=False)


def test_batch_matmul_with_dynamic_range_weights():
    inputs = [tensor("float32", (2, 3, 8)), weights("dynamic_range", (8, 5), None)]
    check_product("dynamic_range", "BATCH_MATMUL", inputs, adj_x=False)


@each(
    "name, form",
    [(name, form) for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D") for form in ACTIVATION_FORMS]
    + [("L2_POOL_2D", "float32")],
)
@paddings
@each("strides", STRIDES)
@each("size", [(3, 2), (7, 8)])
def test_pooling(name, form, padding, strides, size):
    x = tensor(form, (2, 7, 8, 5), -4, 1)
    check(name, [x], x, filter_height=size[0], filter_width=size[1], **window(padding, strides))


@each("form", ACTIVATION_FORMS)
@each("size", [(10, 14), (3, 4), (1, 9), (5, 7)])
@each("corners, centers", [(False, False), (True, False), (False, True)])
def test_resize(form, size, corners, centers):
    x = tensor(form, (2, 5, 7, 3))
    options = {"align_corners": corners, "half_pixel_centers": centers}
    check("RESIZE_NEAREST_NEIGHBOR", [x, const(size)], x, steps=0, **options)
    # LiteRT's signed kernels keep positions to ten bits.
    compare = check_exact if form in ("q_int8", "q_int16") else check
    compare("RESIZE_BILINEAR", [x, const(size)], x, **options)


@each("name", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
@each("form", [*ACTIVATION_FORMS, "int32", "int64"])
@each("axes, keep", [([1, 2], True), ([1, 2], False), (-1, False), ([3, 0, -1], True), ([], False)])
def test_reductions(name, form, axes, keep):
    x = tensor(form, (2, 3, 4, 5), -7, 9)
    output = {"MEAN": result(form, -5, 6), "SUM": result(form, -30, 50)}.get(name, x)
    # Given no axes, LiteRT copies the stored numbers whatever their scale.
    check(name, [x, const(axes)], x if axes == [] else output, keep_dims=keep)


@each("form", ["float32", "int32", "q_int8", "q_int16"])
def test_product(form):
    compare = check_exact if form.startswith("q_") else check
    inputs = [tensor(form, (4, 3, 5), -2, 3), const([1])]
    compare("REDUCE_PROD", inputs, result(form, -9, 9), keep_dims=False)


@each("name", ["REDUCE_ALL", "REDUCE_ANY"])
def test_logical_reductions(name):
    check(name, [tensor("bool", (6, 2, 5)), const([1])], result("bool"), keep_dims=True)


@each("name", ["ARG_MAX", "ARG_MIN"])
@each("form", ["float32", "q_uint8", "q_int8", "int32", "bool"])
@each("axis, index", [(0, "int32"), (-1, "int64")])
def test_arg_reductions(name, form, axis, index):
    code = getattr(schema.TensorType, index.upper())
    check(name, [tensor(form, (4, 3, 9)), const([axis])], result(index), output_type=code)


@each("form", ["float32", "int32", "int64"])
@each("exclusive", [False, True])
@each("reverse", [False, True])
@each("axis", [0, 1, -1])
def test_cumsum(form, exclusive, reverse, axis):
    x = tensor(form, (1, 8, 11))
    check("CUMSUM", [x, const(axis)], x, exclusive=exclusive, reverse=reverse)


@each("form", ACTIVATION_FORMS)
@each("shape, beta", [((3, 10), 1.0), ((2, 3, 2, 5), 0.4)])
def test_softmax(form, shape, beta):
    compare = check_exact if form == "q_int16" else check  # LiteRT interpolates in a table.
    compare("SOFTMAX", [tensor(form, shape)], fixed_result(form, 0, 1), beta=beta)


@each("form", ["float32", "q_uint8", "q_int8"])
def test_log_softmax(form):
    check("LOG_SOFTMAX", [tensor(form, (3, 10))], fixed_result(form, -16, 0))


@each("form", ["float32", "q_uint8", "q_int8"])
def test_l2_normalization(form):
    x = tensor(form, (2, 3, 7))
    check("L2_NORMALIZATION", [x], fixed_result(form, -1, 1), fused_activation_function=NONE)


def test_l2_normalization_of_zeros():
    x = tensor("float32").like([[0, 0], [3, 4]])
    check("L2_NORMALIZATION", [x], x, fused_activation_function=NONE)


@each("radius", [0, 2, 20])
def test_local_response_normalization(radius):
    x = tensor("float32", (1, 2, 3, 7))
    options = {"radius": radius, "bias": 2.0, "alpha": 0.3, "beta": 0.75}
    # LiteRT's reference kernel leaves out the last channel of the window. Its default one does not.
    check(
        "LOCAL_RESPONSE_NORMALIZATION",
        [x],
        x,
        kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES",
        **options,
    )


@each("shape, lengths", [((3, 1, 16), (1, 16)), ((2, 5, 6), (8, 8)), ((9, 70), (4, 64))])
def test_rfft2d(shape, lengths):
    check("RFFT2D", [tensor("float32", shape), const(lengths)], result("complex64"))


@each("name", ["FULLY_CONNECTED", "MUL"])
def test_fused_tanh(name):
    """LiteRT's kernels skip this activation, so the peer gets it as an operator."""
    inputs = [tensor("float32", (3, 8)), weights("float32", (3, 8))]
    apart = Model()
    apart.add("TANH", [apart.add(name, inputs, result("float32"))], result("float32"))
    fused = single(name, inputs, result("float32"), fused_activation_function=4)
    expect(fused, run_litert(apart, apart.feeds))


@each("batch", [1, 4])
def test_shuffled_weights(batch):
    x = Tensor(tensor("q_uint8", (batch, 32)).data, (1 / 128,), (128,))
    w = Tensor(tensor("q_uint8", (8, 32)).data | 1, (0.003,), (128,), constant=True)
    model = Model()
    outputs = [Tensor(np.int16(0), (1 / 4096,), (0,)), x.like(x.data)]
    model.add("FULLY_CONNECTED", [x, w, bias(x, w, 8)], outputs, weights_format=1)
    model.graph.outputs = model.graph.outputs[:1]
    expect(model, run_litert(model, model.feeds))


@each("adj_x", [False, True])
@each("adj_y", [False, True])
def test_the_custom_batch_matmul_is_the_builtin(adj_x, adj_y):
    inputs = [tensor("float32", (2, 4, 4)), tensor("float32", (1, 4, 4))]
    options = {"adj_x": adj_x, "adj_y": adj_y}
    builtin = single("BATCH_MATMUL", inputs, result("float32"), **options)
    custom = single("BatchMatMulV2", inputs, result("float32"))
    custom.graph.operators[0].customOptions = list(flexbuffers.Dumps(options))
    expect(custom, run_litert(builtin, builtin.feeds))


def test_a_key_that_never_ends_is_not_read_past_its_options():
    """The fuzzers start from this model too, and check its reads."""
    inputs = [tensor("float32", (2, 4, 4)), tensor("float32", (1, 4, 4))]
    builtin = single("BATCH_MATMUL", inputs, result("float32"), adj_x=False, adj_y=False)
    custom = single("BatchMatMulV2", inputs, result("float32"))
    custom.graph.operators[0].customOptions = [*b"adj_x", 1, 6, 1, 1, 1, 1, 4, 2, 36, 1]
    expect(custom, run_litert(builtin, builtin.feeds))
