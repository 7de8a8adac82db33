"""Two data sets under four conditions, named as in ``fashion-marked``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import cases
from benchmarks.common.dataset import Mask, NoisyDataset
from benchmarks.common.features import standardize_columns
from benchmarks.common.noise import inject_noise

#: Returns a copy of the data set with a marker on the masked training and test samples.
type AddMarker = Callable[[NoisyDataset, Mask, Mask], NoisyDataset]

PATCH_COLUMNS = np.arange(14 * 14).reshape(14, 14)[:3, :3].ravel()
RATES = {"rate-5": 0.05, "rate-20": 0.2, "rate-50": 0.5}
CLEANERS = (
    *("self-paced", "cleanlab", "correct-samples"),
    *("cleaned-paper", "cleaned-abstaining", "cleaned-lgd"),
)


@dataclass(frozen=True)
class StructuredDataset(NoisyDataset):
    """One subpopulation has random labels; ``is_unreliable`` masks its test samples."""

    is_unreliable: Mask


def add_patch(data: NoisyDataset, train: Mask, test: Mask) -> NoisyDataset:
    """Set a 3 x 3 corner of the pooled image to its maximum over the training samples."""
    X, X_test, maximum = data.X.copy(), data.X_test.copy(), data.X[:, PATCH_COLUMNS].max(axis=0)
    X[np.ix_(train, PATCH_COLUMNS)] = X_test[np.ix_(test, PATCH_COLUMNS)] = maximum
    return replace(data, X=X, X_test=X_test)


def add_marker_column(data: NoisyDataset, train: Mask, test: Mask) -> NoisyDataset:
    return replace(data, X=np.c_[data.X, train], X_test=np.c_[data.X_test, test])


def randomize_marked(add_marker: AddMarker, data: NoisyDataset, seed: int) -> StructuredDataset:
    """Mark a random tenth of the samples, and randomize their training labels."""
    rng = np.random.default_rng([seed, 5])
    train, test = (rng.permutation(n) < 0.1 * n for n in (len(data.y), len(data.y_test)))
    return _randomize_labels(standardize_columns(add_marker(data, train, test)), seed, train, test)


def randomize_class(label: int, data: NoisyDataset, seed: int) -> StructuredDataset:
    return _randomize_labels(data, seed, data.y_clean == label, data.y_test == label)


def _randomize_labels(data: NoisyDataset, seed: int, train: Mask, test: Mask) -> StructuredDataset:
    data = inject_noise("structured", 1.0, data, seed, where=lambda _: train)
    return StructuredDataset(**vars(data), is_unreliable=test)


def build_cases(name: str, clean: cases.Case, add_marker: AddMarker, label: int) -> dict[str, Any]:
    """Derive the four conditions from the case ``clean``, each with the methods that apply."""
    methods = ("softmax", "lq", "paper", "default")
    noisy = partial(replace, clean, group="injected", methods=methods)
    uniform = partial(inject_noise, "symmetric", 0.4)
    return {
        f"{name}-marked": noisy(noise=partial(randomize_marked, add_marker)),
        f"{name}-class": noisy(noise=partial(randomize_class, label)),
        f"{name}-uniform": noisy(noise=uniform, methods=(*methods, *RATES, *CLEANERS)),
        f"{name}-clean": replace(clean, methods=("softmax", "paper", "default", *RATES)),
    }


#: The randomized classes are "bag" and the letter A.
CASES = build_cases("fashion", cases.CASES["fashion-clean"], add_patch, label=8)
CASES |= build_cases("letter", cases.CASES["letter-clean"], add_marker_column, label=0)
