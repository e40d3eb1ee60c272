"""twite convert: shapes, cuts, layouts, and what it leaves on the disk."""

import json
import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from onnx import helper
from onnx_models import assert_same, floats, model_of, onnx_runtime

import twite

node = helper.make_node
PICTURE = floats(1, 4, 6, 5)
WEIGHTS = {"w": floats(4, 4, 1, 1), "v": floats(6, 4, 3, 3)}
LAYERS = [
    node("Conv", ["x", "w"], ["mixed"], "mix"),
    node("Relu", ["mixed"], ["positive"], "rectify"),
    node("Conv", ["positive", "v"], ["features"], "filter"),
    node("Flatten", ["features"], ["y"], "flatten"),
]


def network(layers=LAYERS, inputs=None, constants=None, **options):
    return model_of(layers, inputs or {"x": PICTURE}, WEIGHTS | (constants or {}), **options)


@pytest.fixture
def convert(cli, save, tmp_path):
    """Returns the report and a session of the result or, with status=1, the message."""

    def run(model, *flags, status=0):
        source = model if isinstance(model, os.PathLike) else save("in", model.SerializeToString())
        result = cli("convert", source, tmp_path / "out.tflite", "--json", *flags, status=status)
        if status != 0:
            assert not (tmp_path / "out.tflite").exists()
            return result.stderr
        return json.loads(result.stdout), twite.Session(tmp_path / "out.tflite")

    return run


def inner(*names):
    return onnx_runtime(network(outputs=names), {"x": PICTURE})


def test_reports_what_it_wrote(cli, convert, tmp_path):
    report, session = convert(network())
    assert_same(session.run([PICTURE]), inner("y"))
    assert report["bytes"] == (tmp_path / "out.tflite").stat().st_size
    assert [x["shape"] for x in report["inputs"] + report["outputs"]] == [[1, 4, 6, 5], [1, 72]]
    assert report["operator_counts"]["CONV_2D"] == report["operator_counts"]["TRANSPOSE"] == 2
    assert [x["shape"] for x in report["transposes"]] == [[1, 6, 5, 4], [1, 6, 4, 3]]
    text = cli("convert", tmp_path / "in", tmp_path / "out.circle").stdout
    assert "out.circle: circle" in text and "transposes left: 2" in text


def test_open_sizes_are_given_or_noted(convert):
    model = model_of([node("Relu", ["x"], ["y"])], {"x": floats(2, 3)}, dynamic=True)
    assert "its shape must be given" in convert(model, status=1)
    report, session = convert(model, "--shape", "x=2,3")
    assert (session.outputs[0].shape, report["notes"]) == ((2, 3), [])

    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
    report, session = convert(model)
    assert session.inputs[0].shape == (1, 3)
    assert "fixed at [1,3]" in report["notes"][0]


def test_no_result_replaces_a_source_or_another_result(cli, save, tmp_path):
    contents = model_of([node("Relu", ["x"], ["y"])], {"x": floats(3)}).SerializeToString()
    source, out, package = save("m.onnx", contents), tmp_path / "m.tflite", tmp_path / "m.nnpackage"
    cli("convert", source, package)
    for arguments in [
        ["inspect", source, "--html", source],
        ["profile", source, "--trace", source],
        ["quantize", source, out, "--scheme", "f16", "--html", out],
        ["convert", package / "model.circle", package],
    ]:
        assert "would overwrite" in cli(*arguments, status=1).stderr
    with pytest.raises(twite.Error, match="would overwrite"):
        twite.quantize(source, out, scheme="f16", html=source)
    assert source.read_bytes() == contents and not out.exists()


@pytest.mark.parametrize("dynamic", [False, True])
def test_cuts_at_both_ends(convert, dynamic):
    flags = "--from", "mixed", "--to", "features", "--to", "positive"
    _, session = convert(network(dynamic=dynamic), *flags, "--shape", "x=1,4,6,5")
    assert [x.name for x in session.inputs + session.outputs] == ["mixed", "features", "positive"]
    assert_same(session.run(inner("mixed")), inner("features", "positive"))


