"""The files that `twite run` reads and writes. NumPy and Pillow give the expected values."""

import io
import json
import wave

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import small_models

A = np.arange(6, dtype=np.float32).reshape(2, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (30, 44, 3), np.uint8)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def picture(pixels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def wav(frames):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((frames.shape[1], 2, 16000, 0, "NONE", ""))
        writer.writeframes(frames.astype("<i2").tobytes())
    return file.getvalue()


@pytest.fixture
def fed(cli, save, tmp_path):
    """What an input of this type and shape receives from a file."""

    def run(dtype, shape, name, contents, *flags):
        model = save("model.onnx", small_models.identity(dtype, shape))
        cli("run", model, *flags, save(name, contents), "-o", tmp_path / "new" / "out")
        assert [path.name for path in (tmp_path / "new" / "out").iterdir()] == ["0.npy"]
        result = np.load(tmp_path / "new" / "out" / "0.npy")
        assert result.dtype == dtype
        return result

    return run


@pytest.mark.parametrize("form", ["<C", "<F", ">C", ">F"])
@pytest.mark.parametrize("code", "?bBhHiIlLefdF")
def test_npy_in_any_order(fed, code, form):
    x = np.arange(24).reshape(2, 3, 4).astype(code)
    stored = x.astype(x.dtype.newbyteorder(form[0]), order=form[1])
    assert_array_equal(fed(x.dtype, x.shape, "x.npy", npy(stored)), x)


@pytest.mark.parametrize(("shape", "version"), [((), (1, 0)), ((5,), (2, 0)), ((0, 2), (3, 0))])
def test_npy_of_any_rank_and_version(fed, shape, version):
    x = np.full(shape, 7, np.int32)
    assert_array_equal(fed(x.dtype, shape, "É.NPY", npy(x, version)), x, strict=True)


def test_raw_bytes(fed):
    assert_array_equal(fed(A.dtype, A.shape, "x.bin", A.tobytes()), A)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("x.npy", npy(A.T.copy()), "[3,"),
        ("x.npy", npy(A.astype(np.float64)), "float64"),
        ("x.npy", npy(np.array(["text"])), "<U4"),
        ("x.npy", npy(A)[:-1], "23 bytes"),
        ("x.npy", npy(A)[:20], "cut short"),
        ("x.npy", npy(A).replace(b"(2, 3)", b"(2,-3)"), "shape is damaged"),
        ("x.npy", npy(A).replace(b"shape", b"shope"), "no shape"),
        ("x.npy", b"", "not a NumPy"),
        ("x.bin", b"12345", "5 bytes"),
        ("x.png", picture(PIXELS)[:200], "cannot decode"),
        ("x.wav", b"RIFF", "cannot decode"),
        ("x.wav", wav(np.ones((6, 1))), "waveform"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_input_is_named_and_nothing_is_written(cli, save, tmp_path, name, contents, cause):
    model = save("model.onnx", small_models.identity(A.dtype, A.shape))
    result = cli("run", model, save(name, contents), "-o", tmp_path / "out", status=1)
    assert 'input "x"' in result.stderr
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_inputs_go_by_name_or_in_order(cli, save):
    model = save("model.onnx", small_models.difference())
    a, b = save("a=1.npy", npy(3 * A)), save("b.npy", npy(A))
    for inputs in ([a, b], [f"b={b}", f"a={a}"], [b, f"a={a}"]):
        (output,) = json.loads(cli("run", model, *inputs, "--json").stdout)["outputs"]
        assert output["first"] == [0, 2, 4, 6, 8, 10]
        assert (output["min"], output["max"], output["mean"]) == (0, 10, 5)
    assert "0 2 4 6 8 10" in cli("run", model, a, b).stdout
    for inputs, cause in [
        ([a], '"b" is missing'),
        ([a, b, b], "too many"),
        ([a, f"c={b}"], 'no input "c"'),
        ([f"b={b}", f"b={b}"], "twice"),
        ([a, "absent.npy"], "absent.npy: No such file"),
        ([a, a, "-o", b], "cannot write"),
    ]:
        assert cause in cli("run", model, *inputs, status=1).stderr


@pytest.mark.parametrize("size", [(7, 9), (64, 50), (12, 60)])
def test_pictures_are_resized_as_pillow_does(fed, size):
    expected = np.asarray(Image.fromarray(PIXELS).resize(size[::-1], Image.BILINEAR), int)
    result = fed(np.uint8, [1, *size, 3], "x.png", picture(PIXELS))
    assert_allclose(result[0], expected, atol=1)


@pytest.mark.parametrize(
    ("dtype", "shape", "flags", "expected"),
    [
        (np.uint8, [30, 44, 3], "", PIXELS),
        (np.int8, [1, 30, 44, 3], "", PIXELS[None] - 128.0),
        (np.int32, [1, 30, 44, 3], "", PIXELS[None]),
        (np.float32, ["n", 3, "h", "w"], "", PIXELS.transpose(2, 0, 1)[None] / 255),
        (np.float32, [30, 44, 3], "--range -1,1 --bgr", PIXELS[..., ::-1] / 127.5 - 1),
        (
            np.float32,
            [30, 44, 3],
            "--mean 0.1,0.2,0.3 --std 2",
            (PIXELS / 255 - [0.1, 0.2, 0.3]) / 2,
        ),
        (np.uint8, [30, 44, 3], "--range 0,510", np.minimum(PIXELS * 2.0, 255)),
    ],
)
def test_picture_layouts_and_ranges(fed, dtype, shape, flags, expected):
    result = fed(dtype, shape, "x.png", picture(PIXELS), *flags.split())
    assert result.shape == expected.shape
    assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16, np.float64])
