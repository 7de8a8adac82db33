"""Initialize a copy of the user's net for the training data."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet, NeuralNetBinaryClassifier
from skorch.callbacks import InputShapeSetter
from skorch.utils import to_device
from torch import nn

from .._classes import find_class_indices
from .._data.feature_store import FeatureStore
from .._data.target_store import TargetSpec
from .._training.weights import ModuleWeights, Snapshot
from .abstention_output import add_abstention_output, check_cross_entropy, convert_to_multiclass
from .callbacks import remove_early_stopping
from .cloning import copy_net
from .criteria import check_class_weights, check_ignore_index, replace_nll_loss
from .distributed import get_gradient_scaler
from .evaluation_loader import EvaluationLoader
from .inference import OutputSpec, create_feature_store, has_embeddings, list_modules
from .mlp import MLPNet
from .patching import patch_attributes
from .probing import ProbeResult, load_probe_inputs, probe_module

_FUSED_OPTIMIZERS = (torch.optim.Adam, torch.optim.AdamW)


class InitializedNet:
    """An initialized copy of ``estimator`` with its features, ready for one training run.

    ``net_classes`` are the labels that the module has outputs for: the net's ``classes`` if set,
    and otherwise ``classes``. ``subset`` limits the samples of ``data``. ``snapshot`` is loaded
    before the optimizer is built, which may copy the weights.
    """

    features: FeatureStore
    probe: ProbeResult

    def __init__(
        self,
        estimator: NeuralNet,
        data: Any,
        classes: np.ndarray,
        *,
        abstains: bool = False,
        subset: np.ndarray | None = None,
        snapshot: Snapshot,
    ) -> None:
        self.net = copy_net(estimator)
        self.classes = classes
        self.abstains = abstains
        if abstains:
            self.net = convert_to_multiclass(self.net)
            check_cross_entropy(self.net)
        net_classes = getattr(self.net, "classes", None)
        has_classes = net_classes is not None and len(net_classes) > 0
        self.net_classes = np.asarray(net_classes) if has_classes else classes
        class_columns = self.find_columns(classes, "y")
        self._initialize_net(estimator, data, subset, snapshot)
        remove_early_stopping(self.net)
        self.target_spec = self._create_target_spec(class_columns)
        self.output_spec = OutputSpec(
            class_columns.tolist() + ([self.probe.output_count - 1] if abstains else []),
            self.probe.is_probability,
            self.probe.batch_size,
            getattr(estimator, "threshold", None),
            self.features.keep_integers,
        )
        self.weights = ModuleWeights(list_modules(self.net))
        self.evaluation_loader = EvaluationLoader(self.net, self.features)

    def find_columns(self, labels: np.ndarray, name: str) -> np.ndarray:
        """Return the output column of each label; ``name`` is their source, for the error."""
        advice = "List all labels in the net's `classes`."
        return find_class_indices(name, labels, self.net_classes, advice)

    def _initialize_net(
        self, estimator: NeuralNet, data: Any, subset: np.ndarray | None, snapshot: Snapshot
    ) -> None:
        net = self.net
        build_module, compile_module = net.initialize_module, net.torch_compile
        build_optimizer = net.initialize_optimizer

        # The module needs its final shape before the optimizer, the compiler or a distributed
        # wrapper receives it.
        def initialize_module() -> None:
            self._set_input_size(data, subset)
            build_module()
            if estimator.warm_start and estimator.initialized_:
                _copy_weights(estimator, net)
            self._adapt_module(data, subset)
            if _supports_fused_optimizer(net):
                patches.enter_context(patch_attributes(net, optimizer__fused=True))

        # skorch does not recognize a compiled NLLLoss, and would skip its logarithm.
        def torch_compile(module: nn.Module, name: str) -> nn.Module:
            return module if name == "criterion" else compile_module(module, name)

        def initialize_optimizer() -> None:
            if snapshot:
                ModuleWeights(list_modules(net)).load(snapshot)
            build_optimizer()

        methods = {f.__name__: f for f in (initialize_module, torch_compile, initialize_optimizer)}
        with patch_attributes(net, **methods), ExitStack() as patches:
            net.initialize()

    def _set_input_size(self, data: Any, subset: np.ndarray | None) -> None:
        net = self.net
        if isinstance(net, MLPNet):
            features = FeatureStore(data, torch.float64, subset=subset)
            net.infer_module_sizes(features, len(self.net_classes) + self.abstains)
        for name, callback in net.callbacks_:
            if isinstance(callback, InputShapeSetter):
                parameter = f"{callback.module_name}__{callback.param_name}"
                setattr(net, parameter, callback.get_input_dim(data))
                net.callbacks_ = [entry for entry in net.callbacks_ if entry[0] != name]

    def _adapt_module(self, data: Any, subset: np.ndarray | None) -> None:
        net, class_count = self.net, len(self.net_classes)
        for module in list_modules(net):
            to_device(module, net.device)
        self.features, self.probe = _probe_input_types(net, data, subset)
        output_count = self.probe.output_count
        is_binary_logit = self.abstains and output_count == 1 and class_count == 2
        if output_count < class_count and not is_binary_logit:
            alternative = f", or use {NeuralNetBinaryClassifier.__name__}" * (class_count == 2)
            raise ValueError(
                f"The module has {output_count} outputs but there are {class_count} classes. "
                f"Give it one output per class{alternative}."
            )
        if self.abstains and output_count <= class_count:
            self.probe = add_abstention_output(net, self.features, self.probe, class_count)
        if not self.probe.is_probability:
            replace_nll_loss(net)

    def _create_target_spec(self, class_columns: np.ndarray) -> TargetSpec:
        dtype, class_count = self.features.dtype, len(self.net_classes)
        column_count = class_count if self.abstains else self.probe.output_count
        check_ignore_index(self.net, class_columns)
        if self.probe.has_single_score:
            # NumPy, which holds a dataset's labels, has no bfloat16.
            label_dtype = torch.float32 if dtype == torch.bfloat16 else dtype
        else:
            check_class_weights(self.net, class_count, column_count, dtype)
            label_dtype = torch.int64
        device = next(self.net.module_.parameters()).device
        return TargetSpec(class_columns, column_count, label_dtype, device)


def _probe_input_types(
    net: NeuralNet, data: Any, subset: np.ndarray | None
) -> tuple[FeatureStore, ProbeResult]:
    """Find whether the module takes integer features as integers or as floats.

    Integers are tried first for a module with embeddings, and for named inputs, such as
    sequence lengths.
    """
    inputs, _ = load_probe_inputs(net, create_feature_store(net, data, True, subset))
    prefers_integers = has_embeddings(net) or isinstance(inputs, Mapping | tuple | list)
    errors = []
    for keep_integers in (prefers_integers, not prefers_integers):
        features = create_feature_store(net, data, keep_integers, subset)
        try:
            return features, probe_module(net, features)
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def _copy_weights(source: NeuralNet, target: NeuralNet) -> None:
    """Load the weights of ``source``'s modules, matched by order: compiling renames them."""
    for name, module in vars(target).items():
        if name.endswith("_") and isinstance(module, nn.Module):
            source_module = getattr(source, name)
            module.train(source_module.training)
            values = source_module.state_dict().values()
            module.load_state_dict(dict(zip(module.state_dict(), values, strict=True)))


def _supports_fused_optimizer(net: NeuralNet) -> bool:
    """Return whether the fused kernel, which is several times faster, trains identically."""
    if get_gradient_scaler(net) is not None:
        return False  # The kernel skips an overflowed step itself, so schedulers would advance.
    is_configured = net.get_params_for("optimizer").keys() & {"fused", "foreach", "differentiable"}
    is_supported = all(
        p.is_floating_point() and p.is_contiguous() and p.device.type in ("cpu", "cuda")
        for module in list_modules(net)
        for p in module.parameters()
    )
    return net.optimizer in _FUSED_OPTIMIZERS and is_supported and not is_configured