def test_cuts_a_tflite_model(convert, tmp_path):
    convert(network())
    source = (tmp_path / "out.tflite").rename(tmp_path / "whole.tflite")
    name = twite.Session(source).profile([PICTURE], runs=1).steps[0].layers[0]
    _, head = convert(source, "--to", name)
    _, tail = convert(source, "--from", name)
    assert_same(tail.run(head.run([PICTURE])), inner("y"))


def test_inputs_stay_only_while_they_are_needed(convert):
    model = network([*LAYERS[:2], node("Add", ["positive", "x"], ["y"])])
    _, session = convert(model, "--from", "positive")
    assert [x.name for x in session.inputs] == ["positive", "x"]
    shaped = [*LAYERS[:2], node("Shape", ["x"], ["s"]), node("Reshape", ["positive", "s"], ["y"])]
    _, session = convert(network(shaped, dynamic=True), "--from", "mixed", "--shape", "x=1,4,6,5")
    assert [x.name for x in session.inputs] == ["mixed"]


def test_a_cut_removes_unsupported_layers(convert):
    before = node("Decode", ["raw"], ["x"], "decode", domain="com.acme")
    after = node("Pick", ["y"], ["best"], "pick", domain="com.acme")
    model = network([before, *LAYERS, after], {"raw": floats(9)}, outputs=["best"])
    model.opset_import.append(helper.make_opsetid("com.acme", 1))

    message = convert(model, status=1)
    assert '"decode"' in message and '"pick"' in message
    message = convert(model, "--to", "y", status=1)
    assert '"decode"' in message and '"pick"' not in message
    assert "must be given" in convert(model, "--from", "x", "--to", "y", status=1)
    report, session = convert(model, "--from", "x", "--to", "y", "--shape", "x=1,4,6,5")
    assert report["notes"] == ['tensor "x" is taken to be float32']
    assert_same(session.run([PICTURE]), inner("y"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--to", "featurs"], 'the nearest names are "features"'),
        (["--to", "rectify"], 'the nearest names are "positive"'),
        (["--to", "y", "--to", "y"], "named twice"),
        (["--from", "features", "--to", "mixed"], "no output would depend on it"),
        (["--from", "mixed", "--shape", "mixed=1,4,7,7"], "its shape cannot be [1,4,7,7]"),
    ],
)
def test_wrong_cuts_are_explained(convert, flags, message):
    assert message in convert(network(), *flags, status=1)


def test_channels_last_moves_only_channels(convert):
    inputs = {"x": PICTURE, "table": floats(2, 3, 4, 5)}
    layers = [
        *LAYERS,
        node("Softmax", ["features"], ["odds"], axis=1),
        node("Neg", ["table"], ["n"]),
    ]
    model = network(layers, inputs, outputs=["odds", "n"])
    report, session = convert(model, "--channels-last")
    odds, negated = onnx_runtime(model, inputs)
    actual = session.run([PICTURE.transpose(0, 2, 3, 1), inputs["table"]])
    assert_same(actual, [odds.transpose(0, 2, 3, 1), negated])
    assert report["transposes"] == []
    assert [note.split('"')[1] for note in report["notes"]] == ["x", "odds"]


def test_channels_last_leaves_such_a_model_alone(convert, tmp_path):
    convert(network(), "--channels-last")
    source = (tmp_path / "out.tflite").rename(tmp_path / "last.tflite")
    report, session = convert(source, "--channels-last")
    assert session.inputs[0].shape == (1, 6, 5, 4)
    assert "all keep their layout" in report["notes"][0]


def test_a_channel_shuffle_needs_no_transpose(convert):
    layers = [
        node("Conv", ["x", "v"], ["a"]),
        node("Reshape", ["a", "split"], ["b"]),
        node("Transpose", ["b"], ["c"], perm=[0, 2, 1, 3, 4]),
        node("Reshape", ["c", "joined"], ["d"]),
        node("Conv", ["d", "u"], ["y"]),
    ]
    shapes = {"split": np.array([1, 2, 3, 4, 3]), "joined": np.array([1, 6, 4, 3])}
    model = network(layers, constants=shapes | {"u": floats(2, 6, 1, 1)})
    report, session = convert(model, "--channels-last")
    assert report["transposes"] == []
    expected = [y.transpose(0, 2, 3, 1) for y in onnx_runtime(model, {"x": PICTURE})]
    assert_same(session.run([PICTURE.transpose(0, 2, 3, 1)]), expected)


