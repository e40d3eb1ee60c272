"""Past each stated limit comes a refusal, within caps on memory and processor time."""

import io
import resource
import subprocess
import zipfile

import numpy as np
import pytest
from onnx import parser
from test_tflite_control import nested as nested_calls

import twite

ADDRESS_SPACE, SECONDS = 3 << 30, 30


def parsed(body, x="float[1] x"):
    text = f'<ir_version: 8, opset_import: ["" : 17]> main ({x}) => (float[] y) {{ {body} }}'
    return parser.parse_model(text).SerializeToString()


def sizes(name, *values):
    return f"{name} = Constant<value = int64[{len(values)}] {{{','.join(map(str, values))}}}>()"


def loop(result, value, inner="", level=0):
    """It would never end."""
    i, on, a, b = (f"{name}{level}" for name in ("i", "on", "a", "b"))
    step = inner or f"{b} = Neg({a})"
    body = f"step (int64 {i}, bool {on}, float[1] {a}) => (bool {on}, float[1] {b}) {{ {step} }}"
    return f'{result} = Loop("", "", {value}) <body = {body}>'


def nested(depth):
    inner = ""
    for level in range(depth, 0, -1):
        inner = loop(f"b{level - 1}", f"a{level - 1}", inner, level)
    return parsed(f"a0 = Identity(x) {inner} y = Identity(b0)")


def field(number, contents):
    """Of a protobuf message, whose own library refuses the models below."""
    size = [len(contents) >> shift & 127 | (shift < 28) << 7 for shift in range(0, 35, 7)]
    return bytes([number << 3 | 2, *size]) + contents


def with_graph(graph):
    return parsed("y = Neg(x)") + field(7, graph)


def deep_graphs():
    graph = b""
    for _ in range(33):
        graph = field(1, field(5, field(6, graph)))
    return with_graph(graph)


def zip_bomb():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("metadata/MANIFEST", "{}")
        archive.filelist[0].file_size = 3 << 30
    return file.getvalue()


def many_files():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for index in range(10_001):
            archive.writestr(str(index), "")
    return file.getvalue()


def called_often(body):
    """A function from x to y, 1,500 times over."""
    calls = " ".join(f"t{i + 1} = own.Body(t{i})" for i in range(1500))
    return parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17, "own" : 1]>'
        f"main (float[2000] t0) => (float[] t1500) {{ {calls} }}"
        f'<domain: "own", opset_import: ["" : 17]> Body (x) => (y) {{ {body} }}'
    ).SerializeToString()


PARTS = ", ".join(f"p{i}" for i in range(2000))
LAYERS = " ".join(f"p{i} = Neg(x)" for i in range(2000))
CASES = {
    "tensors": (lambda: called_often(f"{PARTS} = Split(x) y = Neg(x)"), "2097152 tensors"),
    "functions": (lambda: called_often(f"{LAYERS} y = Neg(x)"), "more than 250000 nodes"),
    "TFLite calls": (lambda: bytes(nested_calls(25, 2)), "more than 200000 operators"),
    "TFLite nesting": (lambda: bytes(nested_calls(40, 1)), "nest more than 32"),
    "zipped files": (many_files, "more than 10000 files"),
    "rank": (lambda: parsed(sizes("s", *[1] * 13) + " y = Reshape(x, s)"), "12"),
    "nodes": (lambda: with_graph(field(1, b"") * 1_000_001), "more than 1000000 nodes"),
    "nesting": (deep_graphs, "more than 32 deep"),
    "trips": (lambda: nested(1), "1000000 trips"),
    "nested trips": (lambda: nested(3), "1000000 trips"),
    "tensor": (
        lambda: parsed(sizes("s", 1 << 20, 1 << 20) + " y = Expand(x, s)"),
        "bytes a tensor",
    ),
    "system memory": (lambda: parsed(sizes("s", 1 << 30) + " y = Expand(x, s)"), "memory"),
    "unzipped": (zip_bomb, "unpacks to more than"),
}


@pytest.fixture
def refusal(command, save):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    def run(model, *flags):
        arguments = [command, "bench", save("model", model), "--threads", "1", *flags]
        done = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=cap)
        assert done.returncode == 1, done.stderr
        assert "model" in done.stderr
        return done.stderr.replace(str(arguments[2]), "")

    return run


@pytest.mark.parametrize("name", CASES)
def test_is_refused(refusal, name):
    make, words = CASES[name]
    assert words in refusal(make())


def test_a_huge_result_is_refused_before_its_step_is_made(refusal):
    pool = "y = AveragePool<kernel_shape = [2], pads = [1, 500000000]>(x)"
    assert "the memory limit is" in refusal(
        parsed(pool, "float[1, 1, 4] x"), "--memory-limit", "8M"
    )


@pytest.mark.parametrize("source", ["x", "c"])
def test_the_user_sets_the_memory_limit(refusal, source):
    """For activations, and for constants that are folded."""
    constant = "c = Constant<value = float[1] {2}>()"
    model = parsed(f"{constant} {sizes('s', 1 << 22)} e = Expand({source}, s) y = Sin(e)")
    assert "the memory limit is 8388608" in refusal(model, "--memory-limit", "8M")
    with pytest.raises(twite.OutOfMemory):
        twite.Session(model, memory_limit=8 << 20).run([np.float32([2])])
    assert twite.Session(model, memory_limit=64 << 20).run([np.float32([2])])[0].size == 1 << 22


def test_the_memory_limit_covers_a_zip(refusal):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata/MANIFEST", bytes(9 << 20))
    assert "the memory limit is 8388608" in refusal(file.getvalue(), "--memory-limit", "8M")


def test_the_memory_limit_covers_quantizing(cli, save, tmp_path):
    model = save("model.onnx", parsed("y = Sin(x)", "float[1000000] x"))
    flags = "--random-data", "--samples", 1, "--memory-limit", "1M"
    assert "memory limit" in cli("quantize", model, tmp_path / "out.onnx", *flags, status=1).stderr


@pytest.mark.parametrize(
    "options",
    [{"memory_limit": -1}, {"threads": 1.5}, {"backend": None}, {"shapes": {"x": [2**70]}}],
    ids=str,
)
def test_an_option_out_of_range_is_an_error(options):
    with pytest.raises(twite.Error):
        twite.Session(parsed("y = Neg(x)"), **options)
