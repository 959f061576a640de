"""The manual's Python runs, its names exist, and the command reference is current."""

import pkgutil
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_python_examples_run():
    blocks, names = (
        re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.S),
        {},
    )
    assert len(blocks) >= 3
    for block in blocks:
        exec(block, names)


def test_the_command_reference_is_current():
    reference = runpy.run_path(str(DOCS / "reference.py"))
    assert reference["PAGE"].read_text("utf-8") == reference["render"](), "run `make reference`"


def test_the_map_of_the_papers_names_real_functions():
    names = re.findall(
        r"`((?:features|models|scanning|show|metrics)\.[\w.]+)`",
        (DOCS / "papers.md").read_text("utf-8"),
    )
    assert len(names) > 30
    for name in names:
        pkgutil.resolve_name(f"texkit.{name}")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *DOCS.glob("*.md")], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link
