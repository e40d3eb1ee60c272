"""The documents agree with the code and with each other."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("script", "file"),
    [
        ("scripts/operator-table", "docs/operators.md"),
        ("scripts/catalogue-table", "docs/catalogue.md"),
        ("scripts/ops-stub", "python/twite/ops.pyi"),
    ],
)
def test_generated_files_are_current(script, file):
    generated = subprocess.check_output([sys.executable, ROOT / script], text=True)
    assert (ROOT / file).read_text() == generated, f"run {script} > {file}"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=str)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
