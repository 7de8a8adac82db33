"""Access to the weights of a net's modules, and snapshots of those that training changes."""

from collections.abc import Iterable, Sequence

import torch
from torch import nn

#: Tensors by their index in :class:`ModuleWeights`.
type Snapshot = dict[int, torch.Tensor]


class ModuleWeights:
    """The parameters and persistent buffers of ``modules``, by index.

    ``tracked`` lists the buffers and the parameters that have been trainable. Frozen parameters
    are never copied.

    Weights are read and written in training mode only, because a module may change them when
    its mode changes: a low-rank adapter is merged into its frozen layer by ``eval()``.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self.modules = modules
        # Tensors are looked up by name at each use, since a module may replace them at any step.
        locations = [
            (layer, name)
            for module in modules
            if next(module.parameters(), None) is not None  # Not a criterion's class weights.
            for layer in module.modules()
            for name, _ in [
                *layer.named_parameters(recurse=False),
                *_get_persistent_buffers(layer),
            ]
        ]
        # A parameter that several layers share has one index. Shared buffers can be replaced
        # separately, so each keeps its own.
        self.locations = list({_identify_location(*entry): entry for entry in locations}.values())
        self.tracked: list[int] = []
        self._untracked = dict(enumerate(getattr(*location) for location in self.locations))

    def __getitem__(self, index: int) -> torch.Tensor:
        return getattr(*self.locations[index]).detach()

    def enter_training_mode(self) -> None:
        """Put the modules in the mode in which their weights are read and written."""
        for module in self.modules:
            if not module.training:
                module.train()

    def find_unfrozen(self) -> list[int]:
        """Return the indices of the untracked tensors that training can change."""
        return [
            index
            for index, tensor in self._untracked.items()
            if tensor.requires_grad or not isinstance(tensor, nn.Parameter)
        ]

    def track(self, indices: Iterable[int]) -> list[int]:
        """Add ``indices`` to ``tracked``, and return those that are new."""
        added = [index for index in indices if self._untracked.pop(index, None) is not None]
        self.tracked += added
        return added

    def save(self, snapshot: Snapshot, indices: Iterable[int]) -> None:
        """Copy tensors into ``snapshot``, in host memory, reusing its storage."""
        self.enter_training_mode()
        for index in indices:
            if index in snapshot and snapshot[index].shape == self[index].shape:
                snapshot[index].copy_(self[index])
            else:
                snapshot[index] = self[index].to("cpu", copy=True)

    @torch.no_grad()
    def load(self, snapshot: Snapshot) -> None:
        """Copy ``snapshot`` into the modules."""
        self.enter_training_mode()
        for index, tensor in snapshot.items():
            # A sparse tensor and its detached view do not share their number of entries.
            getattr(*self.locations[index]).copy_(tensor)


class FrozenValues:
    """The values from before unfreezing of the tensors that an earlier run's snapshot lacks.

    Together with them, that snapshot still restores the net of its run.
    """

    def __init__(self) -> None:
        self.values: Snapshot = {}
        self._snapshot_indices: list[set[int]] = []

    def add_snapshot(self, snapshot: Snapshot) -> None:
        """Register the snapshot of a finished run."""
        self._snapshot_indices.append(set(snapshot))

    def save(self, weights: ModuleWeights, indices: Iterable[int]) -> None:
        """Copy those of the tensors ``indices`` that a registered snapshot lacks."""
        lacking = [i for i in indices if any(i not in saved for saved in self._snapshot_indices)]
        weights.save(self.values, [index for index in lacking if index not in self.values])


def _identify_location(layer: nn.Module, name: str) -> object:
    tensor = getattr(layer, name)
    return id(tensor) if isinstance(tensor, nn.Parameter) else (id(layer), name)


def _get_persistent_buffers(layer: nn.Module) -> list[tuple[str, torch.Tensor]]:
    buffers = list(layer.named_buffers(recurse=False))
    persistent_names = layer.state_dict(keep_vars=True) if buffers else {}
    return [(name, buffer) for name, buffer in buffers if name in persistent_names]
