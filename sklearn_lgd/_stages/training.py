"""The inputs that all stages share, and how they train and predict with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._algorithms.abstention import decide_abstention
from .._algorithms.splitting import replace_held_out
from .._algorithms.top_k_logits import TopKLogits, gather_logits
from .._algorithms.training_data import TrainingData
from .._data.target_store import TargetStore
from .._skorch.runner import NetRunner, TrainedWeights
from .._training.abstaining_loss import AbstainingLoss
from .._training.objectives import Objective
from .._training.trainer import EvaluationResult, Evaluator, Progress
from .config import FitConfig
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


@dataclass(frozen=True, eq=False)
class FitContext:
    """What is constant during one fit."""

    net: NetRunner
    data: TrainingData
    split: Split
    config: FitConfig

    def create_objective(
        self,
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
        current, loss = self.net.current, None
        if self.config.abstention is not None:
            class_count = len(current.net_classes)
            loss = AbstainingLoss(abstention_alpha, class_count, current.probe.is_probability)
        return Objective(
            TargetStore(labels, current.target_spec, self.data.sample_weight),
            rng.spawn(1)[0],
            mixup_alpha=mixup_alpha,
            augmentation=self.config.augmentation,
            abstaining_loss=loss,
        )

    def train_net(
        self,
        name: str,
        objective: Objective,
        evaluator: Evaluator,
        sample_indices: np.ndarray,
        rng: np.random.Generator,
        **options: Any,
    ) -> TrainedWeights:
        """Call :meth:`NetRunner.train`. A sampler keeps its length, by repeating samples."""
        split, all_indices = self.split, self.data.sample_indices
        if self.net.has_sampler:
            excluded = np.setdiff1d(all_indices, sample_indices)
            sample_indices = replace_held_out(all_indices, excluded, rng)
        options.setdefault("averaging", self.config.averaging)
        validation_indices = split.reverse_indices
        if not len(validation_indices):
            validation_indices = split.leftover_indices[::_VALIDATION_STRIDE]
        return self.net.train(
            name,
            objective,
            evaluator,
            sample_indices=sample_indices,
            validation_indices=validation_indices,
            given_labels=split.labels,
            **options,
        )

    def predict_candidates(self, candidates: TopKLogits, sample_indices: np.ndarray) -> TopKLogits:
        """Return the current net's logits of the samples' candidate classes."""
        (logits,) = self.net.predict_in_batches(
            sample_indices, lambda z, indices: (gather_logits(z, candidates.classes[indices]),)
        )
        return TopKLogits(candidates.classes[sample_indices], logits)

    def predict_abstention(self, weights: TrainedWeights) -> np.ndarray:
        """Return whether the net with ``weights`` abstains on each sample."""
        if self.config.abstention is None:
            return np.zeros(len(self.data.trusted), dtype=bool)
        self.net.load_weights(weights)
        indices = self.data.sample_indices
        return self.net.predict_in_batches(indices, lambda z, _: (decide_abstention(z),))[0]
