"""Devices, placement, tuning and the cache, through the command and the package."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import small_models
import twite
from small_models import declare, serialize

WEIGHTS = np.random.default_rng(0).standard_normal((64, 48), np.float32)
ROW = np.linspace(-1, 1, 64, dtype=np.float32)[None]
NO_DRIVER = {"TWITE_OPENCL_LIBRARY": "/nowhere/libOpenCL.so"}
OPENCL = ("--backend", "opencl")


@pytest.fixture
def dense(save):
    return save("dense.onnx", small_models.dense(WEIGHTS))


@pytest.fixture
def mixed(save):
    """A product, then layers in f64, in which no kernel computes."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["a"], "project"),
        helper.make_node("Cast", ["a"], ["b"], "widen", to=TensorProto.DOUBLE),
        helper.make_node("Sin", ["b"], ["c"], "wave[0]"),
        helper.make_node("Exp", ["c"], ["y"], "grow"),
    ]
    x, y = declare("x", np.float32, [1, 64]), declare("y", np.float64, [1, 48])
    return save("mixed.onnx", serialize(nodes, [x], [y], [numpy_helper.from_array(WEIGHTS, "w")]))


@pytest.fixture(scope="module")
def fault(tmp_path_factory):
    """Gives the environment in which the driver has the named fault."""
    library = tmp_path_factory.mktemp("driver") / "faulty.so"
    source = Path(__file__).with_name("faulty_driver.c")
    link = ["-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl"]
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library, *link], check=True)
    return lambda name: {"TWITE_OPENCL_LIBRARY": str(library), "FAULT": name}


@pytest.fixture
def report(cli):
    return lambda *arguments, **options: json.loads(cli(*arguments, "--json", **options).stdout)


def backends(session):
    return {layer: step.backend for step in session.plan().steps for layer in step.layers}


def test_devices_are_listed_with_gpus_first(cli, report):
    listed = report("devices")["devices"]
    assert [device["name"] for device in listed] == [device.name for device in twite.devices()]
    kinds = [device["kind"] for device in listed]
    assert kinds == sorted(kinds, key=["gpu", "accelerator", "cpu"].index)
    assert listed[0]["features"] == twite.device_features(0)
    assert f"0  {listed[0]['name']}" in cli("devices").stdout


def test_a_device_is_chosen_by_number_or_name(dense):
    first = twite.devices()[0]
    assert twite.Session(dense).device is None
    assert twite.Session(dense, "opencl", device=0).device == first
    assert twite.Session(dense, "opencl", device=first.name[1:].upper()).device == first
    with pytest.raises(twite.Error, match='"abacus" is no OpenCL device; the choices are 0'):
        twite.Session(dense, "opencl", device="abacus")


def test_without_a_driver_opencl_is_an_error_and_auto_is_the_cpu(cli, report, dense):
    assert report("devices", env=NO_DRIVER) == {"devices": []}
    for options in [OPENCL, ("--pin", "*=opencl"), ("--backend", "auto", "--strict")]:
        failure = cli("bench", dense, *options, status=1, env=NO_DRIVER)
        assert "there is no OpenCL driver: /nowhere/libOpenCL.so" in failure.stderr
    profile = report("profile", dense, "--backend", "auto", "--runs", 1, env=NO_DRIVER)
    assert profile["device"] is None
    assert {step["backend"] for step in profile["steps"]} == {"cpu"}


def test_auto_takes_a_cpu_device_only_by_name(dense):
    first = twite.devices()[0]
    assert twite.Session(dense, "auto").device == (None if first.kind == "cpu" else first)
    assert twite.Session(dense, "auto", device=0).device == first


def test_auto_gives_its_times_and_remembers_them(mixed, tmp_path):
    cold, warm = (twite.Session(mixed, "auto", device=0, cache=tmp_path / "c") for _ in range(2))
    assert "auto timed" in cold.plan().steps[0].reason
    assert warm.plan() == cold.plan()
    assert (cold.cache_info.hit, warm.cache_info.hit) == (False, True)
    np.testing.assert_allclose(warm.run([ROW])[0], np.exp(np.sin(ROW @ WEIGHTS)), rtol=1e-4)


