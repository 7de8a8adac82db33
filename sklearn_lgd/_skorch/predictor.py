"""What the stages of a fit read from the current copy of the user's net."""

import math

import numpy as np
import torch

from .callbacks import has_fixed_schedule
from .distributed import broadcast_object
from .inference import BatchReducer, evaluation_mode, predict_in_batches
from .initialization import InitializedNet


class NetPredictor:
    """Describes the net ``current``, and predicts its training samples."""

    current: InitializedNet

    @property
    def supports_mixup(self) -> bool:
        """Whether an interpolation of two samples is a valid input."""
        return self.current.probe.takes_tensor and not self.current.features.keep_integers

    @property
    def has_schedule(self) -> bool:
        """Whether the learning rate follows a schedule over all of ``max_epochs``."""
        return has_fixed_schedule(self.current.net)

    @property
    def has_sampler(self) -> bool:
        """Whether the net has a sampler instance, which assumes a fixed number of samples."""
        options = self.current.net.get_params_for("iterator_train")
        return any(options.get(name) is not None for name in ("sampler", "batch_sampler"))

    def predict_in_batches(
        self, sample_indices: np.ndarray, reduce_batch: BatchReducer
    ) -> list[np.ndarray]:
        """Reduce the current net's logits for the sorted training ``sample_indices``."""
        current = self.current
        arguments = (current.output_spec, current.evaluation_loader, sample_indices, reduce_batch)
        return self.broadcast_value(predict_in_batches(current.net, *arguments))

    def broadcast_value[T](self, value: T) -> T:
        """Return the ``value`` of rank 0, so that all ranks of a distributed fit agree."""
        return broadcast_object(self.current.net, value)

    def predict_mixtures(
        self, sample_indices: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return the logits of samples, of a random partner of each, and of their midpoints."""
        current, batches = self.current, []
        batch_count = math.ceil(len(sample_indices) / current.output_spec.batch_size)
        with evaluation_mode(current.net):
            for indices in np.array_split(sample_indices, batch_count):
                loader = current.evaluation_loader.iterate_batches(np.sort(indices), len(indices))
                inputs = torch.cat([inputs for inputs, _ in loader])
                partners = rng.permutation(len(indices))
                mixed_inputs = (inputs + inputs[torch.from_numpy(partners)]) / 2
                logits, mixed_logits = (
                    current.output_spec.compute_logits(current.net, X).cpu().numpy()
                    for X in (inputs, mixed_inputs)
                )
                batches.append((logits, logits[partners], mixed_logits))
        arrays = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
        return self.broadcast_value(arrays)
