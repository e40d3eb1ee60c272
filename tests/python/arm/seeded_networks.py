"""Small networks with seeded weights, whose outputs include a whole feature map."""

import numpy as np
from onnx import helper
from onnx_models import floats, model_of
from tflite_models import NONE, RELU6, SAME, Model, bias, random, result, tensor, weights


def mobile_network(form):
    """A TFLite network of inverted residual blocks, whose sizes leave every tile a tail."""
    model = Model()

    def layer(name, x, shape, axis, activation, limit, **options):
        w = weights(form, shape, axis)
        y = result(form, 0 if activation == RELU6 else -limit, limit)
        operands = [x, w, bias(x, w, shape[axis])]
        return model.add(name, operands, y, fused_activation_function=activation, **options)

    def window(stride):
        return {"padding": SAME, "stride_h": stride, "stride_w": stride}

    def conv(x, shape, stride=1, activation=RELU6, limit=6):
        return layer("CONV_2D", x, shape, 0, activation, limit, **window(stride))

    def block(x, channels, size, stride, outputs):
        x = conv(x, (40, 1, 1, channels))
        options = window(stride) | {"depth_multiplier": 1}
        x = layer("DEPTHWISE_CONV_2D", x, (1, size, size, 40), 3, RELU6, 6, **options)
        return conv(x, (outputs, 1, 1, 40), activation=NONE, limit=16)

    x = conv(tensor(form, (1, 29, 33, 3)), (32, 3, 3, 3), stride=2)
    x = model.add("ADD", [x, block(x, 32, 3, 1, 32)], result(form, -16, 22))
    features = block(x, 32, 5, 2, 22)
    pooling = window(4) | {"filter_height": 4, "filter_width": 4}
    x = model.add("AVERAGE_POOL_2D", [features], result(form, -16, 16), **pooling)
    scores = layer("FULLY_CONNECTED", x, (50, 2 * 3 * 22), 0, NONE, 50)
    model.graph.outputs = [model.indices[features], model.indices[scores]]
    return bytes(model)


def attention_network():
    """An ONNX network of floats: two convolutions, then attention among the pixels."""
    nodes = [
        helper.make_node("Conv", ["x", "first"], ["a"]),
        helper.make_node("HardSwish", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "second"], ["features"], pads=[1] * 4),
        helper.make_node("Reshape", ["features", "flat"], ["keys"]),
        helper.make_node("Transpose", ["keys"], ["pixels"], perm=[0, 2, 1]),
        helper.make_node("LayerNormalization", ["pixels", "gain"], ["queries"]),
        helper.make_node("MatMul", ["queries", "keys"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["shares"]),
        helper.make_node("MatMul", ["shares", "pixels"], ["y"]),
    ]
    constants = {
        "first": floats(32, 16, 1, 1) / 4,
        "second": floats(24, 32, 3, 3) / 32,
        "flat": np.int64([1, 24, -1]),
        "gain": floats(24),
    }
    inputs = {"x": floats(1, 16, 12, 13)}
    return model_of(nodes, inputs, constants, ["features", "y"]).SerializeToString()


def mixed_sign_network():
    """An ONNX network that multiplies uint8 by int8, which Arm's dot products cannot do as such."""

    def conv(x, w, y):
        return helper.make_node("QLinearConv", [x, "s", "z", w, "ws", "wz", "s", "z"], [y])

    constants = {
        "s": np.float32(0.05),
        "z": np.uint8(117),
        "ws": np.float32(0.001),
        "wz": np.int8(0),
        "first": random((27, 8, 3, 3), -128, 128).astype(np.int8),
        "second": random((35, 27, 1, 1), -128, 128).astype(np.int8),
    }
    nodes = [conv("x", "first", "a"), conv("a", "second", "y")]
    return model_of(nodes, {"x": np.zeros((1, 8, 11, 13), np.uint8)}, constants).SerializeToString()


NETWORKS = {
    "seeded_f32.tflite": lambda: mobile_network("float32"),
    "seeded_int8.tflite": lambda: mobile_network("q_int8"),
    "seeded_uint8.tflite": lambda: mobile_network("q_uint8"),
    "seeded_int16.tflite": lambda: mobile_network("q_int16"),
    "seeded_f32.onnx": attention_network,
    "seeded_mixed.onnx": mixed_sign_network,
}
