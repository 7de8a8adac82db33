"""Check for the optional dependencies."""

from importlib import import_module
from typing import Literal

_PACKAGE_BY_EXTRA = {"plot": "matplotlib", "report": "pandas"}


def require_extra(extra: Literal["plot", "report"], caller_name: str) -> None:
    """Raise an ImportError that names `extra` if its package cannot be imported."""
    package = _PACKAGE_BY_EXTRA[extra]
    try:
        import_module(package)
    except ImportError as error:
        raise ImportError(
            f"{caller_name} requires {package}. Install it with "
            f'`pip install "sklearn-lgd[{extra}]"`.',
            name=package,
        ) from error
