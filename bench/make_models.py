"""Builds or downloads the suite's models that the corpus lacks. Those that exist are kept.

The built ones have published architectures and seeded weights. Each convolution is normalised on
the corpus's photos, as batch normalisation would leave it, so activations keep a realistic size.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photos import read_photo

Photos = NDArray[np.float32]  # A channels-last batch, from -1 to 1.


def read_photos(corpus: Path) -> Photos:
    files = sorted((corpus / "photos").glob("*.jpg"))[:6]
    return np.stack([2 * read_photo(file, 224, 224) - 1 for file in files])


def export_torchvision(architecture: str, path: Path, photos: Photos) -> Any:
    """Returns the PyTorch module too."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model(architecture).eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1)
            torch.nn.init.normal_(module.bias, 0.2, 0.2)
            module.train().momentum = 1.0  # One batch sets its statistics.
        elif getattr(module, "bias", None) is not None:
            torch.nn.init.normal_(module.bias, 0, 0.1)  # The exporter merges equal tensors.
    batch = torch.from_numpy(photos).permute(0, 3, 1, 2).contiguous()
    with torch.no_grad():
        model(batch)
    names = {"input_names": ["input"], "output_names": ["logits"]}
    # The TorchScript exporter wrote most published files, and every peer's converter knows it.
    torch.onnx.export(model.eval(), (batch[:1],), path, opset_version=17, dynamo=False, **names)
    return model


def export_trained(name: str, path: Path, photos: Photos) -> None:
    import timm
    import torch

    model = timm.create_model(name, pretrained=True).eval()
    example = torch.from_numpy(photos[:1]).permute(0, 3, 1, 2)
    names = {"input_names": ["input"], "output_names": ["logits"]}
    torch.onnx.export(model, (example,), path, opset_version=17, dynamo=False, **names)


def write_tflite(architecture: str, int8: bool, path: Path, photos: Photos) -> None:
    import keras_models

    path.write_bytes(keras_models.build(architecture, photos, int8))


def download(repository: str, path: Path, _: Photos) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)


MAKERS: dict[str, Callable[[Path, Photos], object]] = {
    "mobilenet_v2_f32.tflite": partial(write_tflite, "mobilenet_v2", False),
    "resnet50_int8.tflite": partial(write_tflite, "resnet50", True),
    "minilm_l6_f32.onnx": partial(download, "Xenova/all-MiniLM-L6-v2"),
    "resnet18_trained_f32.onnx": partial(export_trained, "resnet18.a1_in1k"),
} | {
    f"{name}_f32.onnx": partial(export_torchvision, name)
    for name in ("mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "resnet18", "resnet50")
}


def make_model(path: Path, corpus: Path) -> None:
    if path.exists():
        return
    print(f"Making {path}", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        MAKERS[path.name](Path(folder, path.name), read_photos(corpus))
        Path(folder, path.name).rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=MAKERS, default=MAKERS, metavar="FILE")
    args = parser.parse_args()
    if not (corpus := os.environ.get("TWITE_CORPUS")):
        parser.error("set TWITE_CORPUS, for its photos")
    for name in args.only:
        make_model(args.folder / name, Path(corpus))


if __name__ == "__main__":
    main()
