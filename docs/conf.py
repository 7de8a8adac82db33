"""Sphinx settings. The build needs neither a network nor outside data."""

import tomllib
from pathlib import Path

_metadata = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
project, release = _metadata["project"]["name"], _metadata["project"]["version"]
html_title = f"{project} {release}"
html_theme = "furo"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates", "examples"]
# Docstrings put parameter names in single backticks, as scikit-learn's do.
default_role = "literal"

autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

# Only the files named plot_* are run. The others need outside data.
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    # An example that has not changed can still break, when the package does.
    "run_stale_examples": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "remove_config_comments": True,
    "capture_repr": (),
}


def _escape_shapes(app, what, name, obj, options, lines):
    """reST would read the name in a shape such as ``(n_features_in_,)`` as a link."""
    lines[:] = [line.replace("_,)", r"\_,)") for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", _escape_shapes)
