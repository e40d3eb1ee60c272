"""twite.quantize: the data that it takes, what it reports, and how it stops."""

import dataclasses
import itertools
import os
import pickle
import signal
import sys
import threading

import numpy as np
import onnxruntime
import pytest

import twite
from float_networks import convolutional, stack, two_inputs, two_stacks

MODEL = convolutional()
DATA = stack()


@pytest.fixture
def out(tmp_path):
    """A destination that holds an earlier file."""
    (tmp_path / "out.tflite").write_bytes(b"earlier")
    return tmp_path / "out.tflite"


def assert_untouched(out):
    assert out.read_bytes() == b"earlier"
    assert list(out.parent.iterdir()) == [out]


def test_the_report_agrees_with_the_file(out):
    test = stack(4, seed=5)
    report = twite.quantize(MODEL, out, DATA, test_data=test)

    floats, quantized = onnxruntime.InferenceSession(MODEL), twite.Session(out)
    expected = np.array([floats.run(None, {"x": x[None]})[0] for x in test])
    actual = np.array([quantized.run([x[None]])[0] for x in test])
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    assert 0 < error < 0.05
    assert report.outputs == (twite.OutputAccuracy("y", pytest.approx(error, rel=0.01)),)
    assert (report.calibration_samples, report.test_samples, report.tested_apart) == (6, 4, True)
    assert report.bytes == out.stat().st_size < report.float_bytes / 2
    assert report.seconds > 0 and report.float_seconds > 0
    assert {"first", "second"} <= {name for layer in report.layers for name in layer.layers}
    assert report.meets_max_error is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.bytes = 0


def refilled():
    buffer = np.empty_like(DATA[:1])
    for x in DATA:
        buffer[...] = x
        yield buffer


FORMS = {
    "dicts": lambda: ({"x": x[None]} for x in DATA),
    "bare arrays": lambda: [x[None] for x in DATA],
    "no batch axis": lambda: iter(DATA),
    "one stack": lambda: DATA,
    "one dict": lambda: {"x": DATA},
    "uneven batches": lambda: [(DATA[:4],), (DATA[4:],)],
    "float64": lambda: DATA.astype(np.float64),
    "Fortran order": lambda: np.asfortranarray(DATA),
    "one buffer": refilled,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_data_gives_the_same_file(out, tmp_path, form):
    twite.quantize(MODEL, tmp_path / "plain.tflite", [[x[None]] for x in DATA])
    twite.quantize(MODEL, out, FORMS[form]())
    assert out.read_bytes() == (tmp_path / "plain.tflite").read_bytes()


def test_open_sizes_follow_the_data(out):
    twite.quantize(two_inputs(), out, two_stacks())
    inputs = twite.Session(out).inputs
    assert [(x.name, x.shape, x.dtype) for x in inputs] == [
        ("ids", (1, 5), np.int32),
        ("offset", (1, 1, 8), np.float32),
    ]


def test_an_endless_generator_is_read_only_as_far_as_asked(out):
    items = itertools.count()
    data = (DATA[i % 6] for i in items)
    assert twite.quantize(MODEL, out, data, test_data=DATA, samples=4).calibration_samples == 4
    assert next(items) == 4


def test_weights_need_no_data(out):
    report = twite.quantize(MODEL, out, scheme="f16")
    assert report.outputs == ()
    assert report.bytes == out.stat().st_size < 0.6 * report.float_bytes


def test_options_reach_the_quantizer(tmp_path):
    out = tmp_path / "model.bin"
    options = {"scheme": "uint8", "integer_io": True, "channels_last": True, "outputs": "hidden"}
    twite.quantize(MODEL, out, DATA, format="circle", **options)
    session = twite.Session(out)
    assert out.read_bytes()[4:8] == b"CIR0"
    assert [(x.name, x.shape, x.dtype) for x in session.inputs + session.outputs] == [
        ("x", (1, 8, 8, 3), np.uint8),
        ("hidden", (1, 8, 8, 32), np.uint8),
    ]
    report = twite.quantize(MODEL, out, DATA, format="onnx", keep_float="sec*")
    assert [layer.layers for layer in report.layers if layer.kept_float] == [("second",)]


def test_a_model_cut_at_its_inputs_takes_samples_of_those(out):
    twite.quantize(MODEL, out, np.ones((2, 32, 8, 8)), inputs="hidden")
    assert [(x.name, x.shape) for x in twite.Session(out).inputs] == [("hidden", (1, 32, 8, 8))]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (None, {}, "int8 needs data to calibrate on"),
        ([], {}, "data is empty"),
        ("photos", {}, "data must be arrays, not a path"),
        ([DATA[0], DATA[0].T], {}, r'item 1 of data: input "x": the shape \[8,8,3\] is neither'),
        ([(DATA[0], 7)], {}, 'item 0 of data: the model takes 1 input \\("x"\\), but got 2'),
        (DATA.astype(np.uint8), {}, "it takes float32, not uint8"),
        (DATA, {"test_data": DATA * np.nan}, "item 0 of test_data: .* NaN"),
        (DATA, {"scheme": "int7"}, "int7"),
        (DATA, {"samples": 0}, "at least 1"),
        (DATA, {"percentile": 99, "method": "min-max"}, "percentile needs"),
        (DATA, {"percentile": 101}, "percentile"),
        (DATA, {"keep_float": "third"}, "third"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_earlier_file(out, data, options, message):
    with pytest.raises(twite.Error, match=message):
        twite.quantize(MODEL, out, data, **options)
    assert_untouched(out)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": np.zeros((5, 5), int)}, '"ids" has 5 samples, but "offset" has 6'),
        ({"ids": np.zeros((6, 4), int)}, r"\[6,4\] is neither one sample of \[1,5\]"),
        ({"ids": np.full((6, 5), 2**31)}, "int32, which cannot hold"),
        ({"ids": np.zeros((6, 5))}, "it takes int32, not float64"),
    ],
)
def test_samples_must_suit_every_input(out, change, message):
    with pytest.raises(twite.Error, match=message):
        twite.quantize(two_inputs(), out, [two_stacks(), two_stacks() | change])


