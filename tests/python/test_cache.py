"""The cache of graphs and packed weights: it may be missed, but never gives a wrong answer."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import twite
from small_models import declare, dense, identity, serialize

SMALL, LARGE = 64, 640  # Files are known by their contents, and above 1 MB by their times.


def whole_numbers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-8, 8, shape).astype(np.float32)


def check(model, weights, cache, **options):
    """Loads a dense model, checks its answer, and returns what the cache did."""
    x = whole_numbers(1, len(weights), seed=9) + 9
    session = twite.Session(model, cache=cache, **options)
    np.testing.assert_array_equal(session.run([x])[0], np.maximum(x @ weights, 0))
    return session.cache_info


def files(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


def overwrite(path, old, new):
    """Changes a few bytes in place, and puts the file's time back."""
    before, offset = path.stat(), path.read_bytes().index(old)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(new)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new" / "cache"


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize("in_memory", [False, True])
def test_the_second_load_is_a_hit(save, cache, size, in_memory):
    weights = whole_numbers(size, size)
    model = dense(weights) if in_memory else save("model.onnx", dense(weights))
    first, second = check(model, weights, cache), check(model, weights, cache)
    assert (first.hit, first.bytes_read) == (False, 0)
    assert (second.hit, second.bytes_written) == (True, 0)
    assert first.bytes_written > second.bytes_read >= weights.nbytes
    assert check(model, weights, None) == twite.CacheInfo(False, 0, 0)


def test_a_model_without_weights_is_a_hit_too(cache):
    model = identity(np.float32, [2])
    assert [twite.Session(model, cache=cache).cache_info.hit for _ in range(2)] == [False, True]


def test_the_command_and_python_share_entries(save, cache, cli):
    weights = whole_numbers(LARGE, LARGE)
    model = save("model.onnx", dense(weights))
    bench = ("bench", model, "--runs", 1, "--cache", cache)
    assert not json.loads(cli(*bench, "--json").stdout)["cache"]["hit"]
    assert ["cache", "hit"] in [line.split() for line in cli(*bench).stdout.splitlines()]
    assert check(model, weights, cache).hit


@pytest.mark.parametrize("name", ["run", "profile", "inspect"])
def test_every_command_fills_it(save, cache, cli, name):
    weights = whole_numbers(SMALL, SMALL)
    model, x = save("model.onnx", dense(weights)), save("x.raw", weights[0].tobytes())
    cli(name, model, *([] if name == "inspect" else [x]), "--cache", cache)
    assert check(model, weights, cache).hit


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize("external", [False, True])
def test_one_changed_weight_replaces_the_entry(tmp_path, cache, size, external):
    weights = whole_numbers(size, size)
    model = tmp_path / "model.onnx"
    onnx.save(
        onnx.load_from_string(dense(weights)), model, save_as_external_data=external, location="w"
    )
    for _ in range(3):
        assert not check(model, weights, cache).hit
        assert len(files(cache)) == 1
        old = weights[21].tobytes()
        weights[21] += 50
        overwrite(tmp_path / "w" if external else model, old, weights[21].tobytes())


def test_a_changed_member_of_a_package_is_seen(corpus, tmp_path, cache):
    member = tmp_path / "package" / "model.tflite"
    (member.parent / "metadata").mkdir(parents=True)
    manifest = {"major-version": "1", "models": [member.name], "model-types": ["tflite"]}
    manifest |= {"minor-version": "0", "patch-version": "0"}
    (member.parent / "metadata/MANIFEST").write_text(json.dumps(manifest))
    shutil.copyfile(corpus / "models/mlperf_resnet8_f32.tflite", member)

    def answer(folder):
        session = twite.Session(member.parent, cache=folder)
        return session.run([whole_numbers(*session.inputs[0].shape)])[0].tobytes()

    before = answer(cache)
    assert twite.Session(member.parent, cache=cache).cache_info.hit
    old = member.read_bytes()[50_000:90_000]  # Inside the largest filter.
    overwrite(member, old, bytes(len(old)))
    assert answer(cache) == answer(None) != before


def test_options_and_instruction_sets_have_entries_of_their_own(save, cache, monkeypatch):
    weights = whole_numbers(SMALL, SMALL)
    model = save("model.onnx", dense(weights))
    for hit in (False, True):
        for options in ({}, {"backend": "reference"}, {"disabled_rules": "all"}, {"threads": 7}):
            assert check(model, weights, cache, **options).hit == hit
    best = twite.instruction_set()
    monkeypatch.setenv("TWITE_MAX_ISA", "scalar")
    assert check(model, weights, cache).hit == (best == "scalar")


def test_damage_anywhere_is_rebuilt(save, cache):
    weights = whole_numbers(SMALL, SMALL)
    model = save("model.onnx", dense(weights))
    check(model, weights, cache)
    [pack] = files(cache)
    sound = pack.read_bytes()
    # Every byte of the header, with its format and stamp, and of the two records; then the graph
    # and the weights.
    places = [*range(64 + 2 * 48), *range(192, 256), *range(1024, len(sound), 997), len(sound) - 1]
    flipped = [sound[:i] + bytes([sound[i] ^ 0x40]) + sound[i + 1 :] for i in places]
    cut = [sound[:length] for length in (0, 10, 64, 100, 4096, len(sound) - 1)]
    for damaged in [*flipped, *cut, sound + b"\0", bytes(len(sound))]:
        pack.write_bytes(damaged)
        assert not check(model, weights, cache).hit
        assert pack.read_bytes() == sound


