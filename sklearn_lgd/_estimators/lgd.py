"""Limited gradient descent: select the epoch by label shifting, then refine."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks

from .._parameters import check_number, check_option
from .._stages.config import FitConfig
from .._stages.posterior import estimate_label_posterior
from .._stages.refinement import run_refinement
from .._stages.selection import run_selection
from .._stages.splitting import sample_reverse_indices
from .._stages.verification import run_verification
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
        The fraction of samples whose label is shifted, above 0 and below 0.5. ``"auto"`` aims for
        200 samples, with a fraction from 0.05 to 0.1.
    selection : {"guarded", "lor"}, default="guarded"
        The selection rule. ``"lor"`` is the paper's: it shifts a uniform sample to the next class
        and keeps the first peak of leftover over reverse accuracy. ``"guarded"`` shifts a
        stratified sample to random classes and maximizes the likelihood of its given labels.
    averaging : bool, default=True
        Whether to evaluate and keep a moving average of the weights.
    patience : int, "auto" or None, default="auto"
        The epochs after the best one at which selection stops. ``"auto"`` is the largest of 3
        epochs, a third of the best epoch, and 100 steps. ``None`` runs all of ``max_epochs``.
    refine : bool, default=True
        Whether to train again, on corrected labels, after selection.
    mixup : float or "auto", default="auto"
        ``"auto"`` uses mixup only in refinement, and only if the input is one tensor and the
        module has no embeddings. A number is mixup's alpha in all stages; 0 disables it.
    augmentation : callable, default=None
        Maps a batch of inputs to a batch of inputs. It runs on the net's device, in training
        only; evaluation and label scores use the unaugmented samples.
    checkpoint_directory : str or path, default=None
        Where the fit saves its state after each epoch. A later fit with the same parameters and
        data resumes from it, and any other fit ignores it. A finished fit deletes its files.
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
    termination_condition_ : {"patience", "max_epochs", "interrupted"}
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
        For each training sample, the probability that its given label is correct.
    label_issue_indices_ : ndarray of shape (n_issues,)
        The samples whose most probable class is not their given label, worst first.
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
        }
        return cls(estimator, **algorithm | params)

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
    ) -> Self:
        """Train a copy of the net on labels that may be incorrect.

        Parameters
        ----------
        X : array-like, frame, sparse matrix, tensor, dict of those, or torch Dataset
            The features, with samples along the first axis.
        y : array-like of shape (n_samples,)
            Labels of any type. With a Dataset, ``None`` reads them from it.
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
            Weights of the samples in the gradient and in the estimates. A sample of weight 0
            does not affect the fit, but its label is still scored.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        with self._start_fit(
            X,
            y,
            trusted=trusted,
            verified_labels=verified_labels,
            groups=groups,
            sample_weight=sample_weight,
        ) as state:
            net, data, config, spawn_rng = state.net, state.data, state.config, state.spawn_rng
            # Algorithm 1: shift the labels of a few samples, then keep the best evaluation.
            split = sample_reverse_indices(net, data, config, spawn_rng())
            state.selection = run_selection(net, data, split, config, spawn_rng())
            # Beyond the paper: estimate the true labels, and train on them.
            state.posterior = estimate_label_posterior(
                net, state.selection, data, split, config, spawn_rng()
            )
            if config.refine:
                state.refinement = run_refinement(
                    net, state.selection, state.posterior, data, split, config, spawn_rng()
                )
            if data.is_verified.any():
                state.verification = run_verification(
                    net, state.selection, state.get_result(), data, split, config, spawn_rng()
                )
        return self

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
            augmentation=self.augmentation,
            constants=self._constants,
        )
