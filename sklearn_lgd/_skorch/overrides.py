"""Detect which parts of a net are user-defined."""

from skorch import NeuralNet

_LIBRARY_PACKAGES = ("skorch", "sklearn_lgd")


def overrides_method(net: NeuralNet, name: str) -> bool:
    """Return whether a class outside skorch and this package defines the net's method."""
    return any(
        name in vars(base) and base.__module__.partition(".")[0] not in _LIBRARY_PACKAGES
        for base in type(net).__mro__
    )


def get_criterion_class(net: NeuralNet) -> type:
    """Return the class of the net's criterion, which may be given as a class or an instance."""
    return net.criterion if isinstance(net.criterion, type) else type(net.criterion)


def has_default_loss(net: NeuralNet) -> bool:
    """Return whether no user-defined code can use the extra outputs of the module."""
    methods = ("get_loss", "train_step", "train_step_single")
    is_library_class = get_criterion_class(net).__module__.startswith(("torch.", "sklearn_lgd."))
    return is_library_class and not any(overrides_method(net, name) for name in methods)
