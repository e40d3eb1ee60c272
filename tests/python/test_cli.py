"""The command's usage, exit statuses and reports, on models built here."""

import json

import numpy as np
import pytest

import small_models

WEIGHTS = np.ones((64, 48), np.float32)


@pytest.fixture
def dense(save):
    return save("dense.onnx", small_models.dense(WEIGHTS))


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "fly",
        "run",
        "run m --colour",
        "run m --backend abacus",
        "run m --precision f8",
        "run m --threads 0",
        "run m --shape x",
        "run m --shape x=1,,2",
        "run m --shape x=1x2",
        "run m --disable no-such-rule",
        "run m --range 1",
        "run m --mean nan",
        "run m --std 0",
        "bench m --runs 0",
        "inspect m --after no-such-pass",
    ],
)
def test_wrong_usage_exits_2(cli, arguments):
    result = cli(*arguments.split(), status=2)
    assert result.stderr
    assert not result.stdout


def test_help_and_version(cli):
    assert "inspect" in cli("--help").stdout
    assert "--labels" in cli("run", "--help").stdout
    assert cli("--version").stdout.startswith("twite ")


@pytest.mark.parametrize("verb", ["run", "bench", "inspect", "profile"])
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (small_models.dense(WEIGHTS)[:5000], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
    ],
    ids=["missing", "empty", "cut", "pointer"],
)
def test_a_bad_model_file_names_the_cause(cli, save, tmp_path, verb, contents, cause):
    path = tmp_path / "model.onnx" if contents is None else save("model.onnx", contents)
    result = cli(verb, path, status=1)
    assert str(path) in result.stderr
    assert cause in result.stderr.replace(str(path), "")
    assert not result.stdout


def test_inspect_describes_the_model(cli, dense):
    report = json.loads(cli("inspect", dense, "--plan", "--json").stdout)
    assert [(x["name"], x["dtype"], x["shape"]) for x in report["inputs"] + report["outputs"]] == [
        ("x", "float32", [1, 64]),
        ("y", "float32", [1, 48]),
    ]
    assert report["operator_counts"] == {"MatMul": 1, "Relu": 1}
    assert report["failure"] is None
    assert sum(step["multiply_adds"] for step in report["plan"]["steps"]) == WEIGHTS.size
    text = cli("inspect", dense, "--plan").stdout
    assert all(word in text for word in ("MatMul", "project", "arena"))


def test_inspect_prints_the_graph_after_any_pass(cli, dense):
    assert "matmul" in cli("inspect", dense, "--graph").stdout
    refusal = cli("inspect", dense, "--after", "?", status=2).stderr
    for name in refusal.splitlines()[0].split("one of ")[1].split(", "):
        assert "matmul" in cli("inspect", dense, "--after", name).stdout


def test_inspect_lists_every_blocker(cli, save):
    model = save("model.onnx", small_models.with_unknown_operators())
    result = cli("inspect", model, status=1)
    assert '"first"' in result.stdout
    assert '"second"' in result.stdout
    assert "cannot run" in result.stderr
    report = json.loads(cli("inspect", model, "--json", status=1).stdout)
    assert [blocker["name"] for blocker in report["blockers"]] == ["first", "second"]


def test_bench_reports_ordered_percentiles(cli, dense):
    report = json.loads(cli("bench", dense, "--runs", 7, "--threads", 2, "--json").stdout)
    assert (report["runs"], report["threads"]) == (7, 2)
    times = [report["latency_ms"][name] for name in ("min", "p50", "p90", "p99", "max")]
    assert times == sorted(times)
    assert min(times[0], report["load_ms"], report["peak_resident_bytes"]) > 0
    assert "latency p50" in cli("bench", dense, "--runs", 1).stdout


def test_profile_names_the_source_layers(cli, dense):
    report = json.loads(cli("profile", dense, "--runs", 3, "--json").stdout)
    steps = report["steps"]
    assert {layer["name"] for step in steps for layer in step["layers"]} == {"project", "rectify"}
    assert sum(step["ms"] for step in steps) == pytest.approx(report["total_ms"])
    assert "GMAC/s" in cli("profile", dense, "--runs", 3).stdout


def test_open_sizes_are_assumed_aloud_or_given(cli, save):
    model = save("model.onnx", small_models.difference())
    assert "--shape" in cli("bench", model, "--runs", 1).stderr
    result = cli("profile", model, "--runs", 1, "--shape", "a=5,3", "--shape", "b=5,3", "--json")
    assert json.loads(result.stdout)["steps"][-1]["output"]["shape"] == [5, 3]
    assert not result.stderr


def test_names_reach_neither_terminal_nor_json_raw(cli, save):
    model = save("model.onnx", small_models.with_hostile_name())
    assert "\x1b" not in cli("inspect", model, "--graph", "--plan").stdout
    assert "\x1b" not in cli("run", model, status=1).stderr
    report = json.loads(cli("inspect", model, "--json").stdout)
    assert report["inputs"][0]["name"] == small_models.HOSTILE_NAME.decode(errors="replace")
