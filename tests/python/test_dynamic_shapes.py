"""Shapes that change from run to run."""

import subprocess
import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Prints its resident kilobytes after 300 shapes, when the plan cache is full, and after 1,000 more.
SCRIPT = """
import re, sys
import numpy as np
import twite

session = twite.Session(sys.argv[1], threads=1)
weights = np.load(sys.argv[2])
for count, rows in enumerate([1300, *np.random.default_rng(0).permutation(1299) + 1], 1):
    x = np.random.default_rng(rows).random((rows, 16), np.float32)
    y, positions = session.run([x])
    np.testing.assert_allclose(y, x @ weights + np.arange(rows)[:, None], rtol=1e-4)
    np.testing.assert_array_equal(positions, np.nonzero(x > 0.999))
    if count in (300, 1300):
        print(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def test_a_thousand_shapes_leave_memory_bounded(tmp_path):
    # Each plan has weights to share, a constant of its own, and a second stage.
    weights = np.random.default_rng(0).random((16, 8), np.float32)
    constants = {"w": weights, "zero": np.int64(0), "one": np.int64(1), "axis": np.array([1])}
    constants["rare"] = np.float32(0.999)
    node = helper.make_node
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "zero"], ["rows"]),
        node("Range", ["zero", "rows", "one"], ["range"]),
        node("Cast", ["range"], ["real"], to=TensorProto.FLOAT),
        node("Unsqueeze", ["real", "axis"], ["column"]),
        node("MatMul", ["x", "w"], ["product"]),
        node("Add", ["product", "column"], ["y"]),
        node("Greater", ["x", "rare"], ["mask"]),
        node("NonZero", ["mask"], ["positions"]),
    ]
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", 16])],
        [helper.make_empty_tensor_value_info(name) for name in ("y", "positions")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    (tmp_path / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    np.save(tmp_path / "weights.npy", weights)
    command = [sys.executable, "-c", SCRIPT, tmp_path / "model.onnx", tmp_path / "weights.npy"]
    early, late = map(int, subprocess.check_output(command).split())
    assert late - early < 2048  # Keeping every plan would take over 10 MB.