def test_a_letterbox_keeps_the_proportions(fed, dtype):
    expected = np.full((20, 22, 3), [1, 2, 3])
    expected[2:17] = Image.fromarray(PIXELS).resize((22, 15), Image.BILINEAR)
    flags = "--letterbox", "--fill", "1,2,3", "--range", "0,255"
    assert_allclose(
        fed(dtype, expected.shape, "x.png", picture(PIXELS), *flags), expected, atol=1.1
    )


def test_a_letterbox_says_where_the_picture_is(cli, save):
    model = save("model.onnx", small_models.identity(np.uint8, [15, 40, 3]))
    file = save("x.png", picture(PIXELS))
    assert "left 9, top 0, 22 wide and 15 high" in cli("run", model, file, "--letterbox").stderr
    assert "0 to 255" in cli("run", model, file, "--letterbox", "--fill", "256", status=1).stderr
    assert "must differ" in cli("run", model, file, "--range", "1,1", status=2).stderr


def test_alpha_reaches_an_input_of_four_channels(fed):
    pixels = np.dstack([PIXELS, PIXELS[::-1, :, 0]])
    result = fed(np.uint8, pixels.shape, "x.png", picture(pixels), "--bgr")
    assert_array_equal(result, pixels[..., [2, 1, 0, 3]])


@pytest.mark.parametrize("shape", [(30, 44), (1, 30, 44), (1, 30, 44, 1), (1, 1, 30, 44)], ids=str)
def test_grey_inputs(fed, shape):
    expected = np.asarray(Image.fromarray(PIXELS).convert("L"), int).reshape(shape)
    assert_allclose(fed(np.uint8, shape, "x.png", picture(PIXELS)), expected, atol=2)


@pytest.mark.parametrize("kind", ["JPEG", "BMP", "GIF", "PPM"])
def test_picture_formats(fed, kind):
    contents = picture(PIXELS[..., 0], kind)
    expected = np.asarray(Image.open(io.BytesIO(contents)).convert("RGB"), int)
    assert_allclose(fed(np.uint8, PIXELS.shape, f"x.{kind}", contents), expected, atol=2)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA"])
def test_png_modes(fed, mode):
    image = Image.fromarray(np.dstack([PIXELS, PIXELS[..., :1]])).convert(mode)
    result = fed(np.uint8, PIXELS.shape, "föto 写真.PNG", saved(image, "PNG"))
    assert_array_equal(result, image.convert("RGBA").convert("RGB"))


def test_a_png_of_16_bits(fed):
    grey = PIXELS[..., 0]
    deep = grey * np.uint16(256) + PIXELS[..., 1]
    assert_allclose(fed(np.uint8, grey.shape, "x.png", picture(deep)), deep / 257, atol=1)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_progressive_jpeg(fed, mode):
    contents = saved(Image.fromarray(PIXELS).convert(mode), "JPEG", progressive=True, subsampling=0)
    expected = np.asarray(Image.open(io.BytesIO(contents)).convert("RGB"), int)
    assert_allclose(fed(np.uint8, PIXELS.shape, "x.JPEG", contents), expected, atol=4)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(fed, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    contents = saved(Image.fromarray(PIXELS), "JPEG", exif=exif, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(contents))), int)
    assert_allclose(fed(np.uint8, ["h", "w", 3], "x.jpg", contents), expected, atol=4)


@pytest.fixture
def drawn(cli, save, tmp_path):
    def run(array, status=0):
        model = save("model.onnx", small_models.identity(array.dtype, array.shape))
        done = cli("run", model, save("x.npy", npy(array)), "-o", tmp_path / "y.png", status=status)
        return done.stderr if status else np.asarray(Image.open(tmp_path / "y.png"))

    return run


