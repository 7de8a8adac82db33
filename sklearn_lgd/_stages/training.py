"""Set up a training run, as every stage does."""

from typing import Any

import numpy as np

from .._data.target_store import TargetStore
from .._skorch.runner import NetRunner, TrainedWeights
from .._training.abstaining_loss import AbstainingLoss
from .._training.objectives import Objective
from .._training.trainer import EvaluationResult, Evaluator, Progress
from .config import FitConfig, TrainingData
from .splitting import Split

#: Without reverse samples, a net with a train_split validates on every n-th sample.
_VALIDATION_STRIDE = 20


class LastEpochEvaluator:
    """Selects no evaluation, so that a run keeps its last weights."""

    def evaluate(self, progress: Progress) -> EvaluationResult:
        return EvaluationResult(is_best=False)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


def create_objective(
    net: NetRunner,
    data: TrainingData,
    config: FitConfig,
    labels: np.ndarray,
    rng: np.random.Generator,
    *,
    mixup_alpha: float = 0.0,
    abstention_alpha: float | None = None,
) -> Objective:
    """Return an objective with hard ``labels``; soft targets can be set on its ``targets``.

    The objective has its own generator, since a run that is restored from a checkpoint must
    leave ``rng`` in the same state as one that trains.
    """
    current, loss = net.current, None
    if config.abstention is not None:
        class_count = len(current.net_classes)
        loss = AbstainingLoss(abstention_alpha, class_count, current.probe.is_probability)
    return Objective(
        TargetStore(labels, current.target_spec, data.sample_weight),
        rng.spawn(1)[0],
        mixup_alpha=mixup_alpha,
        augmentation=config.augmentation,
        abstaining_loss=loss,
    )


def train_net(
    name: str,
    net: NetRunner,
    data: TrainingData,
    split: Split,
    objective: Objective,
    evaluator: Evaluator,
    **options: Any,
) -> TrainedWeights:
    """Call :meth:`NetRunner.train`, by default on the split's training samples."""
    has_reverse = len(split.reverse_indices) > 0
    defaults: dict[str, Any] = {
        "sample_indices": split.training_indices,
        "validation_indices": (
            split.reverse_indices if has_reverse else data.sample_indices[::_VALIDATION_STRIDE]
        ),
        "given_labels": data.given_labels,
    }
    return net.train(name, objective, evaluator, **defaults | options)
