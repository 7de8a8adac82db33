"""The methods that abstain, and those that remove mislabeled samples."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from benchmarks.abstention.cases import RATES
from benchmarks.abstention.metrics import AbstentionResult
from benchmarks.common import methods
from benchmarks.common.methods import Method, Trial, fit_and_predict, fit_early_stopping
from benchmarks.common.results import FitResult, LabelIssues
from sklearn_lgd import AbstainingClassifier, CleanedClassifier, LGDClassifier
from sklearn_lgd.losses import GeneralizedCrossEntropy


class SelfPacedLoss(nn.CrossEntropyLoss):
    """MentorNet's fixed curriculum (Jiang et al., ICML 2018).

    After ``burn_in`` training steps, losses above a moving average of each batch's ``quantile``
    count as zero.
    """

    def __init__(self, quantile: float, burn_in: int):
        super().__init__(reduction="none")
        self.quantile, self.burn_in, self.n_steps, self.threshold = quantile, burn_in, 0, 0.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        losses = super().forward(input, target)
        if self.training:
            self.n_steps += 1
            batch_threshold = float(losses.detach().quantile(self.quantile))
            self.threshold += max(0.1, 1 / self.n_steps) * (batch_threshold - self.threshold)
            if self.n_steps > self.burn_in:
                losses = losses * (losses <= self.threshold)
        return losses.mean()


def fit_self_paced(trial: Trial) -> FitResult:
    """Train with ``SelfPacedLoss`` and early stopping, given the true noise rate."""
    data, net = trial.data, trial.build_early_stopping_net()
    rate = float(data.is_mislabeled.mean())
    n_steps = math.ceil(0.1 * net.max_epochs * len(data.y) / net.batch_size)
    net.set_params(
        criterion=SelfPacedLoss, criterion__quantile=1 - rate, criterion__burn_in=n_steps
    )
    result = fit_and_predict(net, data)
    quality = net.predict_proba(data.X)[np.arange(len(data.y)), data.y]
    return replace(result, issues=LabelIssues(quality < np.quantile(quality, rate), quality, rate))


def fit_abstaining(build_model: Any, trial: Trial, **params: Any) -> AbstentionResult:
    model = build_model(trial.build_net(), random_state=trial.seed, **params)
    return AbstentionResult(
        **vars(fit_and_predict(model, trial.data)),
        abstention_score=model.abstention_score(trial.data.X_test),
        abstained=model.abstains(trial.data.X_test),
    )


def fit_cleaned(build_detector: Any, trial: Trial) -> FitResult:
    """Drop the detector's label issues, and train with early stopping on the other samples."""
    detector = build_detector(trial.build_net(), random_state=trial.seed)
    model = CleanedClassifier(trial.build_early_stopping_net(), detector)
    result = fit_and_predict(model, trial.data)
    issues = LabelIssues(~model.kept_, model.detector_.label_quality_, 1 - model.kept_.mean())
    return replace(result, issues=issues)


DETECTORS = {
    "paper": AbstainingClassifier.paper,
    "abstaining": AbstainingClassifier,
    "lgd": LGDClassifier,
}
METHODS = {
    "softmax": Method("Softmax threshold", "baseline", fit_early_stopping),
    "lq": Method("Lq", "baseline", partial(fit_early_stopping, criterion=GeneralizedCrossEntropy)),
    "self-paced": Method("Self-paced", "baseline", fit_self_paced),
    **{name: methods.METHODS[name] for name in ("cleanlab", "correct-samples")},
    "paper": Method("paper()", "ours", partial(fit_abstaining, AbstainingClassifier.paper)),
    "default": Method("Default", "ours", partial(fit_abstaining, AbstainingClassifier)),
    **{
        f"cleaned-{name}": Method(f"Cleaned, {name}", "ours", partial(fit_cleaned, build_detector))
        for name, build_detector in DETECTORS.items()
    },
    **{
        name: Method(name, "ours", partial(fit_abstaining, AbstainingClassifier, abstention_rate=x))
        for name, x in RATES.items()
    },
}
