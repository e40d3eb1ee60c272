"""The pages, as a browser draws them, and Graphviz's text."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

import twite
from float_networks import convolutional, stack
from small_models import with_hostile_name, with_unknown_operators

SCRIPT = "</script><script>document.body.id='ran'</script><img src=x><!--"


class Document(HTMLParser):
    """The elements of a page, each as (tag, attributes, the text directly after its start)."""

    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes), []))

    def handle_data(self, data):
        if self.elements:
            self.elements[-1][2].append(data)

    def texts(self, *tags):
        return ["".join(text).strip() for tag, _, text in self.elements if tag in tags]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def drawn(page):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    profile = f"--user-data-dir={page.parent / 'profile'}"
    arguments = [program("chromium"), *flags, profile, "--dump-dom", page.as_uri()]
    return Document(subprocess.run(arguments, capture_output=True, text=True, timeout=120).stdout)


def with_layer_named(name):
    model = onnx.load_from_string(convolutional())
    model.graph.node[-1].name = name
    return model.SerializeToString()


@pytest.fixture(params=["inspect", "profile", "quantize"])
def page(request, cli, save, tmp_path):
    """Each command's page of a model whose last layer is named like a script."""
    np.save(tmp_path / "data.npy", stack())
    more = [tmp_path / "out.tflite", "--data", tmp_path / "data.npy"]
    model, path = save("model.onnx", with_layer_named(SCRIPT)), tmp_path / "page.html"
    cli(request.param, model, *(more if request.param == "quantize" else []), "--html", path)
    return path


def test_a_name_is_data_and_nothing_is_fetched(page):
    document = Document(page.read_text())
    data, _ = document.texts("script")
    assert SCRIPT in [box["name"] for box in json.loads(data)["boxes"]]
    assert not [fields for _, fields, _ in document.elements if fields.keys() & {"src", "href"}]
    assert "default-src 'none'" in page.read_text()


def test_a_browser_draws_a_name_as_text(page):
    document = drawn(page)
    assert SCRIPT in [fields.get("title") for _, fields, _ in document.elements]
    assert any(text.endswith(SCRIPT[-30:]) for text in document.texts("div"))
    assert "first" in document.texts("text", "tspan")
    assert len(document.texts("script")) == 2
    assert not document.texts("img")
    assert [fields.get("id") for tag, fields, _ in document.elements if tag == "body"] == [None]


def rows_of(text):
    return json.loads(Document(text).texts("script")[0])["rows"]


def test_python_gives_the_pages(tmp_path):
    work = {row["name"]: row["value"] for row in rows_of(twite.to_html(convolutional()))}
    assert work["first"] == 8 * 8 * 32 * 3 * 3 * 3
    assert work["second"] == 8 * 8 * 16 * 32 * 3 * 3

    twite.Session(convolutional()).profile([stack(1)], html=tmp_path / "profile.html")
    assert sum(row["value"] for row in rows_of((tmp_path / "profile.html").read_text())) > 0


def test_blockers_are_marked(cli, save, tmp_path):
    model = save("model.onnx", with_unknown_operators())
    cli("inspect", model, "--html", tmp_path / "page.html", status=1)
    rows = rows_of((tmp_path / "page.html").read_text())
    assert [row["name"] for row in rows if row["mark"] == "blocker"] == ["first", "second"]


def test_a_name_that_is_not_utf8_leaves_the_page_valid():
    data = json.loads(Document(twite.to_html(with_hostile_name())).texts("script")[0])
    assert '[2J"' in data["boxes"][0]["name"]


def test_graphviz_draws_a_name_as_text(cli, save):
    name = '"]; a -> b; \\N <b>&amp;'
    text = cli("inspect", save("model.onnx", with_layer_named(name)), "--dot").stdout
    svg = subprocess.run([program("dot"), "-Tsvg"], input=text, capture_output=True, text=True)
    assert svg.stderr == ""
    assert name in Document(svg.stdout).texts("text")
    assert len(re.findall('class="edge"', svg.stdout)) == 4