@pytest.fixture
def source(save):
    return save("in.onnx", network().SerializeToString())


@pytest.mark.parametrize(
    ("name", "flags", "kind"),
    [
        ("a.circle", [], "circle"),
        ("a.nnpackage", [], "nnpackage"),
        ("a.nnpkg", [], "nnpackage"),
        ("a/", [], "nnpackage"),
        ("a", ["--format", "nnpackage"], "nnpackage"),
        ("new/folder/a.bin", ["--format", "tflite"], "tflite"),
    ],
)
def test_the_name_or_a_flag_chooses_the_format(cli, source, tmp_path, name, flags, kind):
    report = json.loads(cli("convert", source, f"{tmp_path}/{name}", "--json", *flags).stdout)
    assert report["format"] == kind
    assert_same(twite.Session(tmp_path / name).run([PICTURE]), inner("y"))


def test_a_name_without_a_format_is_wrong_usage(cli, source, tmp_path):
    assert "names no format" in cli("convert", source, tmp_path / "a.bin", status=2).stderr


def test_never_overwrites_its_source(cli, source, tmp_path):
    (tmp_path / "link.onnx").symlink_to(source)
    for out in [source, tmp_path / "link.onnx"]:
        assert "would overwrite" in cli("convert", source, out, status=1).stderr


def test_replaces_only_regular_files(cli, source, tmp_path):
    (tmp_path / "folder.tflite").mkdir()
    os.mkfifo(tmp_path / "pipe.tflite")
    assert "a folder" in cli("convert", source, tmp_path / "folder.tflite", status=1).stderr
    assert "not a regular" in cli("convert", source, tmp_path / "pipe.tflite", status=1).stderr


def test_keeps_a_link_and_permissions(cli, source, save, tmp_path):
    target = save("private.tflite", b"earlier")
    target.chmod(0o600)
    (tmp_path / "link.tflite").symlink_to(target)
    cli("convert", source, tmp_path / "link.tflite")
    assert (target.read_bytes()[4:8], target.stat().st_mode & 0o777) == (b"TFL3", 0o600)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(params=["a.tflite", "a.nnpackage"])
def earlier(request, cli, source, tmp_path):
    """An OUT that exists, in a folder of its own."""
    cli("convert", source, tmp_path / "out" / request.param, "--to", "mixed")
    return tmp_path / "out" / request.param


@pytest.mark.parametrize("below", [".", "new/folder"])
def test_a_full_disk_changes_nothing(command, source, earlier, below):
    before = contents(earlier.parent)
    result = subprocess.run(
        [command, "convert", source, earlier.parent / below / earlier.name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "File too large" in result.stderr) == (1, True)
    assert contents(earlier.parent) == before


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_an_unwritable_folder_changes_nothing(cli, source, earlier):
    before, folder = contents(earlier.parent), earlier if earlier.is_dir() else earlier.parent
    folder.chmod(0o555)
    assert "Permission denied" in cli("convert", source, earlier, status=1).stderr
    folder.chmod(0o755)
    assert contents(earlier.parent) == before


def test_a_file_in_place_of_a_folder_is_named(cli, source):
    assert "cannot write" in cli("convert", source, source / "a.tflite", status=1).stderr


@pytest.fixture(scope="module")
def stop_at_fsync(tmp_path_factory):
    """A library that stops the process once it has written a file, but not yet named it."""
    library = tmp_path_factory.mktemp("preload") / "stop.so"
    code = (
        "#include <signal.h>\nint fsync(int f) { static int n; return n++ ? 0 : raise(SIGSTOP); }"
    )
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=code.encode(), check=True
    )
    return library


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_earlier_file(command, source, earlier, stop_at_fsync, number):
    before = contents(earlier.parent)
    process = subprocess.Popen(
        [command, "convert", source, earlier],
        env=os.environ | {"LD_PRELOAD": str(stop_at_fsync)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == -number
    after = contents(earlier.parent)
    assert before.items() <= after.items()
    assert len(after) - len(before) == (number == signal.SIGKILL)
