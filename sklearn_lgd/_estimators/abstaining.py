"""A classifier that learns when to abstain."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._algorithms import abstention
from .._parameters import check_number
from .._stages.config import AbstentionConfig, FitConfig
from .base import BaseNetClassifier
from .error_rate import check_bound_parameters, find_error_rate_threshold


class AbstainingClassifier(BaseNetClassifier):
    """Train a skorch net that abstains where labels are unreliable.

    The net gets one more output, for abstention, and is trained with
    :class:`~sklearn_lgd.losses.AbstentionLoss`. :meth:`predict` returns a class for every
    sample, as scikit-learn expects; :meth:`abstains` marks the predictions to reject.
    Under the default ``beta`` and ``alpha``, the weights are selected and refined as in
    :class:`LGDClassifier`; :meth:`paper` builds the paper's method.

    Parameters
    ----------
    estimator : skorch classifier, default=None
        The net, which is cloned. ``None`` means :class:`MLPNet`. A module with k outputs
        gains one more; one with k + 1 is used as it is.
    warmup : int or "auto", default="auto"
        Epochs of plain cross-entropy before abstention starts. ``"auto"`` is none under
        ``alpha="auto"``, which needs none, and else a tenth of ``max_epochs``.
    alpha : float, "auto" or "ramp", default="auto"
        The penalty for abstaining. ``"auto"`` follows the mean loss, and
        ``"ramp"`` is the paper's schedule.
    abstention_rate : float, default=None
        If set, abstain on this fraction of new samples. A tenth of the training samples,
        4,000 at most, is then held out to set the threshold. Otherwise
        abstain where the extra output is the largest.
    beta : float, "auto" or None, default="auto"
        The fraction of labels that are shifted for selection, as in :class:`LGDClassifier`.
        ``None`` keeps the last epoch, as the paper does.
    calibrate : bool, default=True
        Whether :meth:`predict_proba` has a temperature that matches the estimated accuracy.
    missing_label : scalar, default=None
        A value of ``y`` that marks an unlabeled sample besides ``None`` and NaN, such as -1.
    augmentation : callable, default=None
        Maps a batch of inputs to a batch of inputs. It runs on the net's device, in training
        only; evaluation and label scores use the unaugmented samples.
    checkpoint_directory : str or path, default=None
        Where the fit saves its state after each epoch. A later fit with the same parameters, data
        and code resumes from it; any other fit warns and leaves it. A finished fit deletes it.
    random_state : int, RandomState instance or None, default=None
        An integer makes a CPU fit reproducible. The fit restores the global generators.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    estimator_ : skorch classifier
        The fitted net. Its last output is for abstaining.
    abstention_threshold_ : float or None
        The :meth:`abstention_score` above which it abstains, if a rate or an error bound is set.
    history_ : dict of ndarray
        The columns of :class:`LGDClassifier`, with ``alpha`` (NaN during the warm-up) and
        ``abstention_rate``.
    label_issue_indices_ : ndarray of shape (n_issues,)
        As in :class:`LGDClassifier`. A label that the net abstains on is no evidence of its
        sample's class, so most such samples are among them.
    label_quality_, suggested_labels_, given_labels_ : ndarray of shape (n_samples,)
        As in :class:`LGDClassifier`.
    noise_rate_, transition_matrix_, verified_indices_
        As in :class:`LGDClassifier`.
    best_epoch_, best_step_, termination_condition_, reverse_indices_, refined_
        As in :class:`LGDClassifier`.
    classes_, n_features_in_, feature_names_in_, input_names_
        As in :class:`LGDClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_lgd import AbstainingClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = AbstainingClassifier(abstention_rate=0.2, random_state=0)
    >>> labels, abstains = model.fit(X[:1200], y[:1200]).predict_or_abstain(X[1200:])
    >>> is_correct = labels == y[1200:]
    >>> bool(is_correct[~abstains].mean() > is_correct.mean())
    True
    """

    abstention_threshold_: float | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        warmup: int | str = "auto",
        alpha: float | str = "auto",
        abstention_rate: float | None = None,
        beta: float | str | None = "auto",
        calibrate: bool = True,
        missing_label: Any = None,
        augmentation: Callable[[Any], Any] | None = None,
        checkpoint_directory: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.warmup = warmup
        self.alpha = alpha
        self.abstention_rate = abstention_rate
        self.beta = beta
        self.calibrate = calibrate
        self.missing_label = missing_label
        self.augmentation = augmentation
        self.checkpoint_directory = checkpoint_directory
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def paper(cls, estimator: Any = None, **params: Any) -> Self:
        """Build the paper's method: a warm-up, a rising penalty, and the last epoch.

        Parameters
        ----------
        estimator : skorch classifier, default=None
            The net.
        **params : dict
            Other parameters, such as ``warmup``.

        Returns
        -------
        classifier : AbstainingClassifier
            An unfitted classifier.
        """
        method: dict[str, Any] = {"alpha": "ramp", "beta": None, "calibrate": False}
        return cls(estimator, **method | params)

    def predict_or_abstain(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the results of :meth:`predict` and :meth:`abstains`, from one pass.

        Parameters
        ----------
        X : same types as in :meth:`fit`
            The samples to classify.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The most probable class of each sample.
        abstains : ndarray of bool, shape (n_samples,)
            The samples whose prediction should be rejected.
        """

        def reduce_batch(logits: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, ...]:
            abstains = abstention.decide_abstention(logits, self.abstention_threshold_)
            return self._choose_classes(logits), abstains

        class_indices, abstains = self._predict(X, reduce_batch)
        return self.classes_[class_indices], abstains

    def abstains(self, X: Any) -> np.ndarray:
        """Return whether the classifier abstains on each sample.

        Parameters
        ----------
        X : same types as in :meth:`fit`
            The samples to classify.

        Returns
        -------
        abstains : ndarray of bool, shape (n_samples,)
            True where it abstains.
        """
        return self.predict_or_abstain(X)[1]

    def abstention_score(self, X: Any) -> np.ndarray:
        """Return one minus the largest class probability, with abstaining counted as a class.

        Parameters
        ----------
        X : same types as in :meth:`fit`
            The samples to rank.

        Returns
        -------
        score : ndarray of shape (n_samples,)
            From 0 to 1; review the highest first.
        """
        (scores,) = self._predict(X, lambda z, _: (abstention.compute_abstention_scores(z),))
        return scores

    def set_abstention_rate(self, rate: float, X: Any) -> Self:
        """Set the threshold to abstain on a fraction ``rate`` of samples like ``X``.

        Parameters
        ----------
        rate : float
            From 0 to 1.
        X : same types as in :meth:`fit`
            Unlabeled samples, preferably from the distribution in deployment.

        Returns
        -------
        self : object
            The classifier, with ``abstention_rate`` set.
        """
        check_number("rate", rate, 0, 1)
        self.abstention_threshold_ = abstention.find_rate_threshold(self.abstention_score(X), rate)
        self.abstention_rate = rate
        return self

    def set_max_error_rate(
        self, max_error_rate: float, X: Any, y: Any, *, confidence: float = 0.95
    ) -> Self:
        """Accept as many samples as a bound on their error rate allows, without training.

        This sets ``abstention_threshold_`` only. The bound holds for the current net, so a clone
        or a refit abstains by ``abstention_rate`` again, and needs another call.

        Parameters
        ----------
        max_error_rate : float
            The largest acceptable error rate among the accepted samples, between 0 and 1.
        X : same types as in :meth:`fit`
            Independent samples from the distribution of future inputs, not used in :meth:`fit`.
        y : array-like of shape (n_samples,)
            Their correct labels. A label outside ``classes_`` counts as an error.
        confidence : float, default=0.95
            The probability, over draws of ``X``, that the true error rate is within the bound.

        Returns
        -------
        self : object
            The classifier.

        Raises
        ------
        ValueError
            If no threshold satisfies the bound. The message gives the lowest error rate that these
            samples can certify, and its coverage. The threshold is not changed.
        """
        check_bound_parameters(max_error_rate, confidence)
        class_indices, scores = self._predict(
            X,
            lambda logits, _: (
                self._choose_classes(logits),
                abstention.compute_abstention_scores(logits),
            ),
        )
        self.abstention_threshold_ = find_error_rate_threshold(
            self.classes_, y, self.classes_[class_indices], scores, max_error_rate, confidence
        )
        return self

    def _create_config(self) -> FitConfig:
        check_number("warmup", self.warmup, 0, np.inf, integer=True, also=("auto",))
        check_number("alpha", self.alpha, 0, np.inf, closed="neither", also=("auto", "ramp"))
        check_number("abstention_rate", self.abstention_rate, 0, 1, also=(None,))
        check_number("beta", self.beta, 0, 0.5, closed="neither", also=("auto", None))
        return FitConfig(
            beta=self.beta,
            selection="guarded",
            averaging=self.beta is not None,
            patience=None if self.alpha == "ramp" else "auto",
            refine=self.beta is not None and self.alpha != "ramp",
            mixup="auto",
            calibrate=self.calibrate,
            augmentation=self.augmentation,
            abstention=AbstentionConfig(self.alpha, self.warmup, self.abstention_rate),
        )
