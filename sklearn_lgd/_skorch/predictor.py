"""What the stages of a fit read from the current copy of the user's net."""

import numpy as np

from .callbacks import has_fixed_schedule
from .distributed import broadcast_object
from .inference import BatchReducer, predict_in_batches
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
