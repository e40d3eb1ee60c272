"""Random operators are judged by their distributions, since the generator is left open."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import model_of, one_node, session_of

N = 40_000
TOLERANCE = 5 / np.sqrt(N)  # Five standard errors of a mean of unit variance.


def draw(op, x, *operands, **options):
    return session_of(one_node(op, x, *operands, opset=22, **options)).run([x])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_normal(dtype):
    [y] = draw("RandomNormalLike", np.zeros((2, N // 2), dtype), mean=3.0, scale=0.5, seed=1.0)
    assert (y.shape, y.dtype) == ((2, N // 2), dtype)
    z = (y.astype(np.float64) - 3) / 0.5
    assert abs(z.mean()) < TOLERANCE and abs(z.std() - 1) < TOLERANCE
    assert abs((abs(z) < 1).mean() - 0.6827) < TOLERANCE


def test_uniform():
    options = {"low": -2.0, "high": 6.0, "dtype": TensorProto.DOUBLE, "seed": 1.0}
    [y] = draw("RandomUniformLike", np.zeros(N, np.int8), **options)
    assert y.dtype == np.float64 and y.min() >= -2 and y.max() < 6
    np.testing.assert_allclose(np.histogram(y, 8, (-2, 6))[0] / N, 1 / 8, atol=TOLERANCE / 3)


@pytest.mark.parametrize("op", ["RandomNormal", "RandomUniform"])
def test_runs_differ_and_only_a_seed_repeats_them(op):
    def runs(**seed):
        session = session_of(model_of([helper.make_node(op, [], ["y"], shape=[3, 4], **seed)], {}))
        return np.stack([session.run([])[0] for _ in range(2)])

    seeded = runs(seed=0.5)
    assert seeded.shape == (2, 3, 4) and (seeded[0] != seeded[1]).all()
    assert (seeded == runs(seed=0.5)).all()
    assert (seeded != runs(seed=0.25)).all()
    assert (runs() != runs()).any()


def test_bernoulli():
    chances = np.float32([0, 0.1, 0.7, 1])
    [y] = draw("Bernoulli", np.tile(chances, (N, 1)), dtype=TensorProto.BOOL, seed=1.0)
    assert y.dtype == bool and not y[:, 0].any() and y[:, 3].all()
    np.testing.assert_allclose(y.mean(0), chances, atol=TOLERANCE / 2)


def test_multinomial():
    chances = np.float32([[0.1, 0.6, 0.3], [0.5, 1e-30, 0.5]])
    [y] = draw("Multinomial", np.log(chances) + 4, sample_size=N, seed=1.0)
    assert (y.shape, y.dtype) == ((2, N), np.int32)
    np.testing.assert_allclose([np.bincount(row) / N for row in y], chances, atol=TOLERANCE / 2)


def test_dropout_in_training_mode():
    x = np.linspace(1, 2, N, dtype=np.float32)
    y, kept = draw("Dropout", x, np.float32(0.75), True, outputs=2, seed=1)
    assert abs(kept.mean() - 0.25) < TOLERANCE / 2
    np.testing.assert_allclose(y, x * kept * 4)
