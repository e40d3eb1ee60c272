"""How the model of the Arm kernels finds their loops, and what it holds against them."""

import re
import shutil

import pytest

from arm_assembly import inner_loops, read_functions, spills
from arm_loops import Kernel, find_kernels, model, read_kernels

FMLA = "fmla v0.4s, v1.4s, v2.s[1]"
LOOP = f"top: {FMLA}; b.ne top; ret"


def function(source):
    """Reads instructions, with labels and between semicolons, as llvm-objdump would list them."""
    lines = [line.strip().rpartition(": ") for line in source.split(";")]
    labels = {label: f"{4 * i:#x} <f<a, b>+{4 * i:#x}>" for i, (label, _, _) in enumerate(lines)}
    listing = "0000000000000000 <f<a, b>>:\n"
    for i, (_, _, text) in enumerate(lines):
        text = re.sub(r"\w+$", lambda word: labels.get(word[0], word[0]), text)
        listing += f"{4 * i:8x}:      \t" + text.replace(" ", "\t", 1) + "\n"
    return read_functions(listing)["f<a, b>"]


def mnemonics(source):
    return [" ".join(i.split()[0] for i in loop) for loop in inner_loops(function(source))]


def test_only_innermost_loops_that_multiply_are_found_and_the_unrolled_one_is_first():
    assert mnemonics(
        f"""tile: mov w2, #0x7f  // =127; tail: {FMLA}; cbnz x1, tail;
        main: ldr q1, [x0]; {FMLA}; {FMLA}; b.ne main;
        copy: madd x0, x1, x2, x3; tbz w0, #0x1, copy; {FMLA}; b.gt tile; ret"""
    ) == ["ldr fmla fmla b.ne", "fmla cbnz"]


def test_a_jump_back_from_cold_code_is_no_loop():
    assert mnemonics(f"cbz x0, cold; back: {FMLA}; ret; cold: {FMLA}; b back") == []


def test_the_hot_path_leaves_out_padding_and_keeps_the_clamp():
    assert mnemonics(
        f"""top: b.ls pad; ldr q1, [x0]; sum: {FMLA}; cbz w5, put; fmax v0.4s, v0.4s, v3.4s;
        put: str q0, [x1]; b.gt top; ret; pad: ldr q1, [sp]; b sum"""
    ) == ["b.ls ldr fmla cbz fmax str b.gt"]


def test_the_hot_path_follows_the_multiplies_out_of_line():
    source = f"top: b.hi far; next: b.gt top; ret; far: {FMLA}; b next"
    assert mnemonics(source) == ["b.hi fmla b b.gt"]


def test_a_loop_may_be_entered_in_its_middle_and_hold_one_that_does_not_multiply():
    source = f"b test; top: {FMLA}; copy: strb w0, [x1]; b.ne copy; test: cbnz x0, top; ret"
    assert mnemonics(source) == ["cbnz fmla strb b.ne"]


@pytest.mark.parametrize(
    "access",
    ["str q0, [sp, #0x10]", "ldp x0, x1, [sp]", "ldur q0, [x29, #-0x10]", "add x0, sp, x1"],
)
def test_the_stack_counts_inside_a_loop_and_not_around_it(access):
    (around,) = inner_loops(function(f"{access}; top: {FMLA}; b.ne top; {access}; ret"))
    assert spills(around) == []
    tail = function(f"main: {FMLA}; {FMLA}; b.ne main; top: {access}; {FMLA}; b.ne top; ret")
    assert "1 stack access" in Kernel("neon", "f32", "1x1", inner_loops(tail)).fault()


def test_every_height_of_a_panel_needs_a_loop_and_the_tallest_is_bound():
    name = "void twite::cpu::neon::run_{}<twite::cpu::neon::FloatMath, {}>(twite::cpu::GemmTask&)"
    functions = {
        name.format("panel", "3, 2"): function("ret"),
        name.format("tiles", "1, 2"): function("ret"),
        name.format("tiles", "3, 2"): function(LOOP),
        name.format("panel", "1, 8"): function(LOOP),  # Its one tile is inlined.
    }
    assert [(k.name, len(k.loops), k.full) for k in find_kernels("neon", "gemm", functions)] == [
        ("neon f32 1x2", 0, False),
        ("neon f32 2x2", 0, False),
        ("neon f32 3x2", 1, True),
        ("neon f32 1x8", 1, False),
    ]


def test_a_depthwise_kernel_is_found_whatever_its_arguments():
    math = "twite::cpu::(anonymous namespace)::Math<(twite::cpu::Taps)1, 4>"
    name = f"twite::cpu::neon::SlidingWindow<{math}, 3, 1>::run(twite::cpu::DepthwiseTask const&)"
    (kernel,) = find_kernels("neon", "depthwise_dot", {name: function(LOOP)})
    assert kernel.name == "neon depthwise 8-bit SlidingWindow<Math<(Taps)1, 4>, 3, 1>"


def test_a_build_without_kernels_fails(tmp_path):
    assert [k.fault() for k in read_kernels(tmp_path, "neonf16", "")] == ["no loop found"]


@pytest.mark.skipif(not shutil.which("llvm-mca-19"), reason="needs llvm-mca-19")
def test_multiplies_that_share_their_pipes_with_as_many_zips_run_at_half_rate():
    products = [f"fmla v{i}.4s, v30.4s, v31.s[1]" for i in range(16)]
    zips = ["zip1 v20.2d, v30.2d, v31.2d"] * 16
    loops = [*products, "b.ne 0x10"], [*products, *zips, "b.ne 0x10"]
    kernels = [Kernel("neon", "f32", "4x4", [loop], full=True) for loop in loops]
    for core in "cortex-a53", "neoverse-n1":
        model(kernels, core, "-19")
    assert [k.fault() for k in kernels] == [None, "50.0% of the multiply rate"]
