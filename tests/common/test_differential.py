"""A net that plain skorch trains is trained too, or rejected before training with a remedy.

Each case combines one option of every component. Options are dealt from seeded permutations,
so each occurs in several cases.
"""

import numpy as np
import pytest
import torch
from skorch import NeuralNetClassifier, callbacks
from skorch.dataset import Dataset, ValidSplit
from skorch.helper import SliceDict, predefined_split
from torch import nn
from torch.nn import functional as F
from torch.utils.data import RandomSampler, TensorDataset, WeightedRandomSampler, default_collate

from sklearn_lgd import AbstainingClassifier
from sklearn_lgd.losses import GeneralizedCrossEntropy
from tests.common.assertions import assert_noise_corrected
from tests.common.data import LazyDataset, X, y, y_true
from tests.common.nets import Dense, EventCallback, make_net, softmax
from tests.common.test_loaders import BalancedLoader, LoaderWrapper, ManualLoader, build_loader

CASE_COUNT = 27
MAX_EPOCHS = 4


class FocalLoss(nn.Module):
    def forward(self, logits, target):
        losses = F.cross_entropy(logits, target, reduction="none")
        return ((1 - torch.exp(-losses)) ** 2 * losses).mean()


class WeightDecayNet(NeuralNetClassifier):
    def get_loss(self, y_pred, y_true, X=None, training=False):
        penalty = self.module_.body.weight.square().sum()
        return super().get_loss(y_pred, y_true, X=X, training=training) + 1e-4 * penalty


class ManualStepNet(NeuralNetClassifier):
    def train_step_single(self, batch, **fit_params):
        features, labels = batch
        self.module_.train()
        y_pred = self.infer(features)
        loss = self.get_loss(y_pred, labels.long(), X=features, training=True)
        loss.backward()
        return {"loss": loss, "y_pred": y_pred}


class CountingNet(NeuralNetClassifier):
    def fit(self, X, y=None, **fit_params):
        self.sample_count_ = len(y)
        return super().fit(X, y, **fit_params)


class IteratorOverridingNet(NeuralNetClassifier):
    def get_iterator(self, dataset, training=False):
        if training:
            return super().get_iterator(dataset, training)
        return LoaderWrapper(dataset, batch_size=50)


class ScaledInferenceNet(NeuralNetClassifier):
    def infer(self, x, **fit_params):
        x = {name: 0.8 * entry for name, entry in x.items()} if isinstance(x, dict) else 0.8 * x
        return super().infer(x, **fit_params)


def collate_reversed(samples):
    return default_collate(samples[::-1])


def make_scheduler(policy, **params):
    return {"callbacks": [callbacks.LRScheduler(policy, **params)]}