def test_pictures_and_masks_are_drawn(drawn):
    planes = np.float32(PIXELS.transpose(2, 0, 1)[None])
    for array in (PIXELS, planes, planes / 255, planes / 127.5 - 1):
        assert_array_equal(drawn(array), PIXELS)
    assert_array_equal(drawn(planes[:, :1] / 255), PIXELS[..., 0])
    assert_array_equal(drawn(PIXELS[..., 0] > 99), (PIXELS[..., 0] > 99) * 255)
    assert "no output has the shape of a picture" in drawn(np.ones((1, 9), np.float32), status=1)


def test_classes_are_drawn_in_pascal_vocs_colours(drawn):
    classes = np.resize([0, 1, 2, 15], (24, 30))
    colours = np.resize([[0, 0, 0], [128, 0, 0], [0, 128, 0], [192, 128, 128]], (24, 30, 3))
    assert_array_equal(drawn(classes[None]), colours)
    assert_array_equal(drawn(np.eye(21, dtype=np.float32)[classes][None]), colours)


def test_sound_of_24_bits(fed):
    samples = np.array([1, -(2**23), 2**22], "<i4")
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 3, 16000, 0, "NONE", ""))
        writer.writeframes(samples.view("u1").reshape(-1, 4)[:, :3].tobytes())
    assert_array_equal(fed(np.float32, [3], "X.WAV", file.getvalue()), samples / 2**23)


def test_sound_is_mixed_down_and_fitted(fed):
    stereo = np.array([[100, 300], [-32768, -32768], [8, 0]])
    mono = stereo.mean(axis=1)
    assert_array_equal(fed(np.float32, ["n", "t"], "x.wav", wav(stereo)), [mono / 32768])
    assert_array_equal(fed(np.int16, [1, 2], "x.wav", wav(stereo)), [mono[:2]])
    assert_array_equal(fed(np.int16, [4], "x.wav", wav(stereo)), [*mono, 0])


@pytest.fixture
def classify(cli, save):
    def run(scores, labels, *flags, status=0):
        scores = np.array([scores], np.float32)
        model = save("model.onnx", small_models.identity(scores.dtype, scores.shape))
        files = save("x.npy", npy(scores)), "--labels", save("labels.txt", labels)
        return cli("run", model, *files, *flags, status=status)

    return run


@pytest.mark.parametrize(
    "labels",
    [
        b"ant\n2 bees\ncat",
        b"\xef\xbb\xbfant\r\n2 bees\r\ncat\r\n\r\n",
        b"ant \r2 bees\rcat\r",
        b"0 ant\n1  2 bees\n2\tcat\n",
        b"1: ant\n2: 2 bees\n3: cat\n",
    ],
)
def test_label_file_forms(classify, labels):
    classes = json.loads(classify([0.25, np.nan, 0.5], labels, "--json").stdout)["classes"]
    assert [tuple(entry.values()) for entry in classes] == [
        (2, "cat", 0.5),
        (0, "ant", 0.25),
        (1, "2 bees", None),
    ]


def test_a_blank_label_keeps_its_place_if_that_fits(classify):
    names = "\r\n".join("" if i == 2 else f"class{i}" for i in range(1001)).encode()
    assert classify(np.arange(1001) == 1, names, "--top", 1).stdout.split()[-1] == "class1"


@pytest.mark.parametrize(("classes", "labels"), [(1000, 1000), (1000, 1001), (1001, 1000)])
def test_the_background_class_may_be_absent_from_either_side(classify, classes, labels):
    names = "\n".join(f"class{labels - i}" for i in range(labels)).encode()
    lines = classify(np.arange(classes), names).stdout.splitlines()
    assert [line.split()[-1] for line in lines] == [f"class{i}" for i in range(1, 6)]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(b"ant\nbee\n", "2 labels"), (b"\n", "no labels"), ("a\nb\nc".encode("utf-16"), "UTF-8")],
)
def test_labels_that_do_not_fit_are_refused(classify, labels, cause):
    assert cause in classify([1, 2, 3], labels, status=1).stderr


def test_an_npz_gives_its_array_and_a_png_may_be_in_any_case(cli, save, tmp_path):
    pixels = np.arange(48, dtype=np.uint8).reshape(1, 4, 4, 3) * 5
    np.savez(tmp_path / "in.npz", x=pixels, labels=[1])
    model = save("same.onnx", small_models.identity(np.uint8, pixels.shape))
    cli("run", model, tmp_path / "in.npz", "-o", tmp_path / "out.Png")
    np.testing.assert_array_equal(Image.open(tmp_path / "out.Png"), pixels[0])


def test_one_npz_may_give_every_input(cli, save, tmp_path):
    np.savez(both := tmp_path / "both.npz", 3 * A, A)
    assert (
        "0 2 4 6 8 10" in cli("run", save("m.onnx", small_models.difference()), both, both).stdout
    )
