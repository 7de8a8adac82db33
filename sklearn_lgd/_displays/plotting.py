"""Helpers common to the displays."""

lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes

from .._extras import require_extra


def get_or_create_axes(ax: Axes | None, display_name: str) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    require_extra("plot", display_name)
    return plt.subplots()[1] if ax is None else ax


def escape_mathtext(name: str) -> str:
    """Escape dollar signs, between which matplotlib parses text as a formula."""
    return str(name).replace("$", r"\$")
