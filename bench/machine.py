"""The processor, and the most arithmetic that it can do."""

import json
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def _lscpu(field: str) -> list[str]:
    listing = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    return re.findall(rf"^\s*{field}:\s*(.*)", listing, re.MULTILINE)


def processor_name() -> str:
    family = "".join(f", family {number}" for number in _lscpu("CPU family"))
    model = "".join(f" model {number}" for number in _lscpu("Model")) if family else ""
    name = " and ".join(dict.fromkeys(_lscpu("Model name"))) + family + model
    board = Path("/proc/device-tree/model")  # An Arm processor has only the names of its cores.
    return board.read_text().rstrip("\0") + f" ({name})" if board.exists() else name


def processor_has(*features: str) -> bool:
    """Whether it has any of these."""
    return not set(features).isdisjoint(" ".join(_lscpu("Flags")).split())


def fastest_cores(
    threads: int, allowed: Iterable[int], folder: Path = Path("/sys/devices/system/cpu")
) -> list[int]:
    """Enough for that many threads, and any that are as fast as one of those."""
    files = {core: folder / f"cpu{core}/cpu_capacity" for core in sorted(allowed)}
    capacity = {core: int(file.read_text()) if file.exists() else 0 for core, file in files.items()}
    least = min(sorted(capacity.values(), reverse=True)[:threads])
    return [core for core in capacity if capacity[core] >= least]


@contextmanager
def on_fastest_cores(threads: int) -> Iterator[None]:
    """Processes started within inherit these cores, so no engine is left on a little one."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, fastest_cores(threads, allowed))
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _native_option() -> str:
    if platform.machine() != "aarch64":
        return "-march=native"
    # GCC's `native` can miss the features of cores, or of mixes of them, that it does not know.
    if not processor_has("asimddp"):
        return "-march=armv8-a"
    return "-march=armv8.2-a+dotprod" + "+i8mm" * processor_has("i8mm")


def peak_rates(threads: int) -> dict[str, float]:
    """Multiply-adds per second, for "f32" and "int8", of that many threads at once."""
    native, source = _native_option(), Path(__file__).with_name("peak.cpp")
    with tempfile.TemporaryDirectory() as folder, on_fastest_cores(threads):
        program = Path(folder, "peak")
        subprocess.run(["c++", "-std=c++20", "-O2", native, source, "-o", program], check=True)
        copies = [subprocess.Popen([program], stdout=subprocess.PIPE) for _ in range(threads)]
        rates = [json.loads(copy.communicate()[0]) for copy in copies]
    return {kind: sum(rate[kind] for rate in rates) for kind in rates[0]}
