"""The Python examples, on real models."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[3] / "examples/python"


def test_a_face_gets_a_box(corpus, tmp_path):
    model, photo = corpus / "models/ultraface_rfb_320_f32.onnx", corpus / "photos/grace_hopper.jpg"
    command = [sys.executable, EXAMPLES / "detect_faces.py", model, photo, tmp_path / "out.png"]
    left, top, right, bottom = map(int, subprocess.check_output(command).split())
    drawn = Image.open(tmp_path / "out.png")
    centre = np.divide([left + right, top + bottom], 2) / drawn.size
    np.testing.assert_allclose(centre, [0.52, 0.37], atol=0.05)
    assert drawn.getpixel((left + 1, (top + bottom) // 2)) == (0, 255, 0)


def test_ray_scores_a_folder(corpus, tmp_path):
    pytest.importorskip("ray.data")
    for name in ("parrot.jpg", "bird.jpg"):
        shutil.copy(corpus / "photos" / name, tmp_path)
    model = corpus / "models/mobilenet_v1_025_224_f32.tflite"
    # The cluster stays on the loopback interface, and reports to nobody.
    start = "import ray, runpy, sys; sys.argv.pop(0);"
    start += "ray.init('local', num_cpus=3, include_dashboard=False, _node_ip_address='127.0.0.1');"
    start += "runpy.run_path(sys.argv[0], run_name='__main__')"
    local = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    command = [sys.executable, "-c", start, EXAMPLES / "score_folder.py", model, tmp_path]
    printed = subprocess.check_output(command, env=os.environ | local, text=True, timeout=300)
    labels = (corpus / "labels/imagenet_labels.txt").read_text().splitlines()
    rows = [line.split("\t") for line in printed.splitlines() if ".jpg\t" in line]
    best = {name: labels[int(index)] for name, index, _ in rows}
    assert "macaw" in best["parrot.jpg"] and "chickadee" in best["bird.jpg"]
