"""What the two classifiers share: fitting and prediction."""

import os
from collections import deque
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._algorithms.softmax import softmax
from .._data.inputs import check_features, is_lazy
from .._parameters import check_number, check_option
from .._skorch.cloning import check_net
from .._skorch.inference import BatchReducer, OutputSpec, predict_new_samples
from .._skorch.mlp import MLPNet
from .._skorch.pickling import NetHolder, State
from .._stages.config import FitConfig
from .._stages.pipeline import FitResult, run_stages
from .fitted_attributes import get_fitted_attributes, get_net_attributes
from .migration import FORMAT_VERSION, FORMAT_VERSION_KEY, migrate_state
from .progress import FitMonitor
from .resuming import open_runner
from .scoring import score_labeled_samples
from .training_data import FitInput, check_training_data


class BaseNetClassifier(CallbackSupportMixin, ClassifierMixin, NetHolder):
    """A classifier around a skorch net. A subclass supplies the configuration of the stages."""

    estimator: Any
    calibrate: bool
    missing_label: Any
    augmentation: Any
    checkpoint_directory: Any
    random_state: Any
    verbose: int
    classes_: np.ndarray
    estimator_: Any
    _output_spec: dict[str, Any]
    _inverse_temperature: float
    _transition_matrix: csr_array

    @property
    def transition_matrix_(self) -> np.ndarray:
        """Entry ``[i, j]`` estimates the probability that true class i is labeled j."""
        if not hasattr(self, "_transition_matrix"):
            raise AttributeError(f"{type(self).__name__} has no transition_matrix_ before fit.")
        return self._transition_matrix.toarray()

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        trusted: Any = None,
        verified_labels: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        votes: Any = None,
    ) -> Self:
        """Train a copy of the net on labels that may be incorrect.

        Parameters
        ----------
        X : array-like, frame, sparse matrix, tensor, dict of those, or torch Dataset
            The features, with samples along the first axis.
        y : array-like of shape (n_samples,)
            Labels of any type. ``None``, NaN or ``missing_label`` marks an unlabeled sample. With a
            Dataset, ``y=None`` reads them from it.
        trusted : array-like of bool, shape (n_samples,), default=None
            The samples whose label in ``y`` is known to be correct. They are never shifted,
            corrected or reported.
        verified_labels : array-like of shape (n_samples,) or Series, default=None
            True labels for some samples, while ``y`` keeps the original ones: an array with
            ``None`` or NaN elsewhere, or a Series on part of ``y``'s index. The fit learns
            from them how labels go wrong; see :doc:`/reviewing`.
        groups : array-like of shape (n_samples,), default=None
            Samples of one group are shifted, assigned to folds and held out together.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the samples in the gradient and, relative to others with the same label, in
            the estimates. A sample of weight 0 does not affect the fit, but its label is scored.
        votes : array-like or frame of shape (n_samples, n_annotators), default=None
            The label that each annotator, rule or model gave each sample, with ``None`` or NaN
            where it gave none; see :doc:`/votes`.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        config, net = self._create_config(), self._check_shared_parameters()
        with config_context(array_api_dispatch=False):
            fit_input = check_training_data(
                X,
                y,
                missing_label=self.missing_label,
                trusted=trusted,
                verified_labels=verified_labels,
                groups=groups,
                sample_weight=sample_weight,
                votes=votes,
            )
            context = self._init_callback_context(max_subtasks=None)
            monitor = FitMonitor(self, context, X, y, sample_weight, get_net_attributes)
            try:
                self._reset_fitted_attributes()
                self._check_feature_names(X, fit_input.features, reset=True)
                self.classes_ = fit_input.classes
                monitor.begin_fit()
                self._train_net(net, fit_input, config, monitor)
            except Exception:
                self._reset_fitted_attributes()
                raise
        monitor.end_fit()
        return self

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
        """Return the accuracy on the labeled samples.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`.

        Returns
        -------
        accuracy : float
            From 0 to 1.
        """
        return score_labeled_samples(y, self.predict(X), sample_weight, self.missing_label)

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

    def _check_shared_parameters(self) -> Any:
        """Validate the parameters of both classifiers, and return the net to train."""
        check_number("verbose", self.verbose, 0, np.inf, integer=True, also=(True, False))
        check_option("calibrate", self.calibrate, (True, False))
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
        for name in ("_transition_matrix", "_annotators"):
            self.__dict__.pop(name, None)

    def _train_net(self, net: Any, fit_input: FitInput, config: FitConfig, monitor: Any) -> None:
        """Run the stages, and set the attributes of the last that completes."""
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with open_runner(self, net, fit_input, config, seed, monitor) as runner:
            results, is_interrupted = deque[FitResult](maxlen=1), False
            try:
                results.extend(run_stages(runner, fit_input.select_training_data(), config))
            except KeyboardInterrupt:
                is_interrupted = True
            for result in results:
                runner.load_weights(result.weights)
                net = runner.finish()
                self.__dict__.update(
                    get_fitted_attributes(result, net, fit_input, self.missing_label)
                )
                if is_interrupted:
                    self.termination_condition_ = "interrupted"
            if is_interrupted:
                raise KeyboardInterrupt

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
