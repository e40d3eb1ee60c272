"""Runs a model in onert, in a process of its own, since onert crashes on some.

It calls the C library of the onert package, whose Python binding takes no uint8 and no scalars.
"""

import ctypes
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

DTYPES = ["float32", "int32", "uint8", "bool", "uint8", "int64", "int8", "int16"]  # By NNFW_TYPE.


class RefusedError(Exception):
    pass


class TensorInfo(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_int), ("rank", ctypes.c_int32), ("dims", ctypes.c_int32 * 6))


def onert_library():
    return Path(find_spec("onert").origin).parent / "native/libonert.so"


def run_onert(path, feeds):
    with tempfile.TemporaryDirectory() as folder:
        arrays = Path(folder, "arrays.npz")
        np.savez(arrays, *feeds)
        done = subprocess.run(
            [sys.executable, __file__, path, arrays], capture_output=True, text=True, timeout=120
        )
        if done.returncode != 0:
            raise RefusedError(done.stderr.partition("\n")[0] or f"status {done.returncode}")
        return list(np.load(arrays).values())


def run_here(path, feeds):
    library, session = ctypes.CDLL(onert_library()), ctypes.c_void_p()

    def call(name, *arguments):
        if status := getattr(library, f"nnfw_{name}")(*arguments):
            sys.exit(f"nnfw_{name} gave status {status}")

    def bind(side, index, array=None):
        call(f"{side}_tensorinfo", session, index, ctypes.byref(info := TensorInfo()))
        if array is None:
            array = np.empty(info.dims[: info.rank], DTYPES[info.dtype])
        data, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        call(f"set_{side}", session, index, info.dtype, data, size)
        return array

    call("create_session", ctypes.byref(session))
    call("load_model_from_file", session, path.encode())
    call("prepare", session)
    call("output_size", session, ctypes.byref(count := ctypes.c_uint32()))
    for index, array in enumerate(feeds):
        bind("input", index, array)
    outputs = [bind("output", index) for index in range(count.value)]
    call("run", session)
    return outputs


if __name__ == "__main__":
    np.savez(sys.argv[2], *run_here(sys.argv[1], list(np.load(sys.argv[2]).values())))
