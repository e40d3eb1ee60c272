"""These tests take the build of the `arm64` preset from TWITE_ARM64_BUILD, and skip without it."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def arm_build():
    folder = os.environ.get("TWITE_ARM64_BUILD")
    if not folder:
        pytest.skip("scripts/arm-tests runs this")
    return Path(folder)
