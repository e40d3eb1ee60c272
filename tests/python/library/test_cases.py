"""Every case of the table, on every back end that takes it."""

import numpy as np
import pytest

from arm_entries import ENTRIES, LEFT_OUT
from case_table import all_cases
from twite import _core, ops

CASES = all_cases()


def stored(x):
    return x.values if isinstance(x, ops.Quantized) else np.asarray(x)


def several(result):
    return result if isinstance(result, tuple | list) else (result,)


def check(actual, expected, tolerance):
    if isinstance(expected, ops.Quantized):
        assert actual.dtype == expected.dtype
    actual, expected = stored(actual), stored(expected)
    assert actual.shape == expected.shape
    if expected.dtype in (np.int64, np.float64, np.complex128):
        assert actual.dtype.kind.replace("u", "i") == expected.dtype.kind
    else:
        assert actual.dtype == expected.dtype
    if actual.dtype.kind in "fc":
        if tolerance is None:
            tolerance = 2e-3 if actual.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    elif tolerance:
        np.testing.assert_allclose(actual.astype(np.int64), expected, rtol=0, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, backend):
    status = ops.Operator.validate(case.name, *case.arguments, **case.settings, backend=backend)
    if backend == "opencl" and status.reason.startswith("OpenCL cannot run it"):
        pytest.skip(status.reason)
    assert status, status.reason
    result = getattr(ops, case.name)(*case.arguments, **case.settings, backend=backend)
    for pair in zip(several(result), several(case.expected(*case.operands)), strict=True):
        check(*pair, case.tolerance)


def inside_a_larger_array(x):
    if not isinstance(x, np.ndarray) or x.ndim == 0:
        return x
    return np.pad(x, (1, 2))[(slice(1, -2),) * x.ndim]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case_with_pitches(case):
    arguments = map(inside_a_larger_array, case.arguments)
    result = getattr(ops, case.name)(*arguments, **case.settings)
    for pair in zip(several(result), several(case.expected(*case.operands)), strict=True):
        check(*pair, case.tolerance)


def test_every_operator_has_a_case():
    assert {case.name for case in CASES} == set(_core.named_operators())


def test_the_arm_compute_library_is_covered():
    covered = {name for case in CASES for name in case.arm.split()}
    assert len(set(ENTRIES)) == 97
    assert sorted([*covered, *LEFT_OUT]) == sorted(ENTRIES)
    assert len(covered) >= 85