COMPONENTS = {
    "input": {
        "array": {"X": X},
        "tensor": {"X": torch.tensor(X)},
        "dict": {"X": {"X": X}},
        "slice_dict": {"X": SliceDict(X=X)},
        "tensor_dataset": {"X": TensorDataset(torch.tensor(X), torch.tensor(y))},
        "skorch_dataset": {"X": Dataset(X, y)},
        "lazy_dataset": {"X": LazyDataset()},
    },
    "loader": {
        "default": {},
        "shuffled": {"iterator_train__shuffle": True, "iterator_train__drop_last": True},
        "subclass": {"iterator_train": BalancedLoader},
        "factory": {"iterator_train": build_loader, "iterator_valid": build_loader},
        "wrapper": {"iterator_train": LoaderWrapper, "iterator_valid": LoaderWrapper},
        "manual": {"iterator_train": ManualLoader},
        "collate": {"iterator_train__collate_fn": collate_reversed},
        "random_sampler": {"iterator_train__sampler": RandomSampler(range(96))},
        "weighted_sampler": {"iterator_train__sampler": WeightedRandomSampler(np.ones(96), 120)},
    },
    "override": {
        net_class.__name__: {"net_class": net_class}
        for net_class in [
            NeuralNetClassifier,
            WeightDecayNet,
            ManualStepNet,
            CountingNet,
            IteratorOverridingNet,
            ScaledInferenceNet,
        ]
    },
    "callback": {
        "none": {},
        "clipping": {"callbacks": [callbacks.GradientNormClipping(1.0)]},
        "freezer": {"callbacks": [callbacks.Freezer("body.bias")]},
        "log_loss": {"callbacks": [callbacks.EpochScoring("neg_log_loss", on_train=True)]},
        "f1": {"callbacks": [callbacks.EpochScoring("f1_macro", on_train=True)]},
        "batch_scoring": {"callbacks": [callbacks.BatchScoring("accuracy", on_train=True)]},
        "early_stopping": {"callbacks": [callbacks.EarlyStopping("train_loss")]},
    },
    "scheduler": {
        "none": {},
        "step": make_scheduler("StepLR", step_size=2, gamma=0.5),
        "cosine": make_scheduler("CosineAnnealingLR", T_max=MAX_EPOCHS),
        "plateau": make_scheduler("ReduceLROnPlateau", monitor="train_loss"),
        "one_cycle": make_scheduler(
            torch.optim.lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=32, step_every="batch"
        ),
    },
    "criterion": {
        "cross_entropy": {},
        "nll": {"criterion": nn.NLLLoss, "module__output_transform": softmax},
        "weighted": {"criterion__weight": torch.tensor([1.0, 1.2, 0.8])},
        "smoothed": {"criterion__label_smoothing": 0.1},
        "instance": {"criterion": nn.CrossEntropyLoss()},
        "focal": {"criterion": FocalLoss, "predict_nonlinearity": softmax},
        "generalized": {"criterion": GeneralizedCrossEntropy},
    },
    "split": {
        "none": {},
        "stratified": {"train_split": ValidSplit(5, stratified=True)},
        "predefined": {"train_split": predefined_split(Dataset(X[:30], y_true[:30]))},
    },
    "layer": {
        "none": {},
        "batch_norm": {"module__hidden_layer": nn.BatchNorm1d},
        "dropout": {"module__hidden_layer": lambda _: nn.Dropout(0.1)},
    },
}


def sample_cases():
    rng = np.random.default_rng(0)
    columns = [
        rng.permutation(np.resize(list(options), CASE_COUNT)).tolist()
        for options in COMPONENTS.values()
    ]
    return [dict(zip(COMPONENTS, names, strict=True)) for names in zip(*columns, strict=True)]


def merge_options(case):
    """Return X and the net's parameters."""
    params = {"max_epochs": MAX_EPOCHS, "module": Dense, "callbacks": []}
    for component, name in case.items():
        option = COMPONENTS[component][name]
        params |= option | {"callbacks": params["callbacks"] + option.get("callbacks", [])}
    if case["split"] == "predefined" and "dict" in case["input"]:
        params["train_split"] = predefined_split(Dataset({"X": X[:30]}, y_true[:30]))
    return params.pop("X"), params


def list_remedies(case, classifier_class):
    """List (part of the error message, component, option that follows its advice), in order."""
    remedies = []
    if classifier_class is AbstainingClassifier and case["criterion"] in ("focal", "generalized"):
        remedies.append(("Use CrossEntropyLoss", "criterion", "cross_entropy"))
    if case["loader"] == "weighted_sampler":
        remedies.append(("DataLoader subclass", "loader", "subclass"))
    return remedies


@pytest.mark.filterwarnings("ignore:The net's EarlyStopping", "ignore:The given NumPy array")
@pytest.mark.parametrize("case", sample_cases(), ids=lambda case: "-".join(case.values()))
def test_net_that_skorch_trains_is_trained_or_rejected(make_classifier, classifier_class, case):
    features, params = merge_options(case)
    torch.manual_seed(0)
    plain_net = make_net(**params).fit(features, y)
    assert plain_net.score(features, y_true) > 0.85

    for message, component, option in list_remedies(case, classifier_class):
        _, params = merge_options(case)
        params["callbacks"].append(EventCallback("batch_end", lambda *_, **__: pytest.fail()))
        with pytest.raises(ValueError, match=message):
            make_classifier(make_net(**params)).fit(features, y)
        case = case | {component: option}
    model = make_classifier(make_net(**merge_options(case)[1])).fit(features, y)
    assert_noise_corrected(model, features)
