"""The corpus on the default OpenCL device, with no fallback to the CPU."""

import json

import numpy as np
import pytest

import twite
from agreement import Checker, disagreement

# One of each kind, and small: PoCL takes about a second for each of a model's programs.
MODELS = [
    "mlperf_resnet8_f32.tflite",
    "mlperf_resnet8_qdq.onnx",
    "mlperf_vww_int8.tflite",
    "face_detection_short_fp16.tflite",
]


def load_arrays(folder, stem):
    count = len(list(folder.glob(f"{stem}_*.npy")))
    return [np.load(folder / f"{stem}_{i}.npy") for i in range(count)]


@pytest.mark.parametrize("name", MODELS)
def test_models_agree_with_the_cpu(command, corpus, name):
    assert Checker(command, [], corpus).check(corpus / "models" / name) == ("strict", "")


def test_cases_give_their_expected_outputs(corpus):
    folders = sorted(path.parent for path in corpus.glob("cases/*/case.json"))
    assert folders
    for folder in folders:
        case = json.loads((folder / "case.json").read_text())
        session = twite.Session(next(folder.glob("model.*")), backend="opencl", strict=True)
        outputs = session.run(load_arrays(folder, "input"))
        for got, right in zip(outputs, load_arrays(folder, "output"), strict=True):
            assert (got.shape, got.dtype) == (right.shape, right.dtype), folder.name
            np.testing.assert_allclose(
                got.astype(float),
                right.astype(float),
                case["rtol"],
                case["atol"],
                err_msg=folder.name,
            )


@pytest.mark.parametrize(
    ("got", "right", "reason"),
    [
        ([1.00001, np.nan, np.inf], [1, np.nan, np.inf], ""),
        ([1.001, 1.0], [1.0, 1.0], "output 0 has a relative error of 0.00071"),
        ([np.nan], [1.0], "output 0 has a relative error of nan"),
        ([1.0], [np.inf], "output 0 differs in 1 of 1 elements"),
        ([100001, 7], [100000, 7], "output 0 differs in 1 of 2 elements"),
        ([1], [1.0], "output 0 is int64(1,), not float64(1,)"),
    ],
)
def test_the_checker_sees_differences(got, right, reason):
    assert disagreement([np.array(got)], [np.array(right)]) == reason
