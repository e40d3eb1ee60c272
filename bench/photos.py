"""Photos as network inputs."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def read_photo(path: Path, height: int, width: int) -> NDArray[np.float32]:
    """Rows of RGB pixels, from 0 to 1."""
    picture = Image.open(path).convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(picture, np.float32) / np.float32(255)