def test_bench_tells_the_device_from_the_host(cli, report, dense):
    bench = report("bench", dense, *OPENCL, "--runs", 3)
    assert bench["device"]["name"] == twite.devices()[0].name
    assert bench["first_result_ms"] == pytest.approx(bench["load_ms"] + bench["first_run_ms"])
    assert (
        min(bench["context_ms"], bench["device_latency_ms"]["min"], bench["device_arena_bytes"]) > 0
    )
    assert "data on the device p50" in cli("bench", dense, *OPENCL, "--runs", 1).stdout
    assert twite.Session(dense, "opencl").time_on_device([ROW]) > 0


def test_a_profile_holds_only_the_cpu_to_its_limits(report, dense, mixed):
    profile = report("profile", dense, *OPENCL, "--runs", 2)
    assert [step["backend"] for step in profile["steps"]] == ["runtime", "opencl", "runtime"]
    assert profile["limits"] is None
    assert profile["steps"][1]["ms"] > 0
    for step in report("profile", mixed, *OPENCL, "--runs", 2)["steps"]:
        assert (step["limit"] is None) == (step["backend"] in ("runtime", "opencl"))


def test_inspect_says_what_runs_where_and_why(cli, report, mixed):
    placement = report("inspect", mixed, *OPENCL)["placement"]
    assert (placement["step_counts"]["opencl"], placement["transfers"]) == (1, 2)
    assert placement["off_device"][-1]["layers"][-1]["name"] == "grow"
    assert "float64" in placement["off_device"][-1]["reason"]
    assert "not on the device: " in cli("inspect", mixed, *OPENCL).stdout


def test_strict_lists_every_fallback_that_is_not_pinned(cli, mixed):
    error = cli("inspect", mixed, *OPENCL, "--strict", status=1).stderr
    assert [name for name in ("project", "wave", "grow") if name in error] == ["wave", "grow"]
    error = cli("inspect", mixed, *OPENCL, "--strict", "--pin", "wave[0]=cpu", status=1).stderr
    assert [name for name in ("project", "wave", "grow") if name in error] == ["grow"]
    cli("inspect", mixed, *OPENCL, "--strict", "--pin", "*=cpu", "--pin", "MatMul=auto")


def test_strict_counts_sizes_that_depend_on_data_as_a_fallback():
    node = helper.make_node("NonZero", ["x"], ["y"], "find")
    model = serialize([node], [declare("x", np.float32, [4])], [declare("y", np.int64, [1, "n"])])
    with pytest.raises(twite.Unsupported, match=r"find.*depends on the data"):
        twite.Session(model, "opencl", strict=True)
    session = twite.Session(model, "opencl", strict=True, pins={"NonZero": "cpu"})
    assert session.run([np.float32([0, 1, 0, 2])])[0].tolist() == [[1, 3]]


@pytest.mark.parametrize(
    ("backend", "pins", "project", "grow"),
    [
        ("opencl", {"pro*": "cpu"}, "cpu", "reference"),
        ("cpu", {"MatMul": "opencl"}, "opencl", "reference"),
        ("cpu", {"project": "reference"}, "reference", "reference"),
        ("reference", {"MatMul": "cpu"}, "cpu", "reference"),
        ("auto", {"project": "opencl"}, "opencl", "reference"),
    ],
)
def test_pins_place_layers(mixed, backend, pins, project, grow):
    session = twite.Session(mixed, backend, pins=pins)
    assert (backends(session)["project"], backends(session)["grow"]) == (project, grow)
    np.testing.assert_allclose(session.run([ROW])[0], np.exp(np.sin(ROW @ WEIGHTS)), rtol=1e-4)


def test_a_layer_pinned_to_the_cpu_stays_f32(dense, tmp_path):
    options = {"precision": "f16", "cache": tmp_path / "cache"}
    twite.Session(dense, "opencl", **options)
    session = twite.Session(dense, "opencl", pins={"MatMul": "cpu"}, **options)
    assert [(step.backend, step.dtype) for step in session.plan().steps] == [("cpu", "float32")]


def test_a_pin_parts_layers_that_the_cpu_would_fuse(corpus):
    model = corpus / "models/deeplabv3_mnv2_dm05_uint8.tflite"
    fused, parted = twite.Session(model), twite.Session(model, pins={"ARG_MAX": "reference"})
    assert "arg of blends" in [step.kernel for step in fused.plan().steps]
    assert parted.plan().steps[-1].backend == "reference"
    picture = np.random.default_rng(0).integers(0, 256, fused.inputs[0].shape, np.uint8)
    np.testing.assert_array_equal(parted.run([picture])[0], fused.run([picture])[0])


