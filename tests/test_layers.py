"""Imports point down the layers, and reach only the public parts of other libraries."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import sksde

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


def imports():
    """Each module of the package with each name that it imports, both as dotted parts."""
    root = Path(sksde.__file__).parents[1]
    for path in sorted(root.glob("sksde/**/*.py")):
        module = path.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), ".".join(module[:-1]))
                yield from ((module, [*source.split("."), alias.name]) for alias in node.names)


def test_only_the_plot_of_a_forecast_imports_upwards():
    upwards = [
        (".".join(module), ".".join(name))
        for module, name in imports()
        if name[0] == "sksde" and height(name[1]) > height(module[1])
    ]
    assert upwards == [("sksde._boundary.forecast", "sksde.plotting.ForecastDisplay")]


def test_frames_and_scikit_learn_stay_out_of_the_lower_layers():
    uses = [(module, LOWEST_USER[name[0]]) for module, name in imports() if name[0] in LOWEST_USER]
    assert uses
    assert not [module for module, lowest in uses if height(module[1]) < height(lowest)]


def test_nothing_private_is_imported_from_other_libraries():
    foreign = [name for _, name in imports() if name[0] not in ("sksde", "__future__")]
    assert foreign
    assert not [name for name in foreign if any(part.startswith("_") for part in name)]
