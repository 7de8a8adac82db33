"""The base class of meta-estimators that only change another classifier's training data."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.callback import CallbackContext, CallbackSupportMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._skorch.pickling import NetHolder
from .scoring import score_labeled_samples


def list_components(estimator: Any) -> list[Any]:
    """List `estimator` and its nested parameters, including those of frozen estimators."""
    components = [estimator, *estimator.get_params().values()]
    for frozen in [component for component in components if isinstance(component, FrozenEstimator)]:
        components += list_components(frozen.estimator)
    return components


def find_missing_label(estimator: Any) -> Any:
    """Return the first ``missing_label`` that is set in `estimator` or in its parameters."""
    markers = (getattr(part, "missing_label", None) for part in list_components(estimator))
    return next((marker for marker in markers if marker is not None), None)


def _estimator_has(method: str) -> Callable[[Wrapper], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class Wrapper(CallbackSupportMixin, ClassifierMixin, MetaEstimatorMixin, NetHolder):
    """Delegate prediction and the validation of features to `estimator_`."""

    estimator: Any
    estimator_: Any

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a class for each sample of `X` with `estimator_`."""
        return self._get_fitted_estimator().predict(X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Return the class probabilities of `estimator_` for `X`."""
        return self._get_fitted_estimator().predict_proba(X)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> NDArray[Any]:
        """Return the log probabilities of `estimator_` for `X`."""
        return self._get_fitted_estimator().predict_log_proba(X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray[Any]:
        """Return the decision values of `estimator_` for `X`."""
        return self._get_fitted_estimator().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict` on the samples of `X` that have a label in `y`."""
        return score_labeled_samples(y, self.predict(X), sample_weight, find_missing_label(self))

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of the columns of `predict_proba`."""
        return self._get_fitted_estimator().classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features that `estimator_` was fitted on."""
        return self._get_fitted_estimator().n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the features that `estimator_` was fitted on, if they had names."""
        return self._get_fitted_estimator().feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the router that passes the metadata of `fit` to the sub-estimators."""
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(
                method_mapping=MethodMapping().add(caller="fit", callee="fit"),
                **self._get_sub_estimators(),
            )
        )

    def _get_sub_estimators(self) -> dict[str, Any]:
        return {"estimator": self.estimator}

    def _fit_sub_estimator(
        self, context: CallbackContext, name: str, X: Any, y: Any, params: dict[str, Any]
    ) -> Any:
        """Return a clone of the sub-estimator `name`, fitted as a subtask of `context`."""
        estimator = clone(self._get_sub_estimators()[name])
        subcontext = context.subcontext(task_name=f"fit-{name}")
        with subcontext.propagate_callback_context(estimator):
            subcontext.call_on_fit_task_begin(estimator=self, X=X, y=y)
            estimator.fit(X, y, **params)
            subcontext.call_on_fit_task_end(estimator=self, X=X, y=y)
        return estimator

    def _get_fitted_estimator(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def __sklearn_tags__(self) -> Tags:
        tags, estimator_tags = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = deepcopy(estimator_tags.input_tags)
        tags.non_deterministic = estimator_tags.non_deterministic
        if estimator_tags.classifier_tags is not None:
            tags.classifier_tags.multi_class = estimator_tags.classifier_tags.multi_class
            tags.classifier_tags.poor_score = estimator_tags.classifier_tags.poor_score
        return tags
