"""A label transformer that injects label noise."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._algorithms import noise_injection
from .._algorithms.noise_injection import FloatArray, IntArray
from .._classes import find_class_indices
from .._parameters import check_number, check_option
from .labels import UNLABELED, decode_labels, encode_labels

_KINDS = ("symmetric", "asymmetric", "matrix", "instance", "structured")
_KIND_BY_PARAMETER = {"mapping": "asymmetric", "matrix": "matrix", "where": "structured"}


def _reject_pipeline_call[**P, T](method: Callable[P, T]) -> Callable[P, T]:
    """Raise a TypeError if `method` is called with (X, y), as a pipeline calls it."""

    @wraps(method)
    def checked_method(*args: P.args, **kwargs: P.kwargs) -> T:
        if len(args) + ("y" in kwargs) > 2:
            raise TypeError(
                "NoiseInjector takes the labels alone, as in fit_transform(y, X=X), "
                "and cannot be a Pipeline step, since a step cannot change y. Wrap "
                "the model instead: NoiseInjectionClassifier(model, injector)."
            )
        return method(*args, **kwargs)

    return checked_method


class NoiseInjector(BaseEstimator):
    """Corrupt class labels, for experiments on label noise.

    Like :class:`~sklearn.preprocessing.LabelEncoder`, this transforms `y` and not
    `X`. To add noise inside a pipeline or a search, use
    :class:`NoiseInjectionClassifier`. A sample whose label is `None` or NaN stays unlabeled.

    Parameters
    ----------
    kind : str, default="symmetric"
        How a sample that is selected for corruption is relabeled.

        - ``"symmetric"``: uniformly among the other classes.
        - ``"asymmetric"``: as ``mapping[label]``.
        - ``"matrix"``: by sampling from its class's row of `matrix`.
        - ``"instance"``: as another class, sampled from the softmax of a random
          projection of its features (Xia et al., NeurIPS 2020). Features are not
          scaled: the larger they are, the more deterministic the new label is.
        - ``"structured"``: uniformly among all classes, its own included. Only the
          samples for which `where` is True are eligible.
    rate : float, default=0.2
        The probability that an eligible sample is selected, from 0 to 1.
    mapping : dict, default=None
        For asymmetric noise, ``{true label: wrong label}``. Classes that it
        omits are not eligible. `None` maps each class to the next in `classes_`.
    matrix : array-like of shape (n_classes, n_classes), default=None
        For matrix noise, in the order of `classes_`, with rows that sum to 1.
        With ``rate=1`` it is the transition matrix of the noise.
    where : callable, default=None
        For structured noise: ``where(X)`` returns a boolean for each sample.
    random_state : int, RandomState instance or None, default=None
        With an integer, every call gives the same labels, and a higher `rate`
        corrupts a superset of the samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels seen in `fit`.

    Examples
    --------
    >>> from sklearn_lgd import NoiseInjector
    >>> injector = NoiseInjector("asymmetric", rate=1, mapping={"cat": "dog"})
    >>> injector.fit_transform(["cat", "dog", "fox"]).tolist()
    ['dog', 'dog', 'fox']
    """

    def __init__(
        self,
        kind: str = "symmetric",
        rate: float = 0.2,
        *,
        mapping: Mapping[Any, Any] | None = None,
        matrix: ArrayLike | None = None,
        where: Callable[[Any], ArrayLike] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.kind = kind
        self.rate = rate
        self.mapping = mapping
        self.matrix = matrix
        self.where = where
        self.random_state = random_state

    @_reject_pipeline_call
    def fit(self, y: ArrayLike) -> NoiseInjector:
        """Learn the classes.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Labels of any type, from two classes or more.

        Returns
        -------
        self : NoiseInjector
            The fitted injector.
        """
        self._fit_encode(y)
        return self

    def transform(self, y: ArrayLike, *, X: Any = None) -> NDArray[Any]:
        """Return a corrupted copy of the labels.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Labels among `classes_`.
        X : {array-like, sparse matrix} of shape (n_samples, ...), default=None
            The features, which instance and structured noise need.

        Returns
        -------
        y_noisy : ndarray of shape (n_samples,)
            The labels after corruption.
        """
        check_is_fitted(self)
        self._check_params(self.classes_)
        present_classes, encoded_labels = encode_labels(y)
        class_indices = find_class_indices("y", present_classes, self.classes_)
        return self._corrupt_labels(np.append(class_indices, UNLABELED)[encoded_labels], X)

    @_reject_pipeline_call
    def fit_transform(self, y: ArrayLike, *, X: Any = None) -> NDArray[Any]:
        """Learn the classes, and return a corrupted copy of the labels.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Labels of any type, from two classes or more.
        X : {array-like, sparse matrix} of shape (n_samples, ...), default=None
            The features, which instance and structured noise need.

        Returns
        -------
        y_noisy : ndarray of shape (n_samples,)
            The labels after corruption.
        """
        return self._corrupt_labels(self._fit_encode(y), X)

    def _fit_encode(self, y: ArrayLike) -> IntArray:
        classes, encoded_labels = encode_labels(y)
        if len(classes) < 2:
            raise ValueError("Label noise requires at least 2 classes; y has one class.")
        self._check_params(classes)
        self.classes_ = classes
        return encoded_labels

    def _check_params(self, classes: NDArray[Any]) -> None:
        check_option("kind", self.kind, _KINDS)
        check_number("rate", self.rate, 0, 1)
        for name, kind in _KIND_BY_PARAMETER.items():
            if getattr(self, name) is not None and self.kind != kind:
                raise ValueError(f"{name} requires kind={kind!r}; got kind={self.kind!r}.")
        if self.kind == "asymmetric":
            _encode_mapping(self.mapping, classes)
        if self.kind == "matrix":
            _check_matrix(self.matrix, len(classes))
        if self.kind == "structured" and not callable(self.where):
            raise ValueError(
                "kind='structured' requires where, a function from X to a boolean for "
                f"each sample; got {self.where!r}."
            )

    def _corrupt_labels(self, encoded_labels: IntArray, X: Any) -> NDArray[Any]:
        if self.kind in ("instance", "structured") and X is None:
            raise ValueError(f"kind={self.kind!r} requires the features: pass X=X.")
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        # Use a separate stream, or a splitter or classifier with the same seed could
        # select exactly the corrupted samples. RandomState's stream is frozen, so
        # a seed gives the same labels under every NumPy release.
        rng = np.random.RandomState([seed, 0, 0])
        selection_variates, variates = rng.random_sample((len(encoded_labels), 2)).T
        # Xia et al. sample each flip probability around the rate, independently of the features.
        # That is the same Bernoulli distribution, except that their truncation biases the mean.
        is_selected = (selection_variates < self.rate) & (encoded_labels != UNLABELED)
        if self.where is not None:
            is_selected &= _check_eligibility_mask(self.where(X), len(encoded_labels))
        indices = np.flatnonzero(is_selected)
        noisy_labels = encoded_labels.copy()
        noisy_labels[indices] = self._sample_labels(
            encoded_labels, indices, variates[indices], X, seed
        )
        return decode_labels(noisy_labels, self.classes_)

    def _sample_labels(
        self,
        encoded_labels: IntArray,
        indices: IntArray,
        variates: FloatArray,
        X: Any,
        seed: int,
    ) -> IntArray:
        n_classes = len(self.classes_)
        if self.kind == "symmetric":
            return noise_injection.sample_other_class(encoded_labels[indices], variates, n_classes)
        if self.kind == "asymmetric":
            return _encode_mapping(self.mapping, self.classes_)[encoded_labels[indices]]
        if self.kind == "matrix":
            matrix = _check_matrix(self.matrix, n_classes)
            return noise_injection.sample_from_matrix(encoded_labels[indices], variates, matrix)
        if self.kind == "structured":
            return noise_injection.sample_any_class(variates, n_classes)
        X = check_array(X, accept_sparse="csr", allow_nd=True, input_name="X")
        check_consistent_length(X, encoded_labels)
        return noise_injection.sample_from_features(
            encoded_labels[indices], variates, n_classes, X, indices, seed
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.one_d_labels = True
        return tags


def _encode_mapping(mapping: Any, classes: NDArray[Any]) -> IntArray:
    """Return the class index that asymmetric noise maps each class to."""
    target_classes = np.arange(len(classes))
    if mapping is None:
        return np.roll(target_classes, -1)
    if not isinstance(mapping, Mapping):
        raise ValueError(f"mapping must be a dict of labels; got {mapping!r}.")
    sources, targets = (
        find_class_indices("mapping", np.fromiter(labels, object), classes)
        for labels in (mapping.keys(), mapping.values())
    )
    target_classes[sources] = targets
    return target_classes


def _check_matrix(matrix: Any, n_classes: int) -> FloatArray:
    if np.shape(matrix) != (n_classes, n_classes):
        raise ValueError(
            f"kind='matrix' requires a matrix of shape ({n_classes}, {n_classes}), with "
            f"a row and a column for each class; got shape {np.shape(matrix)}."
        )
    matrix = np.asarray(matrix, dtype=np.float64)
    if (matrix < 0).any() or not np.allclose(matrix.sum(axis=1), 1):
        raise ValueError(
            "Each row of matrix must be probabilities that sum to 1; got the row sums "
            f"{matrix.sum(axis=1)} and the minimum {matrix.min()}."
        )
    return matrix


def _check_eligibility_mask(mask: ArrayLike, n_samples: int) -> NDArray[np.bool_]:
    mask = np.asarray(mask)
    if mask.dtype != bool or mask.shape != (n_samples,):
        raise ValueError(
            f"where(X) must return a boolean for each of the {n_samples} samples; got "
            f"{mask.dtype} of shape {mask.shape}."
        )
    return mask
