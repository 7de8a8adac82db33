"""Prepare a wrapper's labels and fit parameters for its sub-estimators."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping
from sklearn.utils.validation import has_fit_parameter

from .._algorithms.training_data import TrainingData
from .labels import UNLABELED, decode_labels, encode_labels
from .sample_arguments import SampleAxis, create_sample_axis, get_index
from .subsets import select_params, select_samples
from .training_data import encode_metadata, read_complete_argument
from .unwrap import DETECTOR_CLASSES
from .vote_table import check_vote_table
from .wrapper import Wrapper, find_missing_label, list_components

#: The fit parameters that describe the labels.
LABEL_PARAMETERS = ("trusted", "verified_labels", "votes")
#: The per-sample fit parameters of this package's classifiers.
SAMPLE_PARAMETERS = (*LABEL_PARAMETERS, "groups", "sample_weight")
#: What the wrappers request under metadata routing. Only sub-estimators request sample_weight.
FIT_REQUESTS = dict.fromkeys(SAMPLE_PARAMETERS, True) | {"sample_weight": UNUSED}


@dataclass(frozen=True, eq=False)
class WrapperInput:
    """The checked arguments of a wrapper's ``fit``.

    ``params`` has the caller's keys. Its per-sample values are on the host and in the order of
    ``y``, because sub-estimators receive ``y`` without an index. ``metadata`` has the same
    values under the names in `SAMPLE_PARAMETERS`.
    """

    classes: NDArray[Any]
    data: TrainingData
    params: dict[str, Any]
    metadata: dict[str, Any]
    annotator_names: list[Any] | None

    @property
    def corrected_labels(self) -> NDArray[np.int64]:
        """Each sample's verified label if it has one, and otherwise its given label."""
        return np.where(self.data.is_verified, self.data.verified_labels, self.data.given_labels)


def check_wrapper_input(wrapper: Wrapper, X: Any, y: Any, params: dict[str, Any]) -> WrapperInput:
    """Check `y` and the per-sample parameters among `params`, which are omitted if None."""
    params = {k: v for k, v in params.items() if v is not None or k not in SAMPLE_PARAMETERS}
    missing_label = find_missing_label(wrapper)
    classes, labels = encode_labels(y, missing_label)
    axis = create_sample_axis(X, y, len(labels))
    keys = _find_parameter_keys(wrapper, params)
    metadata = {name: params[key] for name, key in keys.items()}
    data, annotator_names = encode_metadata(labels, classes, axis, missing_label, **metadata)
    for name, value in metadata.items():
        if name == "verified_labels":
            metadata[name] = decode_labels(data.verified_labels, classes)
        elif name == "votes":
            metadata[name] = _set_index(check_vote_table(value), axis)
        else:
            metadata[name] = read_complete_argument(name, value, axis)
        params[keys[name]] = metadata[name]
    return WrapperInput(classes, data, params, metadata, annotator_names)


def select_fit_arguments(
    estimator: Any,
    X: Any,
    labels: NDArray[np.int64],
    classes: NDArray[Any],
    params: dict[str, Any],
    mask: NDArray[np.bool_],
) -> tuple[Any, NDArray[Any], dict[str, Any]]:
    """Return the X, y and fit parameters of `estimator` for the samples in `mask`."""
    y = decode_labels(labels[mask], classes, find_missing_label(estimator))
    return select_samples(X, mask), y, select_params(params, mask)


def find_usable_samples(
    estimator: Any, labels: NDArray[np.int64], data: TrainingData
) -> NDArray[np.bool_]:
    """Return a mask without the unlabeled and zero-weight samples that `estimator` would misuse."""
    is_usable = (labels != UNLABELED) | has_label_model(estimator)
    return is_usable & ((data.weights > 0) | _accepts_sample_weight(estimator))


def has_label_model(estimator: Any) -> bool:
    """Return whether the final classifier of `estimator` is one of this package."""
    return isinstance(find_final_classifier(estimator)[0], (*DETECTOR_CLASSES, Wrapper))


def qualify_fit_params(
    estimator: Any, params: dict[str, Any], optional: Collection[str] = ()
) -> dict[str, Any]:
    """Return `params` under the names that ``estimator.fit`` accepts without metadata routing.

    Each of `SAMPLE_PARAMETERS` gets the step prefixes that lead to the final classifier. A
    name in `optional` is omitted if that classifier lacks it. Other names are unchanged.
    """
    qualified_params = {}
    for name, value in params.items():
        # A search passes groups to its splitter, and all other parameters to its estimator.
        classifier, prefix = find_final_classifier(estimator, stops_at_search=name == "groups")
        is_accepted = (
            isinstance(classifier, FrozenEstimator)
            or _is_search(classifier)
            or has_fit_parameter(classifier, name)
        )
        if name == "sample_weight" and not _accepts_sample_weight(estimator):
            # Ensembles pass weights to any estimator that names them, as the wrappers do.
            warnings.warn(
                f"{type(classifier).__name__} does not accept sample_weight, so it is fitted "
                "without weights on the samples whose weight is positive.",
                stacklevel=2,
            )
        elif is_accepted or name not in optional:
            qualified_params[prefix + name if name in SAMPLE_PARAMETERS else name] = value
    return qualified_params


def find_final_classifier(estimator: Any, *, stops_at_search: bool = False) -> tuple[Any, str]:
    """Return the classifier inside unfitted pipelines and searches, and its parameter prefix."""
    prefix = ""
    while isinstance(estimator, Pipeline) or (_is_search(estimator) and not stops_at_search):
        if isinstance(estimator, Pipeline):
            step_name, estimator = estimator.steps[-1]
            prefix += f"{step_name}__"
        else:
            estimator = estimator.estimator
    return estimator, prefix


def _is_search(estimator: Any) -> bool:
    # The base class of scikit-learn's searches is private, and those of other libraries lack it.
    return {"estimator", "error_score"} <= getattr(estimator, "__dict__", {}).keys()


def _accepts_sample_weight(estimator: Any) -> bool:
    classifier, _ = find_final_classifier(estimator)
    # A search may replace a pipeline's "passthrough" with any classifier.
    if not hasattr(classifier, "fit"):
        return True
    parameters = signature(classifier.fit).parameters.values()
    return any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters)


def _find_parameter_keys(wrapper: Wrapper, params: dict[str, Any]) -> dict[str, str]:
    """Return the key in `params` of each per-sample parameter: its name, an alias or prefixed."""
    keys = {key.rpartition("__")[2]: key for key in params}
    # A prefixed sample_weight or groups may be meant for another step.
    keys = {name: keys[name] for name in LABEL_PARAMETERS if name in keys}
    if get_config()["enable_metadata_routing"]:
        for component in list_components(wrapper):
            if isinstance(component, DETECTOR_CLASSES):
                # Routing each key as its own value gives the key of each parameter.
                mapping = MethodMapping().add(caller="fit", callee="fit")
                router = MetadataRouter(wrapper).add(detector=component, method_mapping=mapping)
                consumed = {key: key for key in router.consumes("fit", params)}
                keys |= router.route_params(caller="fit", params=consumed).detector.fit
    keys |= {name: name for name in SAMPLE_PARAMETERS if name in params}
    return {n: key for n, key in keys.items() if n in SAMPLE_PARAMETERS and params[key] is not None}


def _set_index(table: Any, axis: SampleAxis) -> Any:
    """Give an aligned frame the index of X, which is the only one that sub-estimators see."""
    has_indexes = get_index(table) is not None and axis.X_index is not None
    return table.set_axis(axis.X_index) if has_indexes else table
