"""Imports point down the layers, and reach only the public parts of other libraries."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import sksde

ROOT = Path(sksde.__file__).parents[1]
# All else lies above these.
LAYERS = [
    "_numerics",
    "_model",
    "_inference",
    "_prediction",
    "_fitting",
    "_published",
    "_boundary",
    "_estimators",
]
LOWEST_USER = {"pandas": "_boundary", "narwhals": "_boundary", "sklearn": "_estimators"}


def height(part):
    return LAYERS.index(part) if part in LAYERS else len(LAYERS)


def is_module(parts):
    return ROOT.joinpath(*parts).with_suffix(".py").is_file()


def imports():
    """Each module of the package with each name that it imports, both as dotted parts."""
    for path in sorted(ROOT.glob("sksde/**/*.py")):
        module = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), ".".join(module[:-1]))
                yield from ((module, [*source.split("."), alias.name]) for alias in node.names)


def test_nothing_imports_upwards():
    assert not [
        (module, name)
        for module, name in imports()
        if name[0] == "sksde" and height(name[1]) > height(module[1])
    ]


def test_imports_form_no_circle():
    """Those inside functions count too. A name belongs to the deepest module on its path."""
    graph = {module: set() for module, _ in imports()}
    for module, name in imports():
        paths = [(*name[:k], *end) for k in range(len(name), 0, -1) for end in ([], ["__init__"])]
        if name[0] == "sksde":
            graph[module].add(next(path for path in paths if is_module(path)))
    assert ("sksde", "_boundary", "drawing", "fan") in graph["sksde", "_boundary", "forecast"]
    TopologicalSorter(graph).prepare()


def test_metrics_plots_and_backtests_use_only_what_is_public_of_other_objects():
    paths = [*ROOT.glob("sksde/metrics/*.py"), *ROOT.glob("sksde/plotting/*.py")]
    assert not [
        (path.name, ast.unparse(node))
        for path in [*paths, ROOT / "sksde/model_selection.py", ROOT / "sksde/_wrappers.py"]
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute)
        and re.match("_[a-z]", node.attr)
        and ast.unparse(node.value) != "self"
    ]


def test_only_plots_load_matplotlib():
    code = (
        "import sys, sksde, sksde.compose, sksde.datasets, sksde.model_selection;"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_frames_and_scikit_learn_stay_out_of_the_lower_layers():
    uses = [(module, LOWEST_USER[name[0]]) for module, name in imports() if name[0] in LOWEST_USER]
    assert uses
    assert not [module for module, lowest in uses if height(module[1]) < height(lowest)]


def test_nothing_private_is_imported_from_other_libraries():
    foreign = [name for _, name in imports() if name[0] not in ("sksde", "__future__")]
    assert foreign
    assert not [name for name in foreign if any(part.startswith("_") for part in name)]