def test_bad_pins_and_times_are_errors(cli, mixed):
    with pytest.raises(twite.Error, match='the pin "Conv" matches no layer'):
        twite.Session(mixed, "opencl", pins={"Conv": "cpu"})
    with pytest.raises(twite.Unsupported, match=r'the pin "gr\*" puts node "grow".*float64'):
        twite.Session(mixed, pins={"gr*": "opencl"})
    with pytest.raises(twite.Error, match="time for tuning"):
        twite.Session(mixed, tune_seconds=float("nan"))
    for option in [("--pin", "grow"), ("--pin", "grow=gpu"), ("--tune", "-1"), ("--tune", "x")]:
        cli("inspect", mixed, *option, status=2)


def test_a_failed_build_carries_the_drivers_log(cli, fault, dense):
    error = cli("bench", dense, *OPENCL, status=1, env=fault("source")).stderr
    assert "could not build the kernel" in error
    assert "the compiler is unwell" in error


def test_a_failed_allocation_carries_the_drivers_message(cli, fault, save):
    model = save("wide.onnx", small_models.difference())
    shapes = ("--shape", "a=100000,3", "--shape", "b=100000,3")
    error = cli("bench", model, *OPENCL, *shapes, status=1, env=fault("memory")).stderr
    assert "could not allocate" in error
    assert "CL_MEM_OBJECT_ALLOCATION_FAILURE (-4): the card is full" in error


def test_programs_come_from_the_cache_unless_damaged_or_refused(report, fault, dense, tmp_path):
    options = (*OPENCL, "--cache", tmp_path / "cache")

    def is_hit(env=None):
        return report("bench", dense, *options, "--runs", 1, env=env)["cache"]["hit"]

    assert not is_hit()
    assert is_hit(fault("source"))  # Nothing is compiled.
    for pack in tmp_path.glob("cache/*/*.pack"):
        pack.write_bytes(pack.read_bytes()[:-64] + bytes(range(64)))
    assert [is_hit(), is_hit(), is_hit(fault("binary"))] == [False, True, False]

    np.save(tmp_path / "x.npy", ROW)
    run = report("run", dense, tmp_path / "x.npy", *options, env=fault("binary"))
    assert run["outputs"][0]["max"] == pytest.approx((ROW @ WEIGHTS).max(), rel=1e-5)


def test_tuning_is_kept_and_its_losers_are_not(report, fault, dense, tmp_path):
    log = tmp_path / "log"
    env = {"TWITE_OPENCL_TUNE_LOG": str(log)}

    def load(folder, *options, env=env):
        arguments = (*OPENCL, "--cache", tmp_path / folder, "--runs", 1, *options)
        return report("bench", dense, *arguments, env=env)["cache"]

    plain, tuned = load("plain"), load("tuned", "--tune", 1000)
    lines = [line.split("\t") for line in log.read_text().splitlines()]
    assert len(lines) > 1
    assert [int(line[2]) for line in lines] == list(range(len(lines)))
    assert tuned["bytes_written"] < 2 * plain["bytes_written"]

    log.unlink()
    assert load("tuned", "--tune", 1000)["hit"]
    assert load("tuned", env=fault("source"))["hit"]
    assert not log.exists()
    profile = report("profile", dense, *OPENCL, "--cache", tmp_path / "tuned", "--runs", 1)
    chosen = min(float(line[4]) for line in lines if line[3] == profile["steps"][1]["kernel"])
    assert chosen <= 1.03 * min(float(line[4]) for line in lines) + 0.01


def test_tuning_stops_when_its_time_is_up(cli, dense, tmp_path):
    log = tmp_path / "log"
    log.touch()
    cli("inspect", dense, *OPENCL, "--tune", 1e-5, env={"TWITE_OPENCL_TUNE_LOG": str(log)})
    assert len(log.read_text().splitlines()) <= 1


def test_variants_that_fail_to_build_are_skipped(cli, fault, dense, tmp_path):
    options = (*OPENCL, "--cache", tmp_path / "cache")
    cli("inspect", dense, *options)  # The default's binary is then all that the driver takes.
    log = tmp_path / "log"
    env = fault("source") | {"TWITE_OPENCL_TUNE_LOG": str(log)}
    cli("bench", dense, *options, "--tune", 1000, "--runs", 1, env=env)
    assert "\tinf\n" in log.read_text()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_no_driver(dense):
    session = twite.Session(dense, "opencl")
    session.run({"x": ROW})
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(60)
            with pytest.raises(twite.Error, match="forked"):
                session.run({"x": ROW})
            with pytest.raises(twite.Error, match="forked"):
                twite.Session(dense, "opencl")
            twite.Session(dense, "auto", device=0).run({"x": ROW})
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    session.run({"x": ROW})


