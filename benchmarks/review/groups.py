"""Find labels that are wrong by group, where a group is several perturbations of one sample."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import GroupKFold, cross_val_predict
lazy from cleanlab.filter import find_label_issues

from benchmarks.common.cases import Case
from benchmarks.common.dataset import Mask, NoisyDataset
from benchmarks.common.loaders import load_digits, load_fashion
from benchmarks.common.methods import Trial, get_label_issues
from benchmarks.common.noise import inject_noise
from benchmarks.common.runner import Job
from benchmarks.common.store import Record, Role
from sklearn_lgd import LGDClassifier

GROUP_SIZE = 5
#: In standard deviations of a feature, which is too large for duplicate detection.
PERTURBATION_SCALE = 0.3


def inject_group_noise(data: NoisyDataset, seed: int) -> NoisyDataset:
    """Mislabel 20% of the samples, and replace each with consecutive perturbed copies."""
    indices = np.arange(len(data.y)).repeat(GROUP_SIZE)
    data = inject_noise("symmetric", 0.2, data, seed).select_train(indices)
    perturbations = np.random.default_rng([seed, 6]).normal(0, PERTURBATION_SCALE, data.X.shape)
    return replace(data, X=data.X + perturbations.astype(np.float32))


def get_groups(data: NoisyDataset) -> np.ndarray:
    return np.arange(len(data.y)) // GROUP_SIZE


def find_cleanlab_issues(trial: Trial) -> Mask:
    data, net = trial.data, trial.build_early_stopping_net()
    probabilities = cross_val_predict(
        net, data.X, data.y, groups=get_groups(data), cv=GroupKFold(), method="predict_proba"
    )
    return np.asarray(find_label_issues(data.y, probabilities, n_jobs=1))


def find_lgd_issues(trial: Trial, *, use_groups: bool) -> Mask:
    model = LGDClassifier(trial.build_net(), random_state=trial.seed)
    model.fit(trial.data.X, trial.data.y, groups=get_groups(trial.data) if use_groups else None)
    return get_label_issues(model).is_issue


CASES = {
    "digits-groups": Case("injected", partial(load_digits, 400), inject_group_noise),
    "fashion-groups": Case("injected", partial(load_fashion, 600), inject_group_noise),
}
METHODS: dict[str, Callable[[Trial], Mask]] = {
    "cleanlab": find_cleanlab_issues,
    "no-groups": partial(find_lgd_issues, use_groups=False),
    "groups": partial(find_lgd_issues, use_groups=True),
}


def generate_jobs(case: str, trial: Trial) -> Iterator[Job]:
    def compute_record(method: str) -> Record:
        precision, recall, f1, _ = precision_recall_fscore_support(
            trial.data.is_mislabeled, METHODS[method](trial), average="binary", zero_division=0
        )
        return {"precision": round(precision, 5), "recall": round(recall, 5), "f1": round(f1, 5)}

    for method in METHODS:
        key = {"case": case, "method": method, "variant": "groups", "seed": trial.seed}
        role: Role = "baseline" if method == "cleanlab" else "ours"
        yield Job(key, partial(compute_record, method), role, trial.checksums)
