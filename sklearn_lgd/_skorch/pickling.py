"""Make estimators that hold skorch nets picklable.

torch pickles tensors in a format that it rejects under ``weights_only=True``, with which skorch
reads them. A pickle that is being loaded is already trusted, so the option is disabled for that
call only, and still protects the net's ``load_params``.
"""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator
from skorch import NeuralNet
from torch import nn

from .callbacks import list_schedulers

type State = dict[str, Any]


def restore_net(net: NeuralNet, state: State, set_state: Callable[[State], None]) -> None:
    """Give an empty net its pickled state, through the ``__setstate__`` method ``set_state``."""
    load_kwargs = state["torch_load_kwargs"]
    set_state(state | {"torch_load_kwargs": (load_kwargs or {}) | {"weights_only": False}})
    vars(net)["torch_load_kwargs"] = load_kwargs


def make_portable(net: NeuralNet) -> None:
    """Make a pickle hold the net's weights once, where skorch can move them off a GPU."""
    instances = [n for n in ("module", "criterion") if isinstance(getattr(net, n), nn.Module)]
    net.cuda_dependent_attributes_ = net.cuda_dependent_attributes_ + instances
    for callback in list_schedulers(net):
        # It references the optimizer, and is rebuilt whenever training begins.
        callback.lr_scheduler_ = None


class NetHolder(BaseEstimator):
    """An estimator that pickles each net as its class and state, and restores it itself."""

    def __copy__(self) -> Self:
        # The default calls __getstate__, in which skorch pickles the modules.
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def __getstate__(self) -> State:
        state = dict(super().__getstate__())
        for name in [name for name, value in state.items() if isinstance(value, NeuralNet)]:
            net = state.pop(name)
            state.setdefault("_nets", {})[name] = type(net), net.__getstate__()
        return state

    def __setstate__(self, state: State) -> None:
        for name, (net_class, net_state) in state.pop("_nets", {}).items():
            net = state[name] = object.__new__(net_class)
            restore_net(net, net_state, net.__setstate__)
        super().__setstate__(state)
