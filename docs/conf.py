"""Sphinx settings. The build needs no network."""

from importlib import metadata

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


def skip_foreign(app, what, name, member, skip, options):
    """Leave what is inherited from scikit-learn or sktime to their own manuals."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if what == "class" and not module.startswith("sksde") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign)
