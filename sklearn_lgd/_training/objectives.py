"""What a training run optimizes: its targets, batch transforms and loss, composed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from .._data.batch import Batch
from .._data.devices import move_to_device
from .._data.target_store import TargetStore
from .._data.transforms import apply_augmentation, apply_mixup
from .abstaining_loss import AbstainingLoss
from .soft_target_loss import LossFunction, SoftTargetLoss

#: Maps a batch and its detached class scores to the batch with other targets or sample weights.
type BatchRule = Callable[[Batch, torch.Tensor], Batch]


class Objective:
    """Prepares each batch, and computes the loss of the current one.

    ``abstaining_loss`` replaces the net's criterion if it is set. An evaluator may change
    ``mixup_alpha``, ``abstaining_loss.alpha`` and the soft targets during the run.
    ``batch_rule`` runs once in each step, between the module and the criterion.
    """

    def __init__(
        self,
        targets: TargetStore,
        rng: np.random.Generator,
        *,
        mixup_alpha: float = 0.0,
        augmentation: Callable[[Any], Any] | None = None,
        abstaining_loss: AbstainingLoss | None = None,
        batch_rule: BatchRule | None = None,
    ) -> None:
        self.targets = targets
        self.mixup_alpha = mixup_alpha
        self.augmentation = augmentation
        self.abstaining_loss = abstaining_loss
        self.batch_rule = batch_rule
        self.device = targets.spec.device
        #: The batch of the step in progress; ``None`` between steps and during validation.
        self.batch: Batch | None = None
        self._rng = rng
        self._soft_target_loss = SoftTargetLoss(rng)
        self._is_settled = False

    @property
    def needs_scores(self) -> bool:
        """Whether :meth:`settle_batch` must receive the module's output in each step."""
        return self.batch_rule is not None or self.targets.sample_weight is not None

    def begin_epoch(self) -> None:
        """Resample the hard labels, before the loader reads them."""
        self.targets.resample_labels(self._rng)

    def prepare_batch(
        self, inputs: Any, labels: Any, indices: np.ndarray | None, uint8_keys: Sequence[Any]
    ) -> Batch:
        """Move a loader's batch to the device, augment it, add its targets and apply mixup."""
        inputs = move_to_device(inputs, self.device)
        if self.augmentation is not None:
            inputs = apply_augmentation(inputs, self.augmentation, uint8_keys)
        can_mix = self.mixup_alpha > 0 and isinstance(inputs, torch.Tensor)
        batch = self.targets.get_batch(inputs, labels, indices, needs_targets=can_mix)
        if can_mix and batch.targets is not None:
            return apply_mixup(batch, self.mixup_alpha, self._rng)
        return batch

    def begin_step(self, batch: Batch | None) -> None:
        """Make ``batch`` the current one."""
        self.batch, self._is_settled = batch, False

    def settle_batch(self, scores: torch.Tensor) -> None:
        """Apply ``batch_rule``, and scale the gradient of each sample's scores by its weight.

        That weights any loss of ``scores``, even one that bypasses the criterion. The rule sees
        only a step's first forward pass, so that a line search evaluates one function.
        """
        batch = self.batch
        if batch is None or not scores.requires_grad or scores.shape[:1] != (len(batch.labels),):
            return
        if self.batch_rule is not None and not self._is_settled:
            batch = self.batch = self.batch_rule(batch, scores.detach())
        self._is_settled = True
        if batch.sample_weight is not None:
            factors = batch.sample_weight.reshape(-1, *[1] * (scores.ndim - 1))
            scores.register_hook(lambda gradient: gradient * factors.to(gradient.dtype))

    def compute_loss(
        self, criterion: nn.Module, forward: LossFunction, /, *args: Any, **kwargs: Any
    ) -> torch.Tensor:
        """Replace ``forward``, the criterion's original method, in training and validation."""
        if self.abstaining_loss is not None:
            forward = partial(self.abstaining_loss.compute_loss, criterion)
        batch = self.batch
        if batch is None or (batch.targets is None and batch.sample_weight is None):
            return forward(*args, **kwargs)
        return self._soft_target_loss.compute_loss(batch, criterion, forward, args, kwargs)

    def check_first_step(self) -> None:
        """Raise if the net's overrides prevented this objective from taking effect."""
        if self.abstaining_loss is not None and not self.abstaining_loss.was_called:
            raise ValueError(
                "The net's get_loss or train_step does not call criterion_, so the abstention "
                "loss is not applied. Call super().get_loss, or use LGDClassifier."
            )
        if self.targets.sample_weight is not None and not self._is_settled:
            raise ValueError(
                "sample_weight requires the net's train_step to pass each complete batch to "
                "module_. To accumulate gradients, use several batches instead of splitting one."
            )

    def state_dict(self) -> dict[str, Any]:
        """Return the state that changes during training."""
        return {
            "targets": self.targets.state_dict(),
            "mixup_alpha": self.mixup_alpha,
            "rng": self._rng.bit_generator.state,
            "abstaining_loss": self.abstaining_loss and self.abstaining_loss.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of :meth:`state_dict`."""
        self.targets.load_state_dict(state["targets"])
        self.mixup_alpha = state["mixup_alpha"]
        self._rng.bit_generator.state = state["rng"]
        if self.abstaining_loss is not None:
            self.abstaining_loss.load_state_dict(state["abstaining_loss"])