def test_only_its_own_abandoned_files_are_removed(save, cache):
    weights = whole_numbers(SMALL, SMALL)
    model = save("model.onnx", dense(weights))
    check(model, weights, cache)
    [pack] = files(cache)
    old, recent, foreign = (pack.with_name(name) for name in ("a.part", "b.part", "notes.txt"))
    for path in (old, recent, foreign):
        path.touch()
    for path in (old, foreign):
        os.utime(path, (time.time() - 7200,) * 2)
    assert check(model, weights, cache).hit
    assert set(files(cache)) == {pack, recent, foreign}


def test_processes_fill_one_cache_at_once(save, cache, command):
    weights = whole_numbers(LARGE, LARGE)
    model = save("model.onnx", dense(weights))
    arguments = [command, "inspect", model, "--cache", cache]
    processes = [subprocess.Popen(arguments, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert len(files(cache)) == 1
    assert check(model, weights, cache).hit


def test_an_unusable_folder_is_an_error(save, cli):
    model = save("model.onnx", dense(whole_numbers(SMALL, SMALL)))
    with pytest.raises(twite.Error, match=r"cannot write to the cache folder .*Not a directory"):
        twite.Session(model, cache=model / "cache")
    assert "cache folder" in cli("bench", model, "--cache", model, status=1).stderr


def test_a_failed_write_leaves_nothing(save, cache, command):
    model = save("model.onnx", dense(whole_numbers(LARGE, LARGE)))
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 100; exec "$@"', "sh"]
    result = subprocess.run(
        [*limited, command, "inspect", model, "--cache", cache], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "cannot write to the cache folder" in result.stderr
    assert files(cache) == []


def test_new_shapes_add_to_the_entry_up_to_a_limit(cache):
    """x @ w[:n] for x of [1, n], so that each length has weights of its own."""
    weights = whole_numbers(100, SMALL)
    nodes = [
        helper.make_node("Shape", ["x"], ["length"], start=1),
        helper.make_node("Slice", ["w", "zero", "length"], ["rows"]),
        helper.make_node("MatMul", ["x", "rows"], ["y"]),
    ]
    model = serialize(
        nodes,
        [declare("x", np.float32, [1, "n"])],
        [declare("y", np.float32, [1, SMALL])],
        [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(np.array([0]), "zero")],
    )

    def is_hit(*lengths):
        session = twite.Session(model, cache=cache)
        for n in lengths:
            x = whole_numbers(1, n)
            np.testing.assert_array_equal(session.run([x])[0], x @ weights[:n])
        return session.cache_info.hit

    assert [is_hit(10), is_hit(10), is_hit(10, 20), is_hit(20, 10)] == [False, True, False, True]
    assert not is_hit(*range(10, 100))
    assert len(files(cache)) == 64
    assert is_hit(10, 20)


def test_graphs_alone_fill_half_the_entry(cache):
    session = twite.Session(identity(np.float32, ["n"]), cache=cache)
    for n in range(1, 50):
        session.plan([[n]])
    assert len(files(cache)) == 32


def test_a_graph_that_cannot_be_written_is_no_error(cache):
    session = twite.Session(identity(np.float32, ["n"]), cache=cache)
    session.plan([[1]])
    shutil.rmtree(cache)
    cache.touch()
    x = whole_numbers(2)
    np.testing.assert_array_equal(session.run([x])[0], x)


def test_every_pure_primitive_can_be_stored():
    root = Path(__file__).parents[2]
    headers = "".join(path.read_text() for path in (root / "include/twite/ops").glob("*.h"))
    structs = re.findall(r"^struct (\w+) \{$(.*?)^\};", headers, re.MULTILINE | re.DOTALL)
    primitives = {
        name for name, body in structs if " infer(" in body and "pure = false" not in body
    }
    listed = re.findall(
        r"kCodec<ops::(\w+)>", (root / "src/formats/snapshot/snapshot.cpp").read_text()
    )
    assert "Conv" in primitives
    assert sorted(listed) == sorted(primitives)


# For the models whose files leave sizes open.
SHAPES = {
    "ppocr_v3_det_f32.onnx": [(1, 3, 64, 96)],
    "silero_vad_f32.onnx": [(1, 576), (2, 1, 128), ()],
    "yamnet.tflite": [(15600,)],
}


def test_real_models_give_the_same_plan_and_bytes(corpus, cache):
    def load(path, folder):
        session = twite.Session(path, cache=folder, threads=2)
        shapes = SHAPES.get(path.name, [x.shape for x in session.inputs])
        inputs = [
            np.array(16000) if x.name == "sr" else (abs(whole_numbers(*shape)) / 8).astype(x.dtype)
            for x, shape in zip(session.inputs, shapes, strict=True)
        ]
        outputs = [y.tobytes() for y in session.run(inputs)]
        return session.cache_info.hit, session.plan(shapes), outputs

    for path in sorted((corpus / "models").iterdir()):
        if not path.name.startswith("unsupported"):
            plain, cold, warm = (load(path, folder) for folder in (None, cache, cache))
            assert (cold[0], warm[0]) == (False, True), path.name
            assert plain[1:] == cold[1:] == warm[1:], path.name
            shutil.rmtree(cache)
