"""Writes resnet50.onnx, labels.txt and coffee.png into the folder that is named.

The weights and labels are Microsoft's, from huggingface.co/microsoft/resnet-50 (Apache-2.0). They
come as bare tensors, so the network is spelt out here. The photo is by Rachel Michetti, courtesy of
Pikolo Espresso Bar (CC0), and comes with scikit-image.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from skimage import data, io

REPOSITORY = "microsoft/resnet-50"


class Network:
    """ONNX nodes over named weights. A value is the name of the node that gives it."""

    def __init__(self, weights: dict[str, NDArray[Any]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def convolve(self, x: str, layer: str, stride: int = 1) -> str:
        """A convolution and its batch normalisation."""
        kernel = f"{layer}.convolution.weight"
        pad = self.weights[kernel].shape[-1] // 2
        x = self.add("Conv", x, kernel, strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", x, *(f"{layer}.normalization.{p}" for p in parts))

    def bottleneck(self, x: str, block: str, stride: int) -> str:
        y = self.add("Relu", self.convolve(x, f"{block}.layer.0"))
        y = self.add("Relu", self.convolve(y, f"{block}.layer.1", stride))
        y = self.convolve(y, f"{block}.layer.2")
        if f"{block}.shortcut.convolution.weight" in self.weights:
            x = self.convolve(x, f"{block}.shortcut", stride)
        return self.add("Relu", self.add("Add", x, y))


def resnet(weights: dict[str, NDArray[Any]], config: dict[str, Any]) -> onnx.ModelProto:
    """From a picture's bytes, as they are decoded, to a probability for each class."""
    statistics = {k: 255 * np.array(config[k], np.float32) for k in ("image_mean", "image_std")}
    net = Network(weights | statistics)
    x = net.add("Cast", "picture", to=TensorProto.FLOAT)
    x = net.add("Div", net.add("Sub", x, "image_mean"), "image_std")
    x = net.add("Transpose", x, perm=[0, 3, 1, 2])
    x = net.add("Relu", net.convolve(x, "resnet.embedder.embedder", stride=2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(config["depths"]):
        for index in range(depth):
            stride = 2 if stage > 0 and index == 0 else 1
            x = net.bottleneck(x, f"resnet.encoder.stages.{stage}.layers.{index}", stride)
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    x = net.add("Gemm", x, "classifier.1.weight", "classifier.1.bias", transB=1)
    x = net.add("Softmax", x)

    used = {name for node in net.nodes for name in node.input}
    size, classes = config["size"], len(config["id2label"])
    graph = helper.make_graph(
        net.nodes,
        "resnet",
        [helper.make_tensor_value_info("picture", TensorProto.UINT8, [1, size, size, 3])],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, classes])],
        [numpy_helper.from_array(w, name) for name, w in net.weights.items() if name in used],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main(folder: Path) -> None:
    config: dict[str, Any] = {}
    for name in ("config.json", "preprocessor_config.json"):
        config |= json.loads(Path(hf_hub_download(REPOSITORY, name)).read_text())
    model = resnet(load_file(hf_hub_download(REPOSITORY, "model.safetensors")), config)

    folder.mkdir(parents=True, exist_ok=True)
    labels = config["id2label"]
    (folder / "labels.txt").write_text("".join(f"{labels[str(i)]}\n" for i in range(len(labels))))
    io.imsave(folder / "coffee.png", data.coffee())  # type: ignore[no-untyped-call]
    partial = folder / "resnet50.partial"
    partial.write_bytes(model.SerializeToString())
    partial.rename(folder / "resnet50.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
