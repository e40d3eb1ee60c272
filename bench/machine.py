"""The processor, and the most arithmetic that it can do."""

import json
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path


def _lscpu(field: str) -> list[str]:
    listing = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    return re.findall(rf"^\s*{field}:\s*(.*)", listing, re.MULTILINE)


def processor_name() -> str:
    family = "".join(f", family {number}" for number in _lscpu("CPU family"))
    model = "".join(f" model {number}" for number in _lscpu("Model")) if family else ""
    return " and ".join(_lscpu("Model name")) + family + model


def processor_has(*features: str) -> bool:
    """Whether it has any of these."""
    return not set(features).isdisjoint(" ".join(_lscpu("Flags")).split())


def peak_rates(threads: int) -> dict[str, float]:
    """Multiply-adds per second, for "f32" and "int8", of that many threads at once."""
    native = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    source = Path(__file__).with_name("peak.cpp")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "peak")
        subprocess.run(["c++", "-std=c++20", "-O2", native, source, "-o", program], check=True)
        copies = [subprocess.Popen([program], stdout=subprocess.PIPE) for _ in range(threads)]
        rates = [json.loads(copy.communicate()[0]) for copy in copies]
    return {kind: sum(rate[kind] for rate in rates) for kind in rates[0]}
