"""Sphinx settings. The build needs no network."""

import inspect
import re
from importlib import metadata
from pathlib import Path

from sksde import GPODERegressor, GPSDERegressor

project = "sksde"
author = copyright = "The sksde developers"
release = metadata.version("sksde")

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]

autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "backreferences_dir": "generated/backreferences",
    "doc_module": ("sksde",),
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
}

html_theme = "pydata_sphinx_theme"
html_title = "sksde"
html_show_sourcelink = False
# Only the long API pages list their sections, so that the guide's code has room.
html_theme_options = {"secondary_sidebar_items": {"generated/*": ["page-toc"]}}


def skip_foreign(app, what, name, member, skip, options):
    """Leave what is inherited from scikit-learn or sktime to their own manuals."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if what == "class" and not module.startswith("sksde") else None


def section(text, title):
    """The match of a numpydoc section, whose first group is its entries."""
    return re.search(rf"^{title}\n-+\n(.*?)\n*(?=^\w[\w ]*\n-+$|\Z)", text, re.M | re.S)


def shared_entries(estimator, title):
    """Those of ``_templates/shared.txt``, and for the ODE the attributes of the SDE it has too."""
    texts = [Path(__file__).with_name("_templates").joinpath("shared.txt").read_text("utf-8")]
    if estimator is GPODERegressor:
        texts.insert(0, inspect.getdoc(GPSDERegressor))
    parameters = inspect.signature(estimator).parameters
    for entry in re.split(r"\n(?=\w)", "\n".join(section(text, title)[1] for text in texts)):
        name = entry.partition(" ")[0]
        # The fitted twin of a model's own parameter exists only beside that parameter.
        conditional = title == "Parameters" or name.startswith(("diffusion", "period"))
        if not conditional or name.removesuffix("_") in parameters:
            yield name, entry


def add_shared_entries(app, what, name, member, options, lines):
    """Give each estimator's page the parameters and attributes that its docstring leaves out."""
    if what != "class" or not hasattr(member, "predict_distribution"):
        return
    text = "\n".join(lines)
    if not section(text, "Attributes"):
        text += "\n\nAttributes\n----------\n"
    for title in "Parameters", "Attributes":
        for key, entry in shared_entries(member, title):
            own = section(text, title)
            if not re.search(rf"^(\w+, )*{key}\b", own[1], re.M):
                text = f"{text[: own.end(1)].rstrip()}\n{entry}{text[own.end(1) :]}"
    lines[:] = [*text.split("\n"), ""]


def setup(app):
    app.connect("autodoc-process-docstring", add_shared_entries, priority=400)  # before numpydoc
    app.connect("autodoc-skip-member", skip_foreign)
