"""No processor can reach an instruction that it lacks, even on a path that no other test takes."""

import re
import subprocess

import pytest

# The kernels that a Cortex-A53 cannot run, and a processor with just what each needs.
NEWER_SETS = {"dotprod": "cortex-a76", "neonf16": "cortex-a76", "i8mm": "neoverse-v1"}


def objects_of(build, isa):
    objects = sorted(build.glob(f"src/**/twite_kernels_{isa}.dir/**/*.o"))
    assert objects
    return objects


def beyond(cpu, objects):
    """The objects in which the disassembler meets an instruction that the processor lacks."""
    command = ["llvm-objdump-19", "--disassemble", "--no-show-raw-insn", f"--mcpu={cpu}"]
    listing = subprocess.check_output([*command, *objects], text=True)
    _, *parts = re.split(r"\tfile format ", listing)
    return [path for path, part in zip(objects, parts, strict=True) if "<unknown>" in part]


def test_the_rest_is_for_a_cortex_a53(arm_build):
    newer = {path for isa in NEWER_SETS for path in objects_of(arm_build, isa)}
    linked = {
        path for folder in ("src", "zip", "cli") for path in arm_build.glob(f"{folder}/**/*.o")
    }
    assert beyond("cortex-a53", linked - newer) == []


@pytest.mark.parametrize("isa", NEWER_SETS)
def test_newer_kernels_keep_to_their_set(arm_build, isa):
    assert beyond("cortex-a53", objects_of(arm_build, isa))
    assert beyond(NEWER_SETS[isa], objects_of(arm_build, isa)) == []


@pytest.mark.parametrize("isa", NEWER_SETS)
def test_newer_kernels_are_reached_only_through_their_tables(arm_build, isa):
    """The linker keeps any one copy of a shared inline function, and initialisers always run."""
    command = ["llvm-nm-19", "--demangle", "--defined-only", *objects_of(arm_build, isa)]
    symbols = subprocess.check_output(command, text=True)
    functions = re.findall(r"^\w+ [TW] (.*)", symbols, re.MULTILINE)
    assert functions
    assert [name for name in functions if not re.search(f"cpu::(table<|{isa}::)", name)] == []
    assert "_GLOBAL__sub_I" not in symbols
