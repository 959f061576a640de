"""Imports point one way, down the list of folders, and form no circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = "base geometry learn features metrics scanning models io show workflows api".split()
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "texkit").rglob("*.py")
    if path.name != "__init__.py"
}


def imported(module):
    """The modules of texkit that one imports, even inside a function or for types alone."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names & set(MODULES)


GRAPH = {module: imported(module) for module in MODULES}
EDGES = [(a.split(".")[1:], b.split(".")[1:]) for a, targets in GRAPH.items() for b in targets]


def test_each_folder_imports_only_from_those_below_it():
    assert len(EDGES) > 100
    assert [(a, b) for a, b in EDGES if LAYERS.index(b[0]) > LAYERS.index(a[0])] == []


def test_files_know_no_model():
    assert [
        (a, b) for a, b in EDGES if a[0] == "io" and b[0] in ("models", "scanning", "learn")
    ] == []


def test_no_kind_of_model_imports_another():
    kinds = [(a, b) for a, b in EDGES if a[0] == b[0] == "models" and len(b) > 2]
    assert [(a, b) for a, b in kinds if a[1] != b[1]] == []


def test_there_is_no_circle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(MODULES)
