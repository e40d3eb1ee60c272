"""Classifies a folder of pictures with Ray Data: score_folder.py MODEL FOLDER [CLUSTER].

The model takes floats [1, height, width, 3] from -1 to 1. Without the address of a cluster, Ray
starts one on this machine.
"""

import sys
from pathlib import Path
from typing import Any

import ray

import twite


class Classifier:
    """Each worker builds one, from a pickled session."""

    def __init__(self, session: twite.Session) -> None:
        self.session = session

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        size = (self.session.inputs[0].shape or ())[1:3]
        pixels = twite.ops.picture(row["image"], size=size, mean=127.5, deviation=127.5, threads=1)
        scores = self.session.run([pixels[None]])[0].ravel()
        return {"path": row["path"], "best": scores.argmax(), "score": scores.max()}


def main(model: str, folder: str, cluster: str | None = None) -> None:
    if cluster or not ray.is_initialized():
        ray.init(cluster or "local", include_dashboard=False)
    # A session made from bytes takes them along, so the workers need no copy of the file.
    session = twite.Session(Path(model).read_bytes(), threads=1)
    pictures = ray.data.read_images(folder, mode="RGB", include_paths=True)
    for row in pictures.map(Classifier, fn_constructor_args=[session]).iter_rows():
        print(f"{Path(row['path']).name}\t{row['best']}\t{row['score']:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
