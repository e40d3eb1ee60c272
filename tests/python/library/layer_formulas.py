"""What the cases of neural-network layers take their expected values from."""

import numpy as np

from case_table import integers
from twite.ops import Quantized


def onnx_runtime(operator, *inputs, results=1, **attributes):
    """The results of one ONNX operator. An input of None is absent."""
    import onnxruntime
    from onnx import helper

    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    feeds = {name: np.ascontiguousarray(x) for name, x in zip(names, inputs, strict=True) if name}
    outputs = [f"y{i}" for i in range(results)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    found = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    return found[0] if results == 1 else found


def channels_first(x):
    return np.moveaxis(x, -1, 1)


def on_images(operator, x, *others, **attributes):
    """An ONNX operator on channels-last images."""
    return np.moveaxis(onnx_runtime(operator, channels_first(x), *others, **attributes), 1, -1)


def quantized(*shape, scale, zero_point=0, dtype=np.int8, **limits):
    return Quantized(integers(*shape, dtype=dtype, **limits), scale, zero_point)


def by_channel(*shape, scale, seed=0):
    """Symmetric int8 weights, with another scale for each output."""
    scales = [scale * (1 + i % 3) for i in range(shape[0])]
    return Quantized(
        integers(*shape, dtype=np.int8, low=-127, seed=seed), scales, [0] * shape[0], 0
    )


def quantize(reals, scale, zero_point, dtype=np.int8):
    stored = (np.rint(reals / scale) + zero_point).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return Quantized(stored.astype(dtype), scale, zero_point)


def standardize(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def softmax(x, axis=-1):
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)