def test_auto_reports_a_device_that_fails(cli, fault, save):
    model = save("wide.onnx", small_models.difference())
    shapes = ("--shape", "a=10000000,3", "--shape", "b=10000000,3")  # Slower than a round trip.
    options = ("--backend", "auto", "--device", 0, "--threads", 1, *shapes)
    env = fault("launch") | {"TWITE_OPENCL_FEATURES": "none"}
    assert "CL_OUT_OF_RESOURCES" in cli("inspect", model, *options, status=1, env=env).stderr


def test_quotients_are_exact_on_a_device_that_divides_roughly(cli, fault, save, tmp_path):
    wholes, divisors = np.mgrid[-64:64, 1:129].astype(np.float32).reshape(2, -1)
    a = np.append(wholes * divisors, np.float32([1, 0, np.inf, 3e38]))
    b = np.append(divisors, np.float32([0, 0, 2, 3e38]))
    a_, b_, y = (declare(name, np.float32, [a.size]) for name in "aby")
    model = save("div.onnx", serialize([helper.make_node("Div", ["a", "b"], ["y"])], [a_, b_], [y]))
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    inputs = (tmp_path / "a.npy", tmp_path / "b.npy")
    cli("run", model, *inputs, *OPENCL, "-o", tmp_path / "out", env=fault("division"))
    expected = np.append(wholes, [np.inf, np.nan, np.inf, 1])
    np.testing.assert_array_equal(np.load(tmp_path / "out/0.npy"), expected)


def test_an_infinity_reaches_only_its_own_window_of_a_transposed_convolution(save):
    node = helper.make_node("ConvTranspose", ["x", "w"], ["y"], strides=[2, 2])
    x, y = declare("x", np.float32, [1, 1, 4, 4]), declare("y", np.float32, [1, 1, 9, 9])
    weights = numpy_helper.from_array(np.ones((1, 1, 3, 3), np.float32), "w")
    model = save("up.onnx", serialize([node], [x], [y], [weights]))
    image, expected = np.zeros((1, 1, 4, 4), np.float32), np.zeros((1, 1, 9, 9))
    image[..., 1, 1] = expected[..., 2:5, 2:5] = np.inf
    np.testing.assert_array_equal(twite.Session(model, "opencl").run([image])[0], expected)


def test_an_error_carries_no_message_of_an_earlier_failure(cli, fault, dense, tmp_path):
    options = (*OPENCL, "--cache", tmp_path / "cache")
    cli("inspect", dense, *options)
    error = cli("bench", dense, *options, status=1, env=fault("binary, launch")).stderr
    assert "CL_OUT_OF_RESOURCES" in error
    assert "stale" not in error


@pytest.mark.parametrize("seconds", [0, 1000])
def test_work_groups_shrink_to_what_kernels_allow(cli, fault, save, tmp_path, seconds):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["a"]), helper.make_node("Softmax", "a", "y")]
    x, y = declare("x", np.float32, [1, 64]), declare("y", np.float32, [1, 48])
    model = save("soft.onnx", serialize(nodes, [x], [y], [numpy_helper.from_array(WEIGHTS, "w")]))
    np.save(tmp_path / "x.npy", ROW)
    options = (*OPENCL, "--tune", seconds, "-o", tmp_path / "out")
    cli("run", model, tmp_path / "x.npy", *options, env=fault("registers"))
    terms = np.exp(ROW @ WEIGHTS)
    np.testing.assert_allclose(np.load(tmp_path / "out/0.npy"), terms / terms.sum(), rtol=1e-4)


def test_a_variant_with_wrong_results_does_not_win(cli, report, fault, dense, tmp_path):
    log, options = tmp_path / "log", (*OPENCL, "--cache", tmp_path / "cache")
    plain = {"TWITE_OPENCL_FEATURES": "none"}
    env = fault("idle") | plain | {"TWITE_OPENCL_TUNE_LOG": str(log)}
    cli("inspect", dense, *options, "--tune", 1000, env=env)
    lines = [line.split("\t") for line in log.read_text().splitlines()]
    assert "inf" in [line[4] for line in lines[1:]]
    profile = report("profile", dense, *options, "--runs", 1, env=plain)
    assert profile["steps"][1]["kernel"] == lines[0][3]
