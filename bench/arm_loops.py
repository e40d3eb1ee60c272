#!/usr/bin/env python3
"""Models the inner loops of the arm64 build's matrix and depthwise kernels with llvm-mca.

Exits with 1 if a loop is missing or spills, or if a full tile is under 85% of the multiply rate
of the out-of-order core. docs/arm-performance.md has the method.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from arm_assembly import Function, inner_loops, multiplies, read_functions, spills
from pages import rewrite, table

ROOT = Path(__file__).resolve().parent.parent
FLOOR = 0.85


@dataclass(frozen=True)
class InstructionSet:
    cores: tuple[str, str]  # In order, and out of order.
    families: tuple[str, ...]  # Of the kernels that it must have.


# LLVM's cortex-a76 has the A57's model, and neoverse-n1 that of the A76's core.
INSTRUCTION_SETS = {
    "neon": InstructionSet(
        ("cortex-a53", "neoverse-n1"),
        ("f32", "i16", "int16", "depthwise f32", "depthwise 8-bit", "depthwise int16"),
    ),
    "dotprod": InstructionSet(("cortex-a55", "neoverse-n1"), ("i8", "u8", "depthwise 8-bit")),
    "i8mm": InstructionSet(("cortex-a510", "neoverse-n2"), ("i8mm", "u8mm", "depthwise 8-bit")),
    "neonf16": InstructionSet(("cortex-a55", "neoverse-n1"), ("f16",)),
}
MATRIX_FAMILIES = {
    "FloatMath": "f32",
    "HalfMath": "f16",
    "PairMath": "i16",
    "GemmMath": "int16",
    "QuadMath<signed char>": "i8",
    "QuadMath<unsigned char>": "u8",
    "MatrixMath<QuadMath<signed char>>": "i8mm",
    "MatrixMath<QuadMath<unsigned char>>": "u8mm",
}
DEPTHWISE_FAMILIES = {"depthwise": "f32", "depthwise_dot": "8-bit", "int16": "int16"}  # By source.


@dataclass
class Kernel:
    isa: str
    family: str
    shape: str
    loops: list[list[str]]  # The main one first.
    tile: tuple[int, int] | None = None  # Rows and vectors.
    full: bool = False  # Whether FLOOR binds it.
    cycles: list[float] = field(default_factory=list)  # Of the main loop, on each core.
    rates: list[float] = field(default_factory=list)  # As parts of each core's multiply rate.

    @property
    def name(self) -> str:
        return f"{self.isa} {self.family} {self.shape}"

    @property
    def spills(self) -> int:
        return sum(len(spills(loop)) for loop in self.loops)

    def fault(self, rate_counts: bool = True) -> str | None:
        if not self.loops:
            return "no loop found"
        if self.spills:
            return f"{self.spills} stack accesses in its inner loops"
        if rate_counts and self.full and self.rates[1] < FLOOR:
            return f"{self.rates[1]:.1%} of the multiply rate"
        return None


def short_name(symbol: str) -> str:
    """Without its result, namespaces and parameters."""
    name = re.sub(r"^void |(\w+|\(anonymous namespace\))::(?!run\()", "", symbol)
    return re.sub(r"\(\w+Task\b.*", "", name)


def find_kernels(isa: str, source: str, functions: dict[str, Function]) -> Iterator[Kernel]:
    named = {short_name(name): function for name, function in functions.items()}
    for name, function in named.items():
        if panel := re.fullmatch(r"run_panel<(.*), (\d+), (\d+)>", name):
            math, height, vectors = panel[1], int(panel[2]), int(panel[3])
            for rows in range(1, height + 1):
                inlined = function if height == 1 else {}
                loops = inner_loops(named.get(f"run_tiles<{math}, {rows}, {vectors}>", inlined))
                # With one row or one vector, each weight or input is loaded for one multiply.
                full = rows == height and rows > 1 and vectors > 1
                family = MATRIX_FAMILIES.get(math, math)
                yield Kernel(isa, family, f"{rows}x{vectors}", loops, (rows, vectors), full)
        elif name.startswith(("SlidingWindow<", "run_general<")):
            family = f"depthwise {DEPTHWISE_FAMILIES.get(source, source)}"
            yield Kernel(isa, family, name.removesuffix("::run"), inner_loops(function))


def read_kernels(build: Path, isa: str, llvm: str) -> list[Kernel]:
    kernels: list[Kernel] = []
    folder = build / f"src/backends/cpu/CMakeFiles/twite_kernels_{isa}.dir/kernels"
    for path in sorted(folder.glob("*.o")):
        if re.search(rb"run_panel|SlidingWindow|run_general", path.read_bytes()):
            command = [f"llvm-objdump{llvm}", "-dC", "--no-show-raw-insn", str(path)]
            functions = read_functions(subprocess.check_output(command, text=True))
            kernels += find_kernels(isa, path.name.removesuffix(".cpp.o"), functions)
    missing = set(INSTRUCTION_SETS[isa].families) - {kernel.family for kernel in kernels}
    kernels += [Kernel(isa, family, "kernels", []) for family in missing]
    return sorted(kernels, key=lambda k: (k.family, (k.tile or ())[::-1], k.shape))


def model_cycles(loops: list[list[str]], core: str, llvm: str) -> list[float]:
    """For one turn of each loop. The difference of two runs leaves out filling the pipeline."""
    source = "".join("\n".join(["# LLVM-MCA-BEGIN", *loop, "# LLVM-MCA-END\n"]) for loop in loops)
    source = re.sub(r"(?m)(?<= )0x\w+$", ".", source)  # Branch targets.

    def totals(turns: int) -> list[int]:
        command = [f"llvm-mca{llvm}", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={turns}"]
        command += ["-instruction-info=0", "-resource-pressure=0"]
        report = subprocess.check_output(command, input=source, text=True)
        return [int(total) for total in re.findall(r"Total Cycles: +(\d+)", report)]

    return [(b - a) / 20 for _, a, b in zip(loops, totals(10), totals(30), strict=True)]


def multiply_form(instruction: str) -> str:
    """The instruction with fixed sources, and {} for the number of its destination."""
    registers = iter(["v{}", "v0", "v1"])
    return re.sub(r"\[\d\]", "[0]", re.sub(r"v\d+", lambda _: next(registers), instruction))


def model(kernels: list[Kernel], core: str, llvm: str) -> None:
    loops = [kernel.loops[0] for kernel in kernels]
    forms = sorted({multiply_form(m) for loop in loops for m in multiplies(loop)})
    sums = range(2, 32)
    alone = [[form.format(register) for register in sums] for form in forms]
    cycles = model_cycles(alone + loops, core, llvm)
    cost = {form: total / len(sums) for form, total in zip(forms, cycles, strict=False)}
    for kernel, loop, total in zip(kernels, loops, cycles[len(forms) :], strict=True):
        kernel.cycles.append(total)
        kernel.rates.append(sum(cost[multiply_form(m)] for m in multiplies(loop)) / total)


def matrix_table(kernels: list[Kernel]) -> str:
    def cell(k: Kernel) -> str:
        text = " / ".join(f"{100 * rate:.0f}" for rate in k.rates) + " spills" * bool(k.spills)
        return f"**{text}**" if k.full else text

    cells: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for k in kernels:
        if k.tile:
            cells[k.isa, k.family, str(k.tile[1])].append(cell(k))
    height = max(map(len, cells.values()), default=1)
    heading = ["Set", "Tile", "Vectors", "1 row", *map(str, range(2, height + 1))]
    return table(heading, ([*key, *row, *[""] * (height - len(row))] for key, row in cells.items()))


def detailed_table(kernels: list[Kernel]) -> str:
    def row(k: Kernel) -> list[str]:
        counts = [len(k.loops[0]), len(multiplies(k.loops[0])), k.spills]
        cores = (f"{c:.1f} ({r:.0%})" for c, r in zip(k.cycles, k.rates, strict=True))
        return [k.isa, f"{k.family} `{k.shape}`", *map(str, counts), *cores]

    heading = ["Set", "Kernel", "Instructions", "Multiplies", "Spills"]
    return table([*heading, "Cycles in order", "Cycles out of order"], map(row, kernels))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/arm64")
    parser.add_argument("--llvm", default="-19", help="the suffix of LLVM's programs")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--update-docs", action="store_true", help="rewrite the page's figures")
    scope.add_argument("--only", default="", help="a pattern of kernels, such as 'f32 6x4'")
    parser.add_argument("--listing", action="store_true", help="also print each inner loop")
    parser.add_argument("--slow", metavar="PATTERN", help="kernels whose low rate is only printed")
    options = parser.parse_args()

    kernels: list[Kernel] = []
    for isa, instruction_set in INSTRUCTION_SETS.items():
        found = read_kernels(options.build, isa, options.llvm)
        chosen = [kernel for kernel in found if re.search(options.only, kernel.name)]
        if with_loops := [kernel for kernel in chosen if kernel.loops]:
            for core in instruction_set.cores:
                model(with_loops, core, options.llvm)
        kernels += chosen
    if not kernels:
        parser.error(f"no kernel matches {options.only!r}")

    modelled = [kernel for kernel in kernels if kernel.loops]
    for kernel in modelled if options.listing else []:
        for loop in kernel.loops:
            print(f"{kernel.name}:", *loop, sep="\n  ")
    faults = [f"- `{kernel.name}`: {fault}" for kernel in kernels if (fault := kernel.fault())]
    parts = {
        "matrix": "" if options.only else matrix_table(modelled),
        "loops": detailed_table([k for k in modelled if options.only or not k.tile]),
        "verdict": "\n".join([f"{len(faults)} of {len(kernels)} kernels fail.", *faults]),
    }
    print("Modelled figures; a pair is for the in-order core / the out-of-order one.")
    print(*(f"\n{part}" for part in parts.values() if part), sep="\n")
    if options.update_docs:
        rewrite(ROOT / "docs/arm-performance.md", parts)
    return any(
        kernel.fault(rate_counts=not (options.slow and re.search(options.slow, kernel.name)))
        for kernel in kernels
    )


if __name__ == "__main__":
    sys.exit(main())
