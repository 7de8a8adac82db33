"""Validate parameters, with errors that name the parameter and its value."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    """Raise a ValueError unless `value` is one of `options`."""
    if not _is_one_of(value, options):
        allowed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {allowed}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float,
    *,
    closed: Literal["both", "left", "right", "neither"] = "both",
    integer: bool = False,
    also: Collection[Any] = (),
) -> None:
    """Raise a ValueError unless `value` is a finite number in range, or one of `also`."""
    if _is_one_of(value, also):
        return
    includes_low = closed in ("both", "left") and low > -np.inf
    includes_high = closed in ("both", "right") and high < np.inf
    is_number = isinstance(value, Integral if integer else Real)
    if (
        is_number
        and not isinstance(value, bool)
        and (low <= value if includes_low else low < value)
        and (value <= high if includes_high else value < high)
    ):
        return
    interval = f"{'[' if includes_low else '('}{low}, {high}{']' if includes_high else ')'}"
    range_description = f"{'an integer' if integer else 'a number'} in the range {interval}"
    allowed = " or ".join([range_description, *map(repr, also)])
    raise ValueError(f"{name} must be {allowed}; got {value!r}.")


def _is_one_of(value: Any, options: Collection[Any]) -> bool:
    # A plain `in` would match 1 with True, and would raise for an array.
    if isinstance(value, np.generic):
        value = value.item()
    return any(isinstance(value, type(option)) and value == option for option in options)
