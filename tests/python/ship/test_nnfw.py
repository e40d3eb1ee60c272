"""libnnfw-dev.so gives what onert's own library gives, to the same programs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onert_runner import onert_library
from onnx import helper
from onnx_models import floats, model_of

import twite

BUILD = Path(__file__).parents[3] / "build/release"
WEIGHTS = floats(4, 3)


@pytest.fixture
def model(tmp_path):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["p"]), helper.make_node("Tanh", ["p"], ["y"])]
    source = model_of(nodes, {"x": floats(1, 4)}, {"w": WEIGHTS}).SerializeToString()
    twite.convert(source, tmp_path / "model.nnpackage")
    return tmp_path / "model.nnpackage"


@pytest.fixture(params=["twite", "onert"])
def library(request, tmp_path):
    if request.param == "twite":
        return BUILD / "libnnfw-dev.so"
    pytest.importorskip("onert")
    for path in onert_library().parent.iterdir():  # It finds its parts beside itself.
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "libnnfw-dev.so").symlink_to(onert_library())
    return tmp_path / "libnnfw-dev.so"


@pytest.mark.parametrize("batch", [1, 3])
def test_nnstreamers_calls(library, model, batch):
    client = [BUILD / "tests/nnstreamer_client", model, str(batch)]
    environment = os.environ | {"LD_LIBRARY_PATH": str(library.parent)}
    assert str(library) in subprocess.check_output(["ldd", client[0]], env=environment, text=True)
    lines = subprocess.check_output(client, env=environment, text=True).splitlines()
    assert lines[:2] == [f"input of type 0: {batch} 4", f"output of type 0: {batch} 3"]
    want = np.tanh(np.arange(4 * batch).reshape(batch, 4) / 8 @ WEIGHTS)
    np.testing.assert_allclose(np.float32(lines[2:]), want.ravel(), atol=1e-5)


def test_state_rules(library, model):
    script = Path(__file__).with_name("nnfw_states.py")
    done = subprocess.run([sys.executable, script, library, model], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
