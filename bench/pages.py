"""Markdown tables, and the marked parts of a page that hold them."""

import re
from collections.abc import Iterable
from pathlib import Path


def table(header: list[str], rows: Iterable[list[str]], align: str = "---:") -> str:
    rule = ["---"] + [align] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def publish(page: Path, parts: dict[str, str]) -> None:
    """Puts the parts in a page, which is made if it is new."""
    if not page.exists():
        page.parent.mkdir(parents=True, exist_ok=True)
        sections = (f"## {name.title()}\n\n<!-- {name} -->\n<!-- /{name} -->\n" for name in parts)
        page.write_text("\n".join([f"# Performance on {page.stem}\n", *sections]))
    rewrite(page, parts)


def rewrite(page: Path, parts: dict[str, str]) -> None:
    """Replaces what lies between <!-- NAME --> and <!-- /NAME -->, for each name."""
    text = page.read_text()
    for name, part in parts.items():
        before, _, after = re.split(f"<!-- /?{name} -->", text)
        text = f"{before}<!-- {name} -->\n{part}\n<!-- /{name} -->{after}"
    page.write_text(text)