def test_the_destination_is_checked_before_the_data_is_read(out):
    data = iter(DATA)
    with pytest.raises(twite.Error, match="names no format"):
        twite.quantize(MODEL, out.with_suffix(".pb"), data)
    with pytest.raises(twite.Error, match="cannot write"):
        twite.quantize(MODEL, out / "inner.tflite", data)
    assert len(list(data)) == len(DATA)


def test_an_unmet_max_error_raises_with_the_report(out):
    with pytest.raises(twite.MaxErrorExceeded, match="not written: output 'y'") as caught:
        twite.quantize(MODEL, out, DATA, max_error=1e-9, integer_io=True)
    assert pickle.loads(pickle.dumps(caught.value)).report.meets_max_error is False
    assert_untouched(out)
    assert twite.quantize(MODEL, out, DATA, max_error=0.1).meets_max_error is True


def test_exceptions_of_the_data_and_the_callback_come_through(out):
    def failing():
        yield DATA[0]
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        twite.quantize(MODEL, out, failing())
    with pytest.raises(ZeroDivisionError):
        twite.quantize(MODEL, out, DATA, progress=lambda stage, done, total: 1 / 0)
    assert_untouched(out)


def test_progress_is_called_shown_or_silent(out, capsys):
    calls = []
    twite.quantize(MODEL, out, DATA, progress=lambda *call: calls.append(call))
    assert calls and all(0 <= done <= total for _, done, total in calls)
    twite.quantize(MODEL, out, DATA)
    assert capsys.readouterr() == ("", "")
    twite.quantize(MODEL, out, DATA, progress=True)
    assert capsys.readouterr().err.startswith(f"{calls[0][0]}...\n")


def test_other_threads_run_and_ctrl_c_stops_the_work(out):
    read = threading.Event()

    def data():
        yield stack(2000)
        read.set()

    def interrupt():
        read.wait()
        os.kill(os.getpid(), signal.SIGINT)

    # With no forced switches, the thread runs only once the GIL is released.
    interval = sys.getswitchinterval()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            twite.quantize(MODEL, out, data())
    finally:
        sys.setswitchinterval(interval)
        signal.signal(signal.SIGINT, handler)
    assert_untouched(out)


def test_a_page_shows_the_layers(out, tmp_path):
    twite.quantize(MODEL, out, DATA, html=tmp_path / "page.html")
    assert "second" in (tmp_path / "page.html").read_text()


def test_channels_move_even_where_the_shape_stays(out):
    model, data = convolutional((1, 3, 3, 3)), stack(16)[:, :, :3, :3] * [[[1]], [[5]], [[25]]]
    report = twite.quantize(model, out, data, test_data=data, channels_last=True)
    floats, quantized = onnxruntime.InferenceSession(model), twite.Session(out)
    batches = data.astype(np.float32)[:, None]
    expected = np.array([floats.run(None, {"x": x})[0].transpose(0, 2, 3, 1) for x in batches])
    actual = np.array([quantized.run([x.transpose(0, 2, 3, 1)])[0] for x in batches])
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    assert report.outputs[0].error == pytest.approx(error, rel=0.01)


def test_a_test_sample_that_was_calibrated_on_is_not_apart(out):
    assert not twite.quantize(MODEL, out, DATA, test_data=[stack(1, seed=5), DATA[3]]).tested_apart
