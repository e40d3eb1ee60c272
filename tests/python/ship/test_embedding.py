"""Sessions in other processes, and with other libraries' arrays."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import parser

import twite
from float_networks import convolutional, stack
from small_models import identity

X = stack(1)

# Counts up to its input, a trip at a time.
COUNTER = parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    count (int64 n) => (int64 y) {
        zero = Constant<value = int64 {0}>()
        y = Loop(n, "", zero) <body = step (int64 i, bool on, int64 a) => (bool still, int64 b) {
            still = Identity(on)
            one = Constant<value = int64 {1}>()
            b = Add(a, one)
        }>
    }""").SerializeToString()


def run(session):
    return session.run([X])[0]


def test_a_pickle_keeps_the_model_and_the_options(save, tmp_path, monkeypatch):
    save("model.onnx", convolutional(["n", 3, 8, 8]))
    monkeypatch.chdir(tmp_path)
    options = {"threads": 3, "backend": "reference", "shapes": {"x": (1, 3, 8, 8)}}
    sessions = [twite.Session(m, **options) for m in ["model.onnx", bytearray(convolutional())]]
    monkeypatch.chdir("/")
    for session in [*sessions, sessions[0].clone()]:
        copy = pickle.loads(pickle.dumps(session))
        assert (copy.threads, copy.inputs, copy.plan()) == (3, session.inputs, session.plan())
        np.testing.assert_array_equal(run(copy), run(session))


def test_a_pickle_of_the_first_release_opens(save, tmp_path, monkeypatch):
    save("model.onnx", convolutional())
    monkeypatch.chdir(tmp_path)
    stored = (
        b"\x80\x02ctwite\nSession\n)\x81(dVmodel\nVmodel.onnx\nsVshapes\n(dsVsignature\nNs"
        b"Vbackend\nVcpu\nsVthreads\nI3\nsVprecision\nVf32\nsVdisabled_rules\n(lsVcache\nNs"
        b"Vmemory_limit\nNsVdevice\nNsVstrict\nI00\nsVpins\n(dsVtune_seconds\nI0\nsb."
    )
    session = twite.Session("model.onnx", threads=3)
    assert pickle.loads(stored).threads == 3
    assert b"ctwite\nSession\n" in pickle.dumps(session, protocol=2)
    np.testing.assert_array_equal(run(pickle.loads(stored)), run(session))


def test_errors_can_be_pickled():
    error = pickle.loads(pickle.dumps(twite.OutOfMemory("no more")))
    assert (type(error), str(error)) == (twite.OutOfMemory, "no more")


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_pool_of_processes_runs_it(method):
    session = twite.Session(convolutional(), threads=2)
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map_async(twite.Session.clone, [session] * 2).get(120)
        for got in pool.starmap(twite.Session.run, [(copy, [X]) for copy in results]):
            np.testing.assert_array_equal(got[0], run(session))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_inherits_a_session_that_another_thread_is_running():
    session, stop = twite.Session(COUNTER, threads=2), threading.Event()

    def keep_running():
        while not stop.is_set():
            session.run([np.int64(100_000)])

    def in_child():
        assert session.run([np.int64(7)])[0] == 7

    with ThreadPoolExecutor() as threads:
        threads.submit(keep_running)
        while not session._native.is_taken():
            pass
        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
        child.join(60)
        stop.set()
    assert child.exitcode == 0


def test_another_thread_cancels_a_run():
    """It could not, if the run held the GIL."""
    session = twite.Session(COUNTER)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(session.run, [np.int64(999_999)])
        while not running.done():
            session.cancel()
    assert isinstance(running.exception(), twite.Cancelled)
    assert session.run([np.int64(3)])[0] == 3


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_takes_dlpack_tensors():
    x = np.arange(12, dtype=np.float32).reshape(3, 4).T[::2]
    session = twite.Session(identity(np.float32, x.shape))
    np.testing.assert_array_equal(session.run([Foreign(x)])[0], x)
    with pytest.raises(twite.Error, match='input "x": not an array'):
        session.run([Foreign(x.astype(">f4"))])


def test_the_package_has_its_type_stubs():
    folder = Path(twite.__file__).parent
    assert all((folder / name).is_file() for name in ("py.typed", "_core.pyi", "ops.pyi"))
