"""Build a net's own loaders with a few changed options."""

from typing import Any

from skorch import NeuralNet
from torch.utils.data import DataLoader

from .._data.feature_store import FeatureStore
from .overrides import overrides_method
from .patching import patch_attributes

#: The options that can drop, repeat or reorder samples, with the values that do not.
_SEQUENTIAL_OPTIONS = {"shuffle": False, "drop_last": False, "sampler": None, "batch_sampler": None}
#: Slicing gains nothing from workers, each of which would receive a copy of an in-memory X.
NO_WORKER_OPTIONS = {
    "num_workers": 0,
    "multiprocessing_context": None,
    "persistent_workers": False,
    "prefetch_factor": None,
    "timeout": 0,
}


def get_loader_name(training: bool) -> str:
    """Return the name of the net's parameter for the training or validation loader."""
    return "iterator_train" if training else "iterator_valid"


def is_default_loader(net: NeuralNet, training: bool) -> bool:
    """Return whether the loader is torch's own class, built by skorch's own method."""
    is_default_class = getattr(net, get_loader_name(training)) is DataLoader
    return is_default_class and not overrides_method(net, "get_iterator")


def can_slice_batches(net: NeuralNet, features: FeatureStore, training: bool) -> bool:
    """Return whether no user-defined code needs individual samples."""
    has_collate = getattr(net, f"{get_loader_name(training)}__collate_fn", None) is not None
    return not (features.is_lazy or has_collate) and is_default_loader(net, training)


def get_sequential_options(net: NeuralNet) -> dict[str, Any]:
    """Return the changes that make the validation loader yield each sample once, in order."""
    options = net.get_params_for("iterator_valid")
    return {name: value for name, value in _SEQUENTIAL_OPTIONS.items() if name in options}


def build_loader(net: NeuralNet, dataset: Any, training: bool, options: dict[str, Any]) -> Any:
    """Call the net's ``get_iterator``, with ``options`` in place of the net's."""
    prefix = get_loader_name(training)
    with patch_attributes(net, **{f"{prefix}__{name}": value for name, value in options.items()}):
        return type(net).get_iterator(net, dataset, training=training)
