"""The normalisation and labels that a model's metadata gives the command."""

import io
import json
import zipfile

import flatbuffers
import numpy as np
import pytest
from PIL import Image
from tflite_models import const, schema, single, tensor

each = pytest.mark.parametrize
PIXEL = [10, 250, 100]
MEAN, STD = [1.0, 200.0, 3.0], [2.0, 4.0, 8.0]


def metadata():
    """Normalises the input and names the output's labels. The keys are field numbers."""
    builder = flatbuffers.Builder()

    def table(offsets, enums=()):
        builder.StartObject(7)
        for number, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(number, offset, 0)
        for number, value in dict(enums).items():
            builder.PrependUint8Slot(number, value, 0)
        return builder.EndObject()

    def listed(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    options = table(dict(enumerate(builder.CreateNumpyVector(np.float32(x)) for x in (MEAN, STD))))
    picture = table({4: listed(table({1: options}, {0: 1}))})
    scores = table({6: listed(table({0: builder.CreateString("colours.txt")}, {2: 2}))})
    builder.Finish(table({3: listed(table({2: listed(picture), 3: listed(scores)}))}), b"M001")
    return bytes(builder.Output())


def archive(name="colours.txt", contents="red\ngreen\nblue\n"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr(name, contents)
    return file.getvalue()


def model(form="float32", described=None):
    """Gives the three numbers that it gets for one pixel."""
    x = tensor(form, (1, 1, 1, 3))
    built = single("RESHAPE", [x, const([1, 3])], x)
    built.root.metadata = [schema.MetadataT("TFLITE_METADATA", len(built.root.buffers))]
    built.root.buffers.append(schema.BufferT(np.frombuffer(described or metadata(), "uint8")))
    return bytes(built)


@pytest.fixture
def run(cli, save, tmp_path):
    def run(contents, *flags):
        Image.fromarray(np.uint8([[PIXEL]])).save(tmp_path / "pixel.png")
        process = cli("run", save("m.tflite", contents), tmp_path / "pixel.png", "--json", *flags)
        report = json.loads(process.stdout)
        labels = [entry["label"] for entry in report["classes"]]
        return report["outputs"][0]["first"], labels, process.stderr

    return run


def test_run_normalises_and_labels(run):
    values, labels, notes = run(model() + archive())
    np.testing.assert_allclose(values, (np.array(PIXEL) - MEAN) / STD)
    assert (labels, notes) == (["green", "blue", "red"], "")


def test_flags_win(run, save):
    flags = "--range", "0,255", "--labels", save("labels.txt", b"r\ng\nb\n")
    assert run(model() + archive(), *flags)[:2] == (PIXEL, ["g", "b", "r"])


def test_bytes_are_not_normalised(run):
    values, *_ = run(model("uint8") + archive())
    assert values == PIXEL


@each(
    "appended, reason",
    [
        (b"", "no zip archive"),
        (archive("other.txt"), "lacks it"),
        (archive(contents="red\n"), "1 labels for 3 scores"),
        (archive()[:43] + b"\xff\xff" + archive()[45:], "damaged"),
        (archive(contents=bytes(65 << 20)), "unpacks to more than"),
    ],
    ids=["absent", "another name", "too few", "damaged", "too large"],
)
def test_unusable_labels_cost_a_note(run, appended, reason):
    values, labels, notes = run(model() + appended)
    assert (len(values), labels) == (3, [])
    assert "colours.txt" in notes
    assert reason in notes


def test_damaged_metadata_is_ignored(run):
    values, labels, _ = run(model(described=metadata()[:40]) + archive())
    np.testing.assert_allclose(values, np.array(PIXEL) / 255, rtol=1e-6)
    assert labels == []


def test_inspect_shows_it(cli, save):
    path = save("m.tflite", model())
    text = cli("inspect", path).stdout
    assert "mean 1,200,3  std 2,4,8" in text
    assert "labels colours.txt" in text
    report = json.loads(cli("inspect", path, "--json").stdout)
    assert (report["inputs"][0]["mean"], report["inputs"][0]["std"]) == (MEAN, STD)
    assert report["outputs"][0]["labels_file"] == "colours.txt"


@each(
    "name, file, label",
    [
        ("yamnet.tflite", "audio/yamnet_speech.wav", "Speech"),
        ("mobilenet_v2_int8.tflite", "photos/parrot.jpg", "macaw"),
    ],
)
def test_real_labels(cli, corpus, name, file, label):
    lines = cli("run", corpus / "models" / name, corpus / file).stdout.splitlines()
    assert lines[0].split()[2] == label


def test_real_normalisation(cli, corpus):
    files = corpus / "models/deeplabv3_257_f32.tflite", corpus / "photos/cat.jpg"
    flags = "--range", "0,255", "--mean", "127.5", "--std", "127.5"
    assert cli("run", *files).stdout == cli("run", *files, *flags).stdout
