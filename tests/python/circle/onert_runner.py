"""Runs a model in onert, in a process of its own, since onert crashes on some."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


class RefusedError(Exception):
    pass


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


if __name__ == "__main__":
    from onert import infer

    sys.tracebacklimit = 0
    session = infer.session(sys.argv[1])
    np.savez(sys.argv[2], *session.infer(list(np.load(sys.argv[2]).values())))
