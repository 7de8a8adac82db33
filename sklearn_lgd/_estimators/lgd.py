"""Limited gradient descent: select the epoch by label shifting, then refine."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._parameters import check_number, check_option
from .._stages.config import FitConfig
from .base import BaseNetClassifier


class LGDClassifier(BaseNetClassifier):
    """Train a skorch net on partly incorrect labels, and report the label issues.

    The labels of a few samples are shifted to another class. These reverse samples show when the
    net starts to memorize, so the weights to keep are selected without a clean validation set. By
    default the net is then refined on corrected labels, which goes beyond the paper; :meth:`paper`
    builds the paper's Algorithm 1.

    Parameters
    ----------
    estimator : skorch classifier, default=None
        The net, which is cloned. ``None`` means :class:`MLPNet`.
    beta : float or "auto", default="auto"
        The fraction of samples whose label is shifted, above 0 and below 0.5. ``"auto"`` is a
        tenth, up to 500 samples.
    selection : {"guarded", "lor"}, default="guarded"
        The selection rule. ``"lor"`` is the paper's: it shifts a uniform sample to the next class
        and keeps the first peak of leftover over reverse accuracy. ``"guarded"`` shifts a
        stratified sample to random classes and scores the predictions of its given labels.
    averaging : bool, default=True
        Whether to evaluate and keep a moving average of the weights.
    patience : int, "auto" or None, default="auto"
        The epochs after the best one at which selection stops. ``"auto"`` is 50 to 100 steps,
        or a quarter of the best step if that is more; it also hands a learning-rate schedule
        to refinement after a quarter to a half of its epochs. ``None`` runs all of ``max_epochs``.
    refine : bool, default=True
        Whether to train again, on corrected labels, after selection.
    mixup : float or "auto", default="auto"
        ``"auto"`` uses mixup only in refinement, and only if the input is one tensor and the
        module has no embeddings. A number is mixup's alpha in all stages; 0 disables it.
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
        1 shows a progress bar. The net's own ``verbose`` still prints skorch's table.

    Attributes
    ----------
    estimator_ : skorch classifier
        The fitted net. It predicts indices into ``classes_``, or its own ``classes`` if set.
        :meth:`predict_proba` divides its logits by a calibrated temperature.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_features_in_ : int
        The length of the second axis of ``X``, if it was an array.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names of ``X``, if it had any.
    input_names_ : list of str
        The keys of ``X``, if it was a dict.
    best_epoch_ : int
        The epoch that selection chose, from 1.
    best_step_ : int
        The number of training steps at the evaluation that selection chose.
    termination_condition_ : {"patience", "max_epochs", "schedule", "callback", "interrupted"}
        Why selection ended, or that any stage was interrupted.
    refined_ : bool
        Whether ``estimator_`` and the label attributes come from refinement.
    history_ : dict of ndarray
        For each selection epoch: ``epoch``, ``leftover_acc``, ``reverse_acc``,
        ``original_acc``, ``lor`` and ``score``.
    reverse_indices_ : ndarray of shape (n_reverse,)
        The samples whose labels were shifted.
    verified_indices_ : ndarray of shape (n_verified,)
        The samples that have a verified label.
    given_labels_ : ndarray of shape (n_samples,)
        The labels that ``fit`` was given.
    label_quality_ : ndarray of shape (n_samples,)
        For each training sample, the probability that its given label is correct, or NaN if it has
        none.
    label_issue_indices_ : ndarray of shape (n_issues,)
        The samples that are worth a review, worst first. They include every unverified sample
        whose suggested label differs from its given label.
    suggested_labels_ : ndarray of shape (n_samples,)
        For each training sample, the most probable true label.
    noise_rate_ : float
        The estimated fraction of incorrect labels. It misses those that the features predict.
    transition_matrix_ : ndarray of shape (n_classes, n_classes)
        Entry ``[i, j]`` estimates the probability that true class i is labeled j. It is stored
        sparse, and built on each access.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_lgd import LGDClassifier, NoiseInjector
    >>> X, y = load_digits(return_X_y=True)
    >>> noisy = NoiseInjector(rate=0.3, random_state=0).fit_transform(y)
    >>> model = LGDClassifier(random_state=0).fit(X, noisy)
    >>> bool(model.score(X, y) > 0.9)
    True
    >>> round(model.noise_rate_, 1)
    0.3
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        beta: float | str = "auto",
        selection: str = "guarded",
        averaging: bool = True,
        patience: int | str | None = "auto",
        refine: bool = True,
        mixup: float | str = "auto",
        calibrate: bool = True,
        missing_label: Any = None,
        augmentation: Callable[[Any], Any] | None = None,
        checkpoint_directory: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.beta = beta
        self.selection = selection
        self.averaging = averaging
        self.patience = patience
        self.refine = refine
        self.mixup = mixup
        self.calibrate = calibrate
        self.missing_label = missing_label
        self.augmentation = augmentation
        self.checkpoint_directory = checkpoint_directory
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def paper(cls, estimator: Any = None, **params: Any) -> Self:
        """Build Algorithm 1 of the paper: the peak of LoR, and nothing more.

        Parameters
        ----------
        estimator : skorch classifier, default=None
            The net.
        **params : dict
            Other parameters, such as ``beta`` or ``mixup``.

        Returns
        -------
        classifier : LGDClassifier
            An unfitted classifier.
        """
        algorithm: dict[str, Any] = {
            "beta": 0.05,
            "selection": "lor",
            "averaging": False,
            "patience": None,
            "refine": False,
            "calibrate": False,
        }
        return cls(estimator, **algorithm | params)

    def _create_config(self) -> FitConfig:
        check_number("beta", self.beta, 0, 0.5, closed="neither", also=("auto",))
        check_option("selection", self.selection, ("guarded", "lor"))
        check_option("averaging", self.averaging, (True, False))
        check_number("patience", self.patience, 1, np.inf, integer=True, also=("auto", None))
        check_option("refine", self.refine, (True, False))
        check_number("mixup", self.mixup, 0, np.inf, also=("auto",))
        return FitConfig(
            beta=self.beta,
            selection=self.selection,
            averaging=self.averaging,
            patience=self.patience,
            refine=self.refine,
            mixup=self.mixup,
            calibrate=self.calibrate,
            augmentation=self.augmentation,
        )
