"""twite profile: limits and traces."""

import json

import numpy as np
import pytest

import small_models


@pytest.fixture
def dense(save):
    return save("dense.onnx", small_models.dense(np.ones((64, 48), np.float32)))


@pytest.mark.parametrize("threads", [1, 3])
def test_each_step_is_held_to_the_limit_that_binds(cli, dense, threads):
    report = json.loads(cli("profile", dense, "--runs", 3, "--threads", threads, "--json").stdout)
    limits = report["limits"]
    assert limits["integer_multiply_adds_per_second"] > 0
    assert report["steps"]
    for step in report["steps"]:
        copy = next(copy for copy in limits["copies"] if copy["bytes"] >= step["bytes"])
        seconds = {
            "arithmetic": step["multiply_adds"] / limits["float_multiply_adds_per_second"],
            "memory": step["bytes"] / copy["bytes_per_second"],
        }
        assert step["limit"] == max(seconds, key=seconds.get)
        assert step["share_of_limit"] == pytest.approx(max(seconds.values()) * 1e3 / step["ms"])
    assert "of limit" in cli("profile", dense, "--runs", 1).stdout


def test_a_trace_has_the_steps_end_to_end(cli, dense, tmp_path):
    path = tmp_path / "new" / "trace.json"
    arguments = ["--runs", 3, "--backend", "reference", "--disable", "all", "--json"]
    steps = json.loads(cli("profile", dense, "--trace", path, *arguments).stdout)["steps"]
    slices = [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]
    assert [event["name"] for event in slices] == ["project", "rectify"]
    assert [event["args"] for event in slices] == steps
    assert slices[0]["dur"] == pytest.approx(steps[0]["ms"] * 1e3, abs=2e-3)
    assert slices[0]["ts"] + slices[0]["dur"] < slices[1]["ts"]
    assert list(path.parent.iterdir()) == [path]


def test_a_trace_keeps_names_as_text(cli, save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = b'"},\\\x1b\n\xff'  # As long as the name that it replaces.
    model = small_models.dense(np.ones((64, 48), np.float32)).replace(b"project", name)
    cli("profile", save("model.onnx", model), "--runs", 1, "--trace", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text("ascii"))["traceEvents"]
    assert name.decode(errors="replace") in [event["name"] for event in events]


def test_a_trace_that_cannot_be_written_leaves_nothing(cli, dense, tmp_path):
    folder = tmp_path / "traces" / "taken"
    folder.mkdir(parents=True)
    assert str(folder) in cli("profile", dense, "--runs", 1, "--trace", folder, status=1).stderr
    assert list(folder.parent.iterdir()) == [folder]
