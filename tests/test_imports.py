"""The modules can be read in some order, in which none needs a later one."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import robustda

ROOT = Path(robustda.__file__).parent


def test_no_circle_of_imports_even_for_type_checking():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in ROOT.rglob("*.py")
    }
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module in paths:
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {each if each in paths else node.module for each in inner}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("robustda.model.model") < order.index("robustda.model.checks.judge")
