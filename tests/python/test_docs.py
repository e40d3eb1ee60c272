"""The documents agree with the code and with each other."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_operator_table_is_current():
    generated = subprocess.check_output(
        [sys.executable, ROOT / "scripts/operator-table"], text=True
    )
    assert (ROOT / "docs/operators.md").read_text() == generated, "run scripts/operator-table"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=str)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
