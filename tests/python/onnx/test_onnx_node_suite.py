"""The node tests of the onnx package: each passes or is refused, and none gives another answer."""

import re
import warnings

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_models import BACKENDS, assert_same, onnx_reference, onnx_runtime, session_of

import twite

MIN_SHARE_PASSED = 0.975  # Of the cases on plain numeric tensors.
PLAIN_TYPES = {
    helper.np_dtype_to_tensor_dtype(np.dtype(code))
    for code in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
}

# Cases whose stored outputs do not follow from their models, with the peer that judges them.
PEERS = {
    # The model has no padding, yet the data counts the overhang of ceil mode as if it were some.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": onnx_runtime,
    # The data is LogSoftmax's. Its expansion sums in float16, where 1 + 9e-5 is 1.
    r"test_logsoftmax_small_log_probability_float16_.*_expanded(_ver18)?": onnx_reference,
}

# The data of these is one draw from NumPy's generator, which the specification does not ask for.
# They only have to run, and do not count as passed; test_onnx_random.py checks distributions.
RANDOM = r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?"

# The suite's tolerance is below one step of a 16-bit float. These are two steps.
ROUNDING = {"float16": 2.0**-9, "bfloat16": 2.0**-6}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def is_plain(model):
    """Whether every input and output is a tensor of one of NumPy's bool, integer or float types."""
    values = [*model.graph.input, *model.graph.output]
    return all(value.type.tensor_type.elem_type in PLAIN_TYPES for value in values)


def to_array(x):
    return numpy_helper.to_array(x) if isinstance(x, TensorProto) else np.asarray(x)


def inputs_of(case, given):
    return {i.name: to_array(x) for i, x in zip(case.model.graph.input, given, strict=True)}


def run(case, backend):
    """Returns whether the results were compared."""
    is_random = re.fullmatch(RANDOM, case.name)
    session = session_of(case.model, backend)
    peer = next((peer for name, peer in PEERS.items() if re.fullmatch(name, case.name)), None)
    for given, stored in case.data_sets:
        inputs = inputs_of(case, given)
        expected = peer(case.model, inputs) if peer else map(to_array, stored)
        for a, e in zip(session.run(inputs), expected, strict=True):
            assert (a.shape, a.dtype) == (e.shape, e.dtype)
            if not is_random:
                assert_same([a], [e], ROUNDING.get(e.dtype.name, case.rtol), max(case.atol, 1e-6))
    return not is_random


@pytest.mark.parametrize("backend", BACKENDS)
def test_node_suite(cases, backend):
    passes, failures = 0, []
    for case in cases:
        try:
            passes += run(case, backend) and is_plain(case.model)
        except twite.Unsupported:
            pass
        except (twite.Error, AssertionError) as error:
            failures.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    plain = sum(is_plain(case.model) for case in cases)
    print(f"{passes} of {plain} cases on plain numeric tensors pass")
    assert not failures, "\n".join(failures)
    assert passes >= MIN_SHARE_PASSED * plain


@pytest.mark.parametrize(("name", "peer"), PEERS.items())
def test_excepted_data_does_not_follow_from_its_model(cases, name, peer):
    excepted = [case for case in cases if re.fullmatch(name, case.name)]
    assert excepted
    for case in excepted:
        [(given, [stored])] = case.data_sets
        [computed] = peer(case.model, inputs_of(case, given))
        assert not np.allclose(computed, to_array(stored), case.rtol, case.atol)
