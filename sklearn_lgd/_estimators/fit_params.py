"""Prepare a wrapper's fit parameters for its sub-estimators."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .labels import check_alignment, check_trusted
from .unwrap import DETECTOR_CLASSES
from .verified_labels import UNVERIFIED, encode_verified_labels
from .wrapper import Wrapper

#: The per-sample fit parameters of this package's classifiers.
SAMPLE_PARAMETERS = ("trusted", "verified_labels", "groups", "sample_weight")


def check_fit_params(
    y: Any, labels: NDArray[Any], trusted: Any, verified_labels: Any, fit_params: dict[str, Any]
) -> dict[str, Any]:
    """Return `fit_params` with `trusted` and `verified_labels`, if set, as arrays in y's order.

    Sub-estimators receive `labels`, the array form of `y`, so they cannot align by index.
    """
    for name in ("groups", "sample_weight"):
        check_alignment(name, fit_params.get(name), y, len(labels))
    params = dict(fit_params)
    if trusted is not None:
        params["trusted"] = check_trusted(trusted, y, len(labels))
    if verified_labels is not None:
        classes = np.unique(labels)
        indices = encode_verified_labels(verified_labels, y, classes, len(labels))
        params["verified_labels"] = classes.astype(object)[indices]
        params["verified_labels"][indices == UNVERIFIED] = None
    return params


def qualify_fit_params(
    estimator: Any, params: dict[str, Any], optional: Collection[str] = ()
) -> dict[str, Any]:
    """Return `params` under the names that ``estimator.fit`` accepts without metadata routing.

    Each of `SAMPLE_PARAMETERS` gets the step prefixes that lead to the final classifier. A
    name in `optional` is omitted if that classifier lacks it. Other names are unchanged.
    """
    qualified_params = {}
    for name, value in params.items():
        qualified_name = _qualify_name(estimator, name) if name in SAMPLE_PARAMETERS else name
        if qualified_name is not None or name not in optional:
            qualified_params[qualified_name or name] = value
    return qualified_params


def _qualify_name(estimator: Any, name: str) -> str | None:
    if isinstance(estimator, (*DETECTOR_CLASSES, Wrapper, FrozenEstimator)):
        return name
    if isinstance(estimator, Pipeline):
        step_name, final_estimator = estimator.steps[-1]
        inner_name = _qualify_name(final_estimator, name)
        return None if inner_name is None else f"{step_name}__{inner_name}"
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    if is_search:
        # A search passes groups to its splitter, and all other parameters to its estimator.
        return name if name == "groups" else _qualify_name(estimator.estimator, name)
    return name if has_fit_parameter(estimator, name) else None
