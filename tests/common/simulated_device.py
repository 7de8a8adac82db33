"""A second torch device that computes on the CPU, but enforces an accelerator's placement rules.

Mixing devices raises, and so does converting one of its tensors to NumPy. `transfers` counts the
operators that would synchronize a GPU. Importing this changes torch for the whole process, so only
``simulated_device_checks`` does.
"""

from collections import Counter
from contextlib import nullcontext

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("simulated")
vars(torch.simulated).update(
    get_rng_state=lambda device=None: torch.get_rng_state(),
    set_rng_state=lambda state, device=None: None,
    manual_seed=lambda seed: None,
    device=lambda index: nullcontext(),
    get_amp_supported_dtype=lambda: [torch.bfloat16],
)
DEVICE, aten, transfers = torch.device("simulated", 0), torch.ops.aten, Counter()
COPIES = {aten.copy_.default, aten._to_copy.default}
ACCEPTS_HOST_INDEX = {
    aten.index.Tensor,
    aten.index_put_.default,
    aten._index_put_impl_.default,
    aten.index_put.default,
}
SYNCHRONIZES = {aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        layout = host.shape, host.stride(), host.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device=DEVICE)
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"simulated({self.host!r})"

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(
                "Cannot convert a tensor on the simulated device to NumPy; call cpu() first."
            )
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()

    def __reduce_ex__(self, protocol):
        host = self.host.clone()
        mark_storage(host.untyped_storage())
        return load_tensor, (host, self.requires_grad, getattr(self, "_is_param", False))

    def __deepcopy__(self, memo):
        return restore_tensor(
            DeviceTensor(self.host.clone()), self.requires_grad, getattr(self, "_is_param", False)
        )

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return dispatch(operator, *args, **kwargs or {})


def mark_storage(storage):
    """The device has no storages, so a saved host storage stands for one."""
    storage.is_on_device = True
    return storage


def load_tensor(host, *options):
    """Return a host tensor if ``map_location`` has replaced the device."""
    is_on_device = hasattr(host.untyped_storage(), "is_on_device")
    return restore_tensor(DeviceTensor(host.clone()) if is_on_device else host, *options)


def restore_tensor(tensor, requires_grad, is_parameter):
    return (
        torch.nn.Parameter(tensor, requires_grad)
        if is_parameter
        else tensor.requires_grad_(requires_grad)
    )


def dispatch(operator, *args, **kwargs):
    """Check the placement of the arguments, and run `operator` on their host copies."""
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    has_host_tensor = any(
        not isinstance(tensor, DeviceTensor) and tensor.ndim for tensor in tensors
    )
    is_first_on_device = bool(args) and isinstance(args[0], DeviceTensor)
    if (
        has_host_tensor
        and operator not in COPIES
        and not (operator in ACCEPTS_HOST_INDEX and is_first_on_device)
    ):
        raise RuntimeError(f"Expected all tensors to be on the same device in {operator}.")
    is_to_host = kwargs.get("device") is not None and torch.device(kwargs["device"]).type == "cpu"
    if operator in SYNCHRONIZES or (
        operator in COPIES and (is_to_host or (len(args) > 1 and not is_first_on_device))
    ):
        transfers[str(operator)] += 1
    originals = {id(getattr(tensor, "host", tensor)): tensor for tensor in tensors}
    args, kwargs = tree_map(
        lambda leaf: leaf.host if isinstance(leaf, DeviceTensor) else leaf, (args, kwargs)
    )
    result = operator(
        *args, **kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {})
    )

    def wrap(leaf):
        if id(leaf) in originals:
            return originals[id(leaf)]
        return DeviceTensor(leaf) if isinstance(leaf, torch.Tensor) else leaf

    return result if is_to_host else tree_map(wrap, result)


class HostGenerator(torch.Generator):
    """Random operators run on the host, so every device gets a host generator."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)


torch.Generator = HostGenerator
torch.serialization.register_package(
    0,
    lambda storage: str(DEVICE) if hasattr(storage, "is_on_device") else None,
    lambda storage, device: mark_storage(storage) if DEVICE.type in device else None,
)
fallbacks, operators = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
fallbacks.fallback(dispatch, "PrivateUse1")
for factory in (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
):
    operators.impl(
        factory,
        lambda *args, factory=factory, **kwargs: dispatch(factory, *args, **kwargs),
        "PrivateUse1",
    )
operators.impl(
    "_copy_from",
    lambda source, target, non_blocking=False: dispatch(aten.copy_.default, target, source),
    "PrivateUse1",
)
