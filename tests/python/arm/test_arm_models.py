"""Whole models through the arm64 command on emulated processors, against the host's build."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from seeded_networks import NETWORKS

from agreement import Checker, RefusedError, disagreement
from answers import distance

EMULATOR = Path(__file__).parents[3] / "scripts/emulate-arm"
BEST_SETS = {"cortex-a53": "neon", "cortex-a76": "dotprod", "max": "i8mm"}
SETS = ["scalar", *BEST_SETS.values()]

# The matrix tiles for each kind of numbers, on each of SETS.
TILES = {
    "f32": ["f32"] * 4,
    "int8": ["i16", "i16", "i8", "i8mm"],
    "uint8": ["i16", "i16", "u8 i8", "u8mm i8mm"],  # Inner activations are stored as int8.
    "int16": ["i16"] * 4,
}

MODELS = {
    "seeded_f32.tflite": "f32",
    "seeded_f32.onnx": "f32",
    "seeded_int8.tflite": "int8",
    "seeded_mixed.onnx": "int8",
    "seeded_uint8.tflite": "uint8",
    "seeded_int16.tflite": "int16",
    "mlperf_vww_f32.tflite": "f32",
    "face_detection_short_fp16.tflite": "f32",
    "dtln_1_f32.onnx": "f32",
    "mlperf_kws_int8.tflite": "int8",
    "mlperf_vww_int8.tflite": "int8",
    "mlperf_resnet8_qdq.onnx": "int8",
    "mobilenet_v2_uint8.tflite": "uint8",
    "arm_ds_cnn_s_int16x8.tflite": "int16",
}


@dataclass
class Emulated(Checker):
    cpu: str

    def call(self, *arguments):
        command = [EMULATOR, self.cpu, self.program, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def steps(self, model, *flags):
        return json.loads(self.call("inspect", model, "--plan", "--json", *flags))["plan"]["steps"]


@pytest.fixture(params=BEST_SETS)
def arm(request, arm_build, monkeypatch):
    monkeypatch.delenv("TWITE_MAX_ISA", raising=False)
    return Emulated(arm_build / "twite", [], None, request.param)


@pytest.fixture
def host(command):
    corpus = os.environ.get("TWITE_CORPUS")
    return Checker(command, [], corpus and Path(corpus))


@pytest.fixture
def model(request, save, name):
    if name in NETWORKS:
        return save(name, NETWORKS[name]())
    return request.getfixturevalue("corpus") / "models" / name


def tiles(steps):
    return {tile for step in steps for tile in re.findall(r"gemm_(\w+?)_\d+x\d+", step["kernel"])}


def assert_agrees(got, right, numbers):
    assert len(np.unique(right[0])) > 1
    assert not disagreement(got, right)
    if numbers != "f32":  # Even where the outputs are dequantized.
        assert [y.tobytes() for y in got] == [y.tobytes() for y in right]


def test_the_best_instruction_set_is_chosen(arm):
    assert arm.call("--version").split()[-1] == f"({BEST_SETS[arm.cpu]})"


@pytest.mark.parametrize("name", MODELS)
def test_the_best_kernels_are_chosen(arm, model, name):
    steps = arm.steps(model)
    assert tiles(steps) == set(TILES[MODELS[name]][SETS.index(BEST_SETS[arm.cpu])].split())
    assert [s["operators"] for s in steps if s["multiply_adds"] and s["backend"] != "cpu"] == []


@pytest.mark.parametrize("name", ["seeded_int8.tflite"])
def test_depthwise_layers_use_dot_products_where_there_are_any(arm, model):
    taps = "widened" if arm.cpu == "cortex-a53" else "quads"
    kernels = " ".join(step["kernel"] for step in arm.steps(model))
    assert re.findall(r"depthwise (.+?) (\dx\d)", kernels) == [(taps, "3x3"), (taps, "5x5")]


@pytest.mark.parametrize("name", MODELS)
def test_outputs_are_the_hosts(arm, host, model, name):
    inputs = host.inputs(model)
    right = host.run(model, inputs)
    for threads in [1, 2] if name in NETWORKS else [2]:
        assert_agrees(arm.run(model, inputs, threads=threads), right, MODELS[name])


@pytest.mark.parametrize("cap", SETS)
@pytest.mark.parametrize("name", ["seeded_int8.tflite"])
def test_a_cap_lowers_the_choice_and_never_raises_it(arm, host, model, cap, monkeypatch):
    inputs = host.inputs(model)
    right = host.run(model, inputs)
    level = min(SETS.index(cap), SETS.index(BEST_SETS[arm.cpu]))
    monkeypatch.setenv("TWITE_MAX_ISA", cap)
    assert arm.call("--version").split()[-1] == f"({SETS[level]})"
    assert tiles(arm.steps(model)) == {TILES["int8"][level]}
    assert_agrees(arm.run(model, inputs), right, "int8")


@pytest.mark.parametrize("name", ["seeded_f32.tflite", "mlperf_vww_f32.tflite"])
def test_f16_is_used_where_the_processor_has_it(arm, host, model):
    has_f16 = arm.cpu != "cortex-a53"
    assert ("f16" in tiles(arm.steps(model, "--precision=f16"))) == has_f16
    inputs = host.inputs(model)
    got, right = arm.run(model, inputs, "--precision=f16"), host.run(model, inputs)
    error = max(map(distance, got, right))
    assert 1e-5 < error < 1e-2 if has_f16 else error < 1e-4


def test_whole_corpus(arm, host, corpus):
    files = sorted([*corpus.glob("models/*"), *corpus.glob("cases/*/model.*")])
    outcomes = {}
    for model in files:
        try:
            inputs = host.inputs(model)
            right = host.run(model, inputs)
        except RefusedError:
            continue
        outcomes[model] = disagreement(arm.run(model, inputs), right)
    assert len(outcomes) > 0.9 * len(files)
    assert {model: why for model, why in outcomes.items() if why} == {}
