"""nnpackages, as folders and zips, and models that run other models."""

import zipfile

import numpy as np
import pytest
from circle_models import Decoder, Model, Tensor, const, package, random, write, zipped

import twite

X, W = random(2, 4), random(3, 4)
Y = np.tanh(X @ W.T)
DENSE = Model().add("FULLY_CONNECTED", [X, const(W), None], Y, "FullyConnected")
TANH = Model().add("TANH", [Y], Y)


def edge(source, *targets):
    return {"from": source, "to": list(targets)}


def chain(models=None, **changes):
    """The second model feeds the first."""
    keys = {"pkg_inputs": ["1:0:0"], "pkg_outputs": ["0:0:0"]}
    keys |= {"model_connect": [edge("1:0:0", "0:0:0")]} | changes
    return package(models or {"tanh.circle": TANH, "sub/dense.circle": DENSE}, **keys)


def expect(model, x=X, y=Y, **options):
    np.testing.assert_allclose(twite.Session(model, **options).run([x])[0], y, atol=1e-5)


@pytest.mark.parametrize("top", ["", "pack/"])
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip(top, compression, save):
    archive = zipped(chain(), top, compression)
    expect(archive)
    expect(save("pack.zip", archive))


def test_folder_and_command(tmp_path, save, cli):
    folder = write(tmp_path / "pack", chain())
    expect(folder)
    np.save(tmp_path / "x.npy", X)
    for path in folder, save("pack.zip", zipped(chain())):
        out = tmp_path / f"{path.name}.out"
        cli("run", path, tmp_path / "x.npy", "-o", out)
        np.testing.assert_allclose(np.load(out / "0.npy"), Y, atol=1e-5)


def test_the_first_model_is_the_default():
    expect(zipped(package({"a.circle": DENSE, "b.circle": TANH})), y=X @ W.T)


def test_a_given_shape_reaches_every_model():
    x = random(5, 4)
    expect(zipped(chain()), x, np.tanh(x @ W.T), shapes={"t0": (5, 4)})


def test_names_stay_distinct():
    ends = ["0:0:0", "1:0:0"]
    files = package({"a": TANH, "b": TANH}, pkg_inputs=ends, pkg_outputs=ends[::-1])
    b, a = twite.Session(zipped(files)).run({"t0": Y, "1:0:0": -2 * Y})
    np.testing.assert_allclose([a, b], np.tanh([Y, -2 * Y]), atol=1e-5)


def test_a_connection_quantizes():
    q = Tensor(np.uint8(Y > 0), scales=(0.05,), zero_points=(128,))
    files = chain({"a": Model().add("DEQUANTIZE", [q], Y), "b": DENSE})
    expect(zipped(files), y=np.rint(X @ W.T / 0.05) * 0.05)


def test_state():
    decoder = Decoder()
    x = decoder.feeds(0)[0]
    models = {"a": Model().add("NEG", [x], x), "b": decoder.model}
    session = twite.Session(zipped(chain(models, pkg_inputs=[f"1:0:{i}" for i in range(5)])))
    for step in range(3):
        (y,) = session.run(decoder.feeds(step))
        np.testing.assert_allclose(y, -decoder.step(step), atol=1e-5)


def test_blockers_of_all_members():
    blocked = Model().add("BCQ_GATHER", [Y], Y)
    with pytest.raises(twite.Error, match=r"(?s)2 operators.*a.circle: t1.*b.circle: t1"):
        twite.Session(zipped(chain({"a.circle": blocked, "b.circle": blocked})))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (chain() | {"metadata/MANIFEST": b"{"}, "MANIFEST: it is not JSON"),
        (chain() | {"metadata/MANIFEST": b"[]"}, "should be in an object"),
        (chain() | {"tanh.circle": b"weights"}, "tanh.circle.*not a circle or TFLite"),
        (package({}), "lists no"),
        (chain() | {"metadata/MANIFEST": b'{"models": [1]}'}, "a string"),
        (chain() | {"metadata/MANIFEST": b'{"models": ["gone"]}'}, "gone.*no such file"),
        (chain() | {"metadata/MANIFEST": b'{"models": ["a/../../b"]}'}, "leads out"),
        (chain() | {"metadata/MANIFEST": b'{"models": ["/tanh.circle"]}'}, "leads out"),
        (chain(pkg_inputs=["1:0"]), "not model:subgraph:index"),
        (chain(pkg_inputs=["2:0:0"]), "the last model is 1"),
        (chain(pkg_inputs=["1:1:0"]), "only subgraph 0"),
        (chain(pkg_outputs=["0:1:0"]), "pkg-outputs.*only subgraph 0"),
        (chain(model_connect=[edge("1:1:0", "0:0:0")]), "from.*only subgraph 0"),
        (chain(model_connect=[edge("1:0:0", "0:1:0")]), "to.*only subgraph 0"),
        (chain(pkg_outputs=["0:0:1"]), "names output 0:0:1"),
        (chain(pkg_outputs=[]), "pkg-outputs"),
        (chain(pkg_inputs=[]), "input 1:0:0.*neither"),
        (chain(pkg_inputs=["1:0:0", "0:0:0"]), "connected twice"),
        (chain(model_connect=[{"from": "1:0:0"}]), "needs"),
        (chain({"a": DENSE, "b": DENSE}), r"float32\[2,4\], but is given float32\[2,3\]"),
        (
            chain(pkg_inputs=[], model_connect=[edge("1:0:0", "0:0:0"), edge("0:0:0", "1:0:0")]),
            "cycle",
        ),
    ],
)
def test_bad_packages(files, message, tmp_path):
    for model in zipped(files), write(tmp_path, files):
        with pytest.raises(twite.Error, match=message):
            twite.Session(model)


def test_other_folders_and_archives(tmp_path):
    with pytest.raises(twite.Error, match="not an nnpackage"):
        twite.Session(tmp_path)
    with pytest.raises(twite.Error, match="PyTorch checkpoint"):
        twite.Session(zipped({"archive/data.pkl": b"0"}))


def test_a_link_may_not_leave_the_package(tmp_path):
    folder = write(tmp_path / "pack", chain())
    (folder / "tanh.circle").rename(tmp_path / "outside")
    (folder / "tanh.circle").symlink_to(tmp_path / "outside")
    with pytest.raises(twite.Error, match="leads out"):
        twite.Session(folder)


def caller(location):
    middle = Tensor(Y)
    model = Model().add("RUN_MODEL", [X], middle, "RunModel", location=location)
    return model.add("TANH", [middle], Y)


def test_run_model(tmp_path):
    files = package({"top/a.circle": caller("sub/b.circle"), "top/sub/b.circle": DENSE})
    expect(zipped(files))
    expect(write(tmp_path, files) / "top/a.circle")
    with pytest.raises(twite.Error, match="load it by its path"):
        twite.Session(files["top/a.circle"])


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("b", "runs itself"),
        ("../a", "leads out"),
        ("c", "no such file"),
        ("d", "BCQ_GATHER"),
        ("e", "has state"),
    ],
)
def test_bad_run_model(location, message, tmp_path):
    blocked = Model().add("BCQ_GATHER", [X], Y)
    write(tmp_path, {"a": caller(location), "b": caller("./a"), "d": blocked, "e": Decoder().model})
    with pytest.raises(twite.Error, match=message):
        twite.Session(tmp_path / "a")
