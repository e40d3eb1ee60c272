"""What loading a model computes, and the memory that it leaves behind."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper

import twite
from small_models import declare, serialize


def folded(node, dtype, shape, **constants):
    """The result of a node whose operands are all constants."""
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    return twite.Session(serialize([node], [], [declare("y", dtype, shape)], tensors)).run([])[0]


def resident_bytes(kind):
    return 1024 * int(re.search(rf"Rss{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def test_every_half_widens_exactly():
    halves = np.arange(2**16 + 3).astype(np.uint16).view(np.float16)
    cast = helper.make_node("Cast", ["x"], ["y"], to=1)
    got, want = folded(cast, np.float32, halves.shape, x=halves), halves.astype(np.float32)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got), np.signbit(want))


@pytest.mark.parametrize("shapes", [((40, 31), (40, 1)), ((40, 1), (40, 31)), ((40, 31), (31,))])
def test_scaled_weights_round_once(shapes):
    random = np.random.default_rng(0)
    a, b = (np.float32(random.normal(size=s) * 10.0 ** random.integers(-25, 15, s)) for s in shapes)
    got = folded(helper.make_node("Mul", ["a", "b"], ["y"]), np.float32, (40, 31), a=a, b=b)
    assert got.tobytes() == (a.astype(np.float64) * b).astype(np.float32).tobytes()


@pytest.mark.parametrize("shift", range(4))
def test_filters_may_lie_at_any_address(shift):
    random = np.random.default_rng(shift)
    w, x = (np.float32(random.integers(-8, 8, s)) for s in ((24, 20, 2, 2), (1, 20, 2, 2)))
    name = "w" * (1 + shift)  # It comes before the data.
    model = serialize(
        [helper.make_node("Conv", ["x", name], ["y"])],
        [declare("x", np.float32, x.shape)],
        [declare("y", np.float32, [1, 24, 1, 1])],
        [numpy_helper.from_array(w, name)],
    )
    np.testing.assert_array_equal(twite.Session(model).run([x])[0].ravel(), (w * x).sum((1, 2, 3)))


def test_only_the_packed_weights_stay_resident(save):
    weights = np.ones((2048, 1024, 2, 2), np.float32)
    model = serialize(
        [helper.make_node("Conv", ["x", "w"], ["y"])],
        [declare("x", np.float32, [1, 1024, 2, 2])],
        [declare("y", np.float32, [1, 2048, 1, 1])],
        [numpy_helper.from_array(weights, "w")],
    )
    path = save("model.onnx", model)
    heap, mapped = resident_bytes("Anon"), resident_bytes("File") + resident_bytes("Shmem")
    session = twite.Session(path, threads=1)
    assert resident_bytes("File") + resident_bytes("Shmem") - mapped < weights.nbytes / 4
    assert resident_bytes("Anon") - heap < weights.nbytes * 1.25
    del session
    assert resident_bytes("Anon") - heap < weights.nbytes / 4


@pytest.mark.parametrize("height", [1, 3])
def test_a_wide_input_costs_nothing_until_it_comes(height):
    shape = [1, 8, 1, 10_000_000]
    model = serialize(
        [helper.make_node("Conv", ["x", "w"], ["y"], group=8, auto_pad="SAME_UPPER")],
        [declare("x", np.float32, shape)],
        [declare("y", np.float32, shape)],
        [numpy_helper.from_array(np.ones((8, 1, height, 3), np.float32), "w")],
    )
    before = resident_bytes("Anon")
    session = twite.Session(model, threads=1)
    assert resident_bytes("Anon") - before < session.plan().arena_bytes / 100


@pytest.mark.parametrize("threads", [1, 2])
def test_arenas_are_within_a_tenth_of_their_floor(corpus, threads):
    excess = {}
    for path in sorted((corpus / "models").iterdir()):
        if path.name.startswith("unsupported"):
            continue
        session = twite.Session(path, threads=threads)
        if all(x.shape is not None and -1 not in x.shape for x in session.inputs):
            plan = session.plan()
            excess[path.name] = plan.arena_bytes / max(plan.peak_live_bytes, 1)
    assert len(excess) > 25
    assert {name: ratio for name, ratio in excess.items() if ratio > 1.1} == {}
