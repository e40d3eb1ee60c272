"""The node tests of the onnx package: each passes or is refused, and none gives another answer."""

import re
import warnings

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_models import BACKENDS, assert_same, onnx_reference, onnx_runtime, session_of

import twite

MIN_SHARE_PASSED = 0.7

# Cases whose stored outputs do not follow from their models, with the peer that judges them.
PEERS = {
    # The model has no padding, yet the data counts the overhang of ceil mode as if it were some.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": onnx_runtime,
    # The data is LogSoftmax's. Its expansion sums in float16, where 1 + 9e-5 is 1.
    r"test_logsoftmax_small_log_probability_float16_.*_expanded(_ver18)?": onnx_reference,
}

# The suite's tolerance is below one step of a 16-bit float. These are four steps.
ROUNDING = {"float16": 2.0**-8, "bfloat16": 2.0**-5}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def to_array(x):
    return numpy_helper.to_array(x) if isinstance(x, TensorProto) else np.asarray(x)


def run(case, backend):
    session = session_of(case.model, backend)
    peer = next((peer for name, peer in PEERS.items() if re.fullmatch(name, case.name)), None)
    for given, stored in case.data_sets:
        inputs = {i.name: to_array(x) for i, x in zip(case.model.graph.input, given, strict=True)}
        expected = peer(case.model, inputs) if peer else map(to_array, stored)
        for a, e in zip(session.run(inputs), expected, strict=True):
            assert_same([a], [e], ROUNDING.get(e.dtype.name, case.rtol), max(case.atol, 1e-6))


@pytest.mark.parametrize("backend", BACKENDS)
def test_node_suite(cases, backend):
    passes, failures = 0, []
    for case in cases:
        try:
            run(case, backend)
            passes += 1
        except twite.Unsupported:
            pass
        except (twite.Error, AssertionError) as error:
            failures.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    print(f"{passes} of {len(cases)} cases pass")
    assert not failures, "\n".join(failures)
    assert passes >= MIN_SHARE_PASSED * len(cases)
