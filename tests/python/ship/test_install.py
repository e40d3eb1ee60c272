"""What `cmake --install` and CPack deliver, used from a folder outside the checkout."""

import os
import platform
import re
import shlex
import subprocess
import wave
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BUILD = ROOT / "build/release"


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after the installation, since nothing in it may depend on its place."""
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


def library(prefix, name):
    return next(prefix.rglob(name))


def test_a_cmake_project_classifies_a_photo(prefix, corpus, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(user CXX)
        find_package(twite 0.1 REQUIRED)
        add_library(code OBJECT {ROOT}/examples/cpp/classify.cpp)
        target_link_libraries(code twite::twite)
        foreach(kind twite static)
          add_executable(${{kind}} $<TARGET_OBJECTS:code>)
          target_link_libraries(${{kind}} twite::${{kind}})
        endforeach()""")
    output("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    files = "models/mobilenet_v1_025_224_f32.tflite labels/imagenet_labels.txt photos/parrot.jpg"
    for kind in ("twite", "static"):
        assert "macaw" in output(tmp_path / kind, *files.split(), cwd=corpus)
    assert "twite" not in output("ldd", "./static", cwd=tmp_path)


def compile_c(prefix, source, package, program):
    folder = library(prefix, f"{package}.pc").parent
    search = os.environ | {"PKG_CONFIG_PATH": str(folder)}
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", package, env=search))
    strict = "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"
    output("cc", *strict, ROOT / source, *flags, f"-Wl,-rpath,{folder.parent}", "-o", program)
    return program


@pytest.mark.parametrize("package", ["twite-c", "twite"])
def test_a_c_program_hears_speech_after_a_second_of_silence(prefix, corpus, tmp_path, package):
    program = compile_c(prefix, "examples/c/detect_voice.c", package, tmp_path / "voice")
    with wave.open(str(corpus / "audio/yes_1000ms.wav")) as file:
        (tmp_path / "raw").write_bytes(bytes(32000) + file.readframes(16000) + bytes(32000))
    with open(tmp_path / "raw") as samples:
        printed = output(program, corpus / "models/silero_vad_f32.onnx", stdin=samples)
    times, events = zip(*(line.split(" s: ") for line in printed.splitlines()), strict=True)
    assert (events[0], events[-1]) == ("speech", "silence")
    assert 1 <= float(times[0]) < float(times[-1]) < 2.3


def test_an_nnfw_program_builds(prefix, corpus, tmp_path):
    program = compile_c(prefix, "tests/c/nnstreamer_client.c", "nnfw", tmp_path / "client")
    assert "output of type 0" in output(program, corpus / "models/small_cnn_f32.circle", 1)


@pytest.mark.parametrize(
    ("name", "public"),
    [("libtwite_c.so", r"twite_\w+"), ("libnnfw-dev.so", r"nnfw_\w+")],
)
def test_c_libraries_export_exactly_their_header(prefix, name, public):
    header = "include/nnfw/nnfw.h" if "nnfw" in name else "include/twite/c.h"
    declared = set(re.findall(rf"({public})\(", (prefix / header).read_text()))
    assert set(output("nm", "-Dj", "--defined-only", library(prefix, name)).split()) == declared


@pytest.mark.parametrize(("name", "table"), [("libtwite.so", "-D"), ("libtwite.a", "-g")])
def test_cpp_libraries_export_only_names_from_the_headers(prefix, name, table):
    headers = " ".join(path.read_text() for path in prefix.rglob("*.h"))
    declared = set(re.findall(r"\w+", headers))
    symbols = output("nm", table, "-Cj", "--defined-only", library(prefix, name)).splitlines()
    ours = [m[1] for symbol in symbols if (m := re.match(r"(twite(::\w+)+|twite_\w+)", symbol))]
    assert len(ours) > 300
    assert {n for n in ours if not declared.issuperset(n.split("::"))} == set()
    assert not [s for s in symbols if re.match(r"fmt::|flatbuffers::|nlohmann::|XXH", s)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the limit is for x86-64")
def test_the_inference_library_is_small(prefix):
    assert library(prefix, "libtwite_c.so").stat().st_size <= 5_000_000


def test_the_debian_package_runs(tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("twite_*.deb")
    assert "libstdc++6" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, tmp_path / "root")
    assert output(tmp_path / "root/usr/bin/twite", "--version").startswith("twite ")
    assert library(tmp_path / "root", "libtwite_c.so").exists()
