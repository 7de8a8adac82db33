"""What the two classifiers share: the set-up and the end of a fit, and prediction."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._algorithms.constants import DEFAULT_CONSTANTS, Constants
from .._algorithms.softmax import softmax
from .._data.inputs import check_features, is_lazy
from .._parameters import check_number
from .._skorch.cloning import check_net
from .._skorch.inference import BatchReducer, OutputSpec, predict_new_samples
from .._skorch.initialization import InitializedNet
from .._skorch.mlp import MLPNet
from .._skorch.pickling import NetHolder, State
from .._skorch.runner import NetRunner, TrainingInterrupted
from .._stages.config import FitConfig
from .._stages.posterior import calibrate_net
from .._stages.state import FitState
from .fitted_attributes import get_label_attributes, get_net_attributes, get_selection_attributes
from .labels import check_labels
from .migration import FORMAT_VERSION, FORMAT_VERSION_KEY, migrate_state
from .progress import FitMonitor
from .resuming import open_runner
from .training_data import FitInput, check_training_data


class BaseNetClassifier(CallbackSupportMixin, ClassifierMixin, NetHolder):
    """A classifier around a skorch net. A subclass calls its stages inside :meth:`_start_fit`."""

    estimator: Any
    augmentation: Any
    checkpoint_directory: Any
    random_state: Any
    verbose: int
    classes_: np.ndarray
    estimator_: Any
    _output_spec: dict[str, Any]
    _inverse_temperature: float
    _transition_matrix: csr_array
    #: The ablation benchmark replaces these in a subclass.
    _constants: Constants = DEFAULT_CONSTANTS

    @property
    def transition_matrix_(self) -> np.ndarray:
        """Entry ``[i, j]`` estimates the probability that true class i is labeled j."""
        if not hasattr(self, "_transition_matrix"):
            raise AttributeError(f"{type(self).__name__} has no transition_matrix_ before fit.")
        return self._transition_matrix.toarray()

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of ``classes_``.

        Parameters
        ----------
        X : same types as in :meth:`fit`
            The samples to classify.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Each row sums to 1.
        """
        return self._predict(X, lambda logits, _: (self._compute_probabilities(logits),))[0]

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each sample.

        Parameters
        ----------
        X : same types as in :meth:`fit`
            The samples to classify.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Values of ``classes_``.
        """
        (class_indices,) = self._predict(X, lambda logits, _: (self._choose_classes(logits),))
        return self.classes_[class_indices]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of :meth:`predict`.

        Parameters
        ----------
        X : same types as in :meth:`fit`
            The samples to classify.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        accuracy : float
            From 0 to 1.
        """
        return accuracy_score(check_labels(y), self.predict(X), sample_weight=sample_weight)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get parameters; ``estimator__...`` also lists those of the default net.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the net's parameters.

        Returns
        -------
        params : dict
            Names and values, as in scikit-learn.
        """
        params = super().get_params(deep)
        if deep and self.estimator is None:
            net_params = MLPNet().get_params(deep=False)
            params |= {f"estimator__{k}": v for k, v in net_params.items() if k[0] != "_"}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``estimator__...`` also reaches the default net.

        Parameters
        ----------
        **params : dict
            Names and values, as in scikit-learn.

        Returns
        -------
        self : object
            The classifier.
        """
        is_nested = any(name.startswith("estimator__") for name in params)
        if is_nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = MLPNet()
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    def __getstate__(self) -> State:
        return super().__getstate__() | {FORMAT_VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        migrate_state(self.__dict__)

    def _create_config(self) -> FitConfig:
        """Validate the subclass's parameters, and return them."""
        raise NotImplementedError

    @contextmanager
    def _start_fit(self, X: Any, y: Any, **metadata: Any) -> Iterator[FitState]:
        """Check the input and yield a new state, whose results become the fitted attributes.

        An interrupted fit keeps its best weights. A failed fit leaves the classifier unfitted.
        """
        config = self._create_config()
        net = self._check_shared_parameters()
        with config_context(array_api_dispatch=False):
            fit_input = check_training_data(X, y, **metadata)
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            context = self._init_callback_context(max_subtasks=None)
            monitor = FitMonitor(
                self, context, X, y, metadata["sample_weight"], self._get_prediction_attributes
            )
            state = None
            try:
                self._reset_fitted_attributes()
                self._set_input_attributes(X, fit_input)
                monitor.begin_fit()
                with open_runner(self, net, fit_input, config, seed, monitor) as runner:
                    state = _create_state(runner, fit_input, config)
                    yield state
                    self._set_fitted_attributes(state, fit_input)
            except KeyboardInterrupt as interrupt:
                if state is not None and isinstance(interrupt, TrainingInterrupted):
                    state.selection = state.selection or interrupt.result
                if state is not None and state.selection is not None:
                    self._set_fitted_attributes(state, fit_input)
                    self.termination_condition_ = "interrupted"
                raise KeyboardInterrupt from None
            except Exception:
                self._reset_fitted_attributes()
                raise
        monitor.end_fit()

    def _check_shared_parameters(self) -> Any:
        """Validate the parameters of both classifiers, and return the net to train."""
        check_number("verbose", self.verbose, 0, np.inf, integer=True, also=(True, False))
        if not (self.augmentation is None or callable(self.augmentation)):
            raise TypeError(f"augmentation must be callable or None; got {self.augmentation!r}.")
        if not isinstance(self.checkpoint_directory, str | os.PathLike | None):
            raise TypeError(
                f"checkpoint_directory must be a path or None; got {self.checkpoint_directory!r}."
            )
        net = MLPNet() if self.estimator is None else self.estimator
        check_net(net)
        return net

    def _reset_fitted_attributes(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.pop("_transition_matrix", None)

    def _set_input_attributes(self, X: Any, fit_input: FitInput) -> None:
        self._check_feature_names(X, fit_input.features, reset=True)
        self.classes_ = fit_input.classes
        self.given_labels_ = self.classes_[fit_input.all_samples.given_labels]

    def _get_prediction_attributes(self, net: InitializedNet) -> dict[str, Any]:
        """Return the attributes with which a copy of the classifier predicts during a fit."""
        return get_net_attributes(net)

    def _set_fitted_attributes(self, state: FitState, fit_input: FitInput) -> None:
        assert state.selection is not None
        result = None if state.posterior is None else state.get_result()
        state.net.load_weights((result or state.selection).weights)
        accuracy = None if result is None else result.posterior.net_accuracy
        inverse_temperature = calibrate_net(state.net, state.data, accuracy, state.spawn_rng())
        net = state.net.finish()
        attributes = get_net_attributes(net) | get_selection_attributes(state.selection, fit_input)
        if result is not None:
            attributes |= get_label_attributes(
                result.posterior, inverse_temperature, fit_input, net
            )
        if state.selection.weights.is_stop_requested:
            attributes["termination_condition_"] = "callback"
        self.__dict__.update(attributes, refined_=state.refinement is not None)

    def _compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(self._inverse_temperature * logits[:, : len(self.classes_)])

    def _choose_classes(self, logits: np.ndarray) -> np.ndarray:
        if (threshold := self._output_spec["threshold"]) is not None:
            return (self._compute_probabilities(logits)[:, 1] > threshold).astype(np.intp)
        return logits[:, : len(self.classes_)].argmax(axis=1)

    def _predict(self, X: Any, reduce_batch: BatchReducer) -> list[np.ndarray]:
        check_is_fitted(self)
        data = self._check_feature_names(X, None, reset=False)
        output_spec = OutputSpec(**self._output_spec)
        return predict_new_samples(self.estimator_, output_spec, data, reduce_batch)

    def _check_feature_names(self, X: Any, data: Any, reset: bool) -> Any:
        """Record the names and number of features, or compare them with those of ``fit``."""
        is_frame = hasattr(X, "columns")
        if is_frame:
            validate_data(self, X, skip_check_array=True, reset=reset)
        data = check_features(X) if data is None else data
        if isinstance(data, dict):
            if reset:
                self.input_names_ = sorted(data)
            elif sorted(data) != (names := getattr(self, "input_names_", sorted(data))):
                raise ValueError(f"X has the entries {sorted(data)}, but fit saw {names}.")
        elif not (is_frame or is_lazy(data)):
            validate_data(self, data, skip_check_array=True, reset=reset)
        return data


def _create_state(runner: NetRunner, fit_input: FitInput, config: FitConfig) -> FitState:
    if config.mixup not in ("auto", 0) and not runner.supports_mixup:
        raise ValueError(
            f"mixup={config.mixup} requires X to be one tensor of floats, not ids or a dict of "
            'inputs. Set mixup="auto" or mixup=0.'
        )
    rng = np.random.default_rng(runner.seed)
    return FitState(runner, fit_input.select_training_data(), config, rng)
