"""The rules by which the benchmark counts an engine and judges a target."""

import numpy as np
import pytest

from answers import Answers
from machine import fastest_cores
from pages import publish, rewrite
from results import Result, Study, Timing
from targets import TARGETS


def result(model, twite, **peers):
    times = {"Twite": twite} | peers
    timings = {n: t if isinstance(t, Timing) else Timing(rounds=[t]) for n, t in times.items()}
    return Result(model, False, timings)


def verdict(name, *speeds):
    (target,) = (t for t in TARGETS if t.name == name)
    return target.verdict([target.score(Study(1, {}, speed)) for speed in speeds])


def test_the_rival_is_the_fastest_peer_that_is_right():
    assert result("m", 2, slow=8, fast=3, wrong=Timing("wrong", rounds=[1])).lead() == 1.5


def test_a_target_must_hold_at_every_thread_count():
    good, fair, poor = ([result("a", 1, peer=4), result("b", t, peer=1)] for t in (1, 2, 4))
    assert verdict("Float models", good, good) == "reached, and the aim too"
    assert verdict("Float models", good, fair) == "reached"
    assert verdict("Float models", good, poor) == "**missed**"
    assert verdict("The worst single model", fair) == "**missed**"
    assert verdict("Quantized models", good) == "not measured"


@pytest.mark.parametrize("status", ["wrong", "refused"])
def test_a_model_that_twite_fails_is_not_dropped_from_the_mean(status):
    speed = [result("a", 1, peer=9), result("b", Timing(status, rounds=[1]), peer=9)]
    assert verdict("Float models", speed) == "**missed**"


def test_quantized_outputs_are_compared_as_real_numbers():
    y = np.array([128, 130, 124], np.uint8)
    answers = Answers([], [[y]], [(0.5, 128)], quantized=True)
    assert answers.check([np.array([0.0, 1.0, -2.0])], "f32", peer=True) == (0, "")
    for wrong in np.full(3, 128, np.uint8), np.full(3, np.nan), y[:2]:
        assert answers.check([wrong], "f32", peer=True)[1]


def test_only_the_marked_part_of_the_page_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("a\n<!-- x -->\nold\n<!-- /x -->\nb\n")
    rewrite(page, {"x": "new"})
    assert page.read_text() == "a\n<!-- x -->\nnew\n<!-- /x -->\nb\n"


def test_a_new_page_is_made_and_keeps_its_owners_notes(tmp_path):
    page = tmp_path / "boards/pi.md"
    publish(page, {"setting": "cold", "targets": "slow"})
    page.write_text(page.read_text() + "With a fan.\n")
    publish(page, {"setting": "warm", "targets": "fast"})
    lines = [line for line in page.read_text().splitlines() if line[:1].isalpha()]
    assert lines == ["warm", "fast", "With a fan."]


def test_little_cores_are_used_only_when_the_big_ones_are_too_few(tmp_path):
    assert fastest_cores(1, range(3), tmp_path) == [0, 1, 2]  # Linux states no capacities.
    for core, capacity in enumerate([400, 400, 870, 870, 1024]):
        (tmp_path / f"cpu{core}").mkdir()
        (tmp_path / f"cpu{core}/cpu_capacity").write_text(f"{capacity}\n")
    assert fastest_cores(1, range(5), tmp_path) == [4]
    assert fastest_cores(2, range(5), tmp_path) == [2, 3, 4]
    assert fastest_cores(9, range(5), tmp_path) == [0, 1, 2, 3, 4]
    assert fastest_cores(1, {0, 1}, tmp_path) == [0, 1]
