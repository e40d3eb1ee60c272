"""Finds the inner loops of AArch64 functions, in the listing of llvm-objdump."""

import re
from collections.abc import Iterator

Function = dict[int, str]  # Instructions by address. A branch ends with its target's.
Graph = dict[int, list[int]]  # Where each instruction may lead.

_MULTIPLY = re.compile(r"(fmla|mla|[su]m(la|ul)l2?|(s|u|us|su)dot|(s|u|us)mmla) v")
_BRANCH = re.compile(r"(b|b\.\w+|[ct]bn?z) ")
_NO_FALL_THROUGH = re.compile(r"(b|br|ret|brk)( |$)")


def read_functions(listing: str) -> dict[str, Function]:
    functions: dict[str, Function] = {}
    for line in listing.splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            function = functions[heading[1]] = {}
        elif instruction := re.match(r" *([0-9a-f]+):\s+([^</]*)", line):
            function[int(instruction[1], 16)] = " ".join(instruction[2].split())
    return functions


def multiplies(loop: list[str]) -> list[str]:
    """The vector instructions that make a kernel's products."""
    return [instruction for instruction in loop if _MULTIPLY.match(instruction)]


def spills(loop: list[str]) -> list[str]:
    """The instructions that use the stack, whether to save a register or to fetch a value."""
    return [instruction for instruction in loop if re.search(r"\bsp\b|\[x29\b", instruction)]


def inner_loops(function: Function) -> list[list[str]]:
    """The hot path of each innermost loop that multiplies, the one with most multiplies first."""
    graph: Graph = {}
    for address, instruction in function.items():
        graph[address] = [] if _NO_FALL_THROUGH.match(instruction) else [address + 4]
        if _BRANCH.match(instruction):
            graph[address].append(int(instruction.split()[-1], 16))
    loops = _inner_loops(function, _within(graph, set(function)))
    return sorted(loops, key=lambda loop: (-len(multiplies(loop)), len(loop)))


def _within(graph: Graph, addresses: set[int]) -> Graph:
    return {a: [b for b in graph[a] if b in addresses] for a in sorted(addresses)}


def _reached(graph: Graph, start: int) -> set[int]:
    reached: set[int] = set()
    pending = [start]
    while pending:
        fresh = set(graph[pending.pop()]) - reached
        reached |= fresh
        pending += fresh
    return reached


def _inner_loops(function: Function, graph: Graph) -> Iterator[list[str]]:
    """Takes each strongly connected part, cuts the edges back to its head, and looks inside."""
    sources: Graph = {address: [] for address in graph}
    for address, targets in graph.items():
        for target in targets:
            sources[target].append(address)
    seen: set[int] = set()
    for start in sorted({b for a in graph for b in graph[a] if b <= a}):
        if start in seen:
            continue
        body = _reached(graph, start) & _reached(sources, start)
        seen |= body
        if not multiplies([function[address] for address in body]):
            continue
        head = min((a for a in body if not body.issuperset(sources[a])), default=min(body))
        loop = _within(graph, body)
        cut = {a: [b for b in targets if b != head] for a, targets in loop.items()}
        yield from list(_inner_loops(function, cut)) or [_hot_path(function, loop, head)]


def _hot_path(function: Function, loop: Graph, head: int) -> list[str]:
    """The way round with most multiplies, and then with fewest jumps, since a compiler lays the
    likely path out straight."""
    best = {head: ((0, 0), [head])}  # The cost of the cheapest way to each address, and that way.
    rounds, pending = [], [head]
    while pending:
        address = pending.pop(0)
        (products, jumps), path = best[address]
        products -= bool(_MULTIPLY.match(function[address]))
        for target in loop[address]:
            cost = (products, jumps + (target != address + 4))
            if target == head:
                rounds.append((cost, path))
            elif target not in best or cost < best[target][0]:
                best[target] = (cost, [*path, target])
                pending.append(target)
    return [function[address] for address in min(rounds)[1]]
