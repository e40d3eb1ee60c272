"""Fixtures that any test may use."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import twite


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models, photos and labels. Tests that need it skip without it."""
    folder = os.environ.get("TWITE_CORPUS")
    if not folder:
        pytest.skip("TWITE_CORPUS is not set")
    assert Path(folder, "models").is_dir(), f"TWITE_CORPUS={folder} has no models folder"
    return Path(folder)


@pytest.fixture(scope="session")
def hub():
    """Downloads a file of a Hugging Face repository, and returns its path. Skips if it cannot."""
    from huggingface_hub import errors, hf_hub_download

    def download(repository, name):
        try:
            return Path(hf_hub_download(repository, name))
        except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
            pytest.skip(f"the hub is unreachable or withholds {repository}/{name}: {error}")

    return download


@pytest.fixture(scope="session")
def command():
    """The path of the twite command that was built or installed with the imported package."""
    folders = [Path(twite.__file__).parents[2], Path(sys.executable).parent]
    path = shutil.which("twite", path=os.pathsep.join(map(str, folders)))
    assert path, f"the twite command is in none of {folders}"
    return Path(path)


@pytest.fixture(scope="session")
def cli(command):
    """Runs the command, checks its exit status, and returns the finished process."""

    def run(*arguments, status=0, env=None):
        result = subprocess.run(
            [command, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            env=os.environ | (env or {}),
            timeout=300,
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def example():
    """Runs a program of examples/, as the release preset built it, and returns its process."""
    folder = Path(__file__).parents[2] / "build/release/examples"

    def run(name, *arguments, stdin=None):
        command = [folder / name, *arguments]
        return subprocess.run(command, stdin=stdin, capture_output=True, text=True)

    return run


@pytest.fixture
def save(tmp_path):
    """Writes bytes to a file of the given name in the test's folder, and returns its path."""

    def write(name, contents):
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return write


@pytest.fixture(scope="session", autouse=True)
def fuzz_seeds():
    """Keeps the small models that tests load in TWITE_SEEDS, for scripts/fuzz to start from."""
    if not (folder := os.environ.get("TWITE_SEEDS")):
        return

    def keep(target, data):
        Path(folder, target).mkdir(parents=True, exist_ok=True)
        Path(folder, target, hashlib.sha1(data).hexdigest()).write_bytes(data)

    def load_and_keep(data, *options, load=twite._core.load_bytes):
        model = load(data, *options)
        if len(data) <= 8192 and not data.startswith(b"PK"):
            keep("tflite" if data[4:8] in (b"TFL3", b"CIR0") else "onnx", data)
        return model

    twite._core.load_bytes = load_and_keep
    ends = {"pkg-inputs": ["0:0:0", "0:0:1"], "pkg-outputs": ["1:0:0"]}
    links = [{"from": f"0:0:{i}", "to": [f"1:0:{i}"]} for i in range(2)]
    keep("package", json.dumps({"models": ["a", "b"], "model-connect": links} | ends).encode())
    keep("inputs", b"\xef\xbb\xbf0 cat\r\n1: dog\r\n2, owl\r\n")
    np.save(file := io.BytesIO(), np.asfortranarray(np.ones((2, 3), ">f4")))
    keep("inputs", file.getvalue())
