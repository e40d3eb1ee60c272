"""twite quantize: the files that it reads, what it prints, and how it fails."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import wave

import numpy as np
import pytest
from PIL import Image

import small_models
import twite
from float_networks import convolutional, stack, two_inputs, two_stacks

DATA = stack()
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)


@pytest.fixture
def out(tmp_path):
    """A destination that holds an earlier file."""
    (tmp_path / "out").mkdir()
    (tmp_path / "out/model.tflite").write_bytes(b"earlier")
    return tmp_path / "out/model.tflite"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def stacked(data):
    np.save(data / "all.npy", DATA)
    return data / "all.npy"


@pytest.fixture
def quantize(cli, save, out):
    def run(*flags, model=None, status=0):
        source = save("source.onnx", model or convolutional())
        return cli("quantize", source, out, *flags, status=status)

    return run


@pytest.fixture
def from_python(tmp_path):
    """The file that Python makes of the same model."""

    def run(samples, **options):
        twite.quantize(tmp_path / "source.onnx", tmp_path / "python.tflite", samples, **options)
        return (tmp_path / "python.tflite").read_bytes()

    return run


def assert_untouched(out):
    assert out.read_bytes() == b"earlier"
    assert list(out.parent.iterdir()) == [out]


def input_range(path):
    quantization = twite.Session(path).inputs[0].quantization
    return [quantization.scale * (end - quantization.zero_point) for end in (-128, 127)]


SHOW_RANGE = ["--method", "min-max", "--integer-io"]


def test_the_text_and_the_json_report_the_same(quantize, stacked, out):
    flags = ["--data", stacked, "--test-data", stacked, "--keep-float", "second"]
    report = json.loads(quantize(*flags, "--json").stdout)
    assert (report["file"], report["bytes"]) == (str(out), out.stat().st_size)
    assert (report["scheme"], report["format"]) == ("int8", "tflite")
    assert report["ms"] > 0 and report["float_ms"] > 0
    kept = [layer["layers"][0]["name"] for layer in report["layers"] if layer["kept_float"]]
    assert kept == ["second"]

    rows = [line.split() for line in quantize(*flags).stdout.splitlines()]
    sizes = [f"{report[key] / 1024:.1f}" for key in ("float_bytes", "bytes")]
    assert ["size", sizes[0], "KiB", sizes[1], "KiB"] in [row[:5] for row in rows]
    assert [f"{report['outputs'][0]['error']:.3%}", "y"] in rows
    assert "second" in rows[rows.index(["kept", "in", "float"]) + 1]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--scheme uint8", {"scheme": "uint8"}),
        ("--scheme uint8 --no-equalize", {"scheme": "uint8", "equalize": False}),
        ("--method least-error", {"method": "least-error"}),
        ("--percentile 90", {"method": "percentile", "percentile": 90}),
        ("--no-bias-correction", {"correct_biases": False}),
        ("--max-error 1.4%", {"max_error": 0.014}),
        ("--integer-io --channels-last", {"integer_io": True, "channels_last": True}),
        ("--format circle", {"format": "circle"}),
        ("--to hidden", {"outputs": "hidden"}),
    ],
)
def test_each_flag_does_what_its_argument_does(quantize, stacked, out, from_python, flags, options):
    quantize("--data", stacked, *flags.split())
    assert out.read_bytes() == from_python(DATA, **options) != from_python(DATA)


def each(save):
    return lambda folder: [save(folder / str(i), x) for i, x in enumerate(DATA)]


FORMS = {
    "a file each": each(lambda path, x: np.save(path, x[None])),
    "no batch axis": each(np.save),
    "an archive each": each(lambda path, x: np.savez(path, x=x, label="cat")),
    "stacked with the batch axis": lambda folder: np.save(folder / "all", DATA[:, None]),
    "two stacks": lambda folder: [np.save(folder / "a", DATA[:4]), np.save(folder / "b", DATA[4:])],
    "float64": lambda folder: np.save(folder / "all", DATA.astype(np.float64)),
    "big-endian": lambda folder: np.save(folder / "all", DATA.astype(">f4")),
    "Fortran order": lambda folder: np.save(folder / "all", np.asfortranarray(DATA)),
    "compressed, by any key": lambda folder: np.savez_compressed(folder / "all", images=DATA),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_arrays_gives_the_same_file(quantize, data, out, from_python, form):
    FORMS[form](data)
    quantize("--data", data)
    assert out.read_bytes() == from_python(DATA)


@pytest.mark.parametrize("by_name", [True, False])
def test_an_archive_feeds_several_inputs(quantize, data, out, from_python, by_name):
    ids, offset = two_stacks().values()
    np.savez(data / "all", offset=offset, ids=ids) if by_name else np.savez(
        data / "all", ids, offset
    )
    result = quantize("--data", data / "all.npz", model=two_inputs())
    assert 'input "ids" is fixed at [1,5]' in result.stderr
    assert out.read_bytes() == from_python(two_stacks())


def test_several_inputs_need_an_array_each(quantize, data, stacked):
    np.savez(data / "all", ids=two_stacks()["ids"], shift=0)
    error = quantize("--data", data / "all.npz", model=two_inputs(), status=1).stderr
    assert 'all.npz: input "offset": no array has that name; there are "ids", "shift"' in error
    error = quantize("--data", stacked, model=two_inputs(), status=1).stderr
    assert "all.npy: the model has 2 inputs" in error


def test_a_tree_of_pictures_is_read_in_order_without_its_strays(quantize, data, out, from_python):
    names = ["a/1.PNG", "a/2.png", "a/deep/3.Bmp", "b/4.png", "b/5 é.png", "c.ppm"]
    strays = ["Thumbs.db", "a/._1.PNG", "labels.txt", ".cache/0.png"]
    for name in strays + names:
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_text("not a picture")
    for name, pixels in zip(names, PIXELS, strict=True):
        Image.fromarray(pixels).save(data / name)
    (data / "b/loop").symlink_to(data)

    notes = quantize("--data", data, "--range", "0,255", "--bgr").stderr
    assert notes.count("note:") == 1
    assert ": .cache, Thumbs.db, a/._1.PNG and 1 more\n" in notes
    assert out.read_bytes() == from_python(PIXELS[..., ::-1].transpose(0, 3, 1, 2).astype(float))


def test_pictures_are_fitted_and_normalised_with_one_note(quantize, data, out):
    for width in (20, 30, 40):
        Image.new("RGB", (width, 10), "white").save(data / f"{width}.jpg")
    result = quantize("--data", data, "--letterbox", "--mean", "0.25", "--std", "0.5", *SHOW_RANGE)
    assert input_range(out) == pytest.approx([-0.5, 1.5], abs=0.01)
    assert result.stderr.count("note:") == 1


def test_sounds_are_read(quantize, data, out):
    for length in (10, 100):
        with wave.open(str(data / f"{length}.WAV"), "wb") as writer:
            writer.setparams((1, 2, 16000, 0, "NONE", ""))
            writer.writeframes(np.resize([-8192, 160 * length], length).astype("<i2").tobytes())
    quantize("--data", data, *SHOW_RANGE, model=small_models.dense(np.ones((64, 4), np.float32)))
    assert input_range(out) == pytest.approx([-0.25, 16000 / 32768], abs=0.005)


@pytest.mark.parametrize("form", ["a file each", "float64"])
def test_fewer_samples_are_spread_over_all(quantize, data, out, from_python, form):
    FORMS[form](data)
    quantize("--data", data, "--samples", 3)
    assert out.read_bytes() == from_python(DATA[::2])


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("z.jpg", lambda path: path.write_bytes(b"\xff\xd8\xff"), "cannot decode the picture"),
        ("z.png", lambda path: path.symlink_to("absent"), "No such file"),
        ("z.npy", lambda path: path.write_bytes(b""), "not a NumPy .npy file"),
        ("z.npz", lambda path: path.write_bytes(b"PK"), "damaged"),
        ("z.npy", lambda path: np.save(path, PIXELS / 255), "[6,8,8,3] is neither one sample"),
        ("z.npy", lambda path: np.save(path, DATA[:0]), "is empty"),
        ("z.npy", lambda path: np.save(path, DATA * np.nan), "NaN"),
    ],
)
def test_an_unreadable_file_is_named_before_the_work(
    quantize, data, stacked, out, name, make, cause
):
    make(data / name)
    for flags in (["--data", data], ["--data", stacked, "--test-data", data]):
        *progress, error = quantize(*flags, status=1).stderr.splitlines()
        assert str(data / name) in error and cause in error
        assert all(line.startswith("reading") for line in progress)
        assert_untouched(out)


def test_data_must_be_there(quantize, data, out):
    assert "int8 needs --data" in quantize(status=2).stderr
    assert "has no samples" in quantize("--data", data, status=1).stderr
    assert "there is no file or folder" in quantize("--data", data / "absent", status=1).stderr
    (data / "list.txt").touch()
    assert "is not a folder, a picture" in quantize("--data", data / "list.txt", status=1).stderr
    assert_untouched(out)
    assert json.loads(quantize("--scheme", "weights-int8", "--json").stdout)["outputs"] == []


def test_random_data_comes_with_a_warning(quantize):
    result = quantize("--random-data", "--json")
    assert "warning: the data is random" in result.stderr
    assert any("the data is random" in note for note in json.loads(result.stdout)["notes"])


@pytest.mark.parametrize(
    "flags",
    [
        "--scheme int7",
        "--method widest",
        "--method min-max --percentile 99",
        "--percentile 101",
        "--max-error 0",
        "--max-error small",
        "--samples 0",
        "--random-data",
    ],
)
def test_wrong_usage_is_refused(quantize, stacked, flags):
    quantize("--data", stacked, *flags.split(), status=2)


def test_the_destination_is_checked_first(cli, out):
    flags = ["--data", "absent"]
    assert "names no format" in cli("quantize", "absent", "model.pb", *flags, status=2).stderr
    assert "cannot write" in cli("quantize", "absent", out / "m.tflite", *flags, status=1).stderr


def test_an_unmet_max_error_writes_the_report_but_not_the_model(quantize, stacked, out, tmp_path):
    flags = ["--max-error", "1e-9", "--integer-io", "--html", tmp_path / "page.html", "--json"]
    result = quantize("--data", stacked, *flags, status=1)
    assert "is not written" in result.stderr and "--max-error" in result.stderr
    report = json.loads(result.stdout)
    assert (report["meets_max_error"], report["file"]) == (False, None)
    assert "second" in (tmp_path / "page.html").read_text()
    assert_untouched(out)


def test_an_interruption_leaves_the_earlier_file(command, save, data, out):
    np.save(data / "many", stack(4000))
    arguments = [command, "quantize", save("m.onnx", convolutional()), out, "--data", data]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert_untouched(out)


def test_progress_is_one_line_on_a_terminal_and_a_few_elsewhere(command, quantize, data, out):
    np.save(data / "many", stack(100))
    result = quantize("--data", data)
    assert 1 < len(result.stderr.splitlines()) < 12 and "\x1b" not in result.stderr

    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(result.args, stdout=subprocess.DEVNULL, stderr=theirs):
        os.close(theirs)
        with contextlib.suppress(OSError):  # A closed terminal gives an error, not an end of file.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert shown.count(b"\r") > 2 and b"\n" not in shown
    assert shown.endswith(b"\r\x1b[K")


def test_the_cpp_example_does_the_same(example, quantize, save, stacked, out, tmp_path):
    (output,) = json.loads(quantize("--data", stacked, "--json").stdout)["outputs"]
    files = [tmp_path / "source.onnx", tmp_path / "cpp.tflite", save("raw", DATA.tobytes())]
    assert example("quantize_model", *files).stdout == f"y {output['error']:.4g}\n"
    assert files[1].read_bytes() == out.read_bytes()
