"""Samples on which each per-sample argument of ``fit`` changes the result."""

from itertools import compress

import numpy as np
from hypothesis import strategies as st

SAMPLE_COUNT, CLASS_COUNT = 400, 3
#: The true class of each cluster. The given labels of the last one are class 1, which the net
#: learns unless further evidence corrects them.
_CLUSTER_CLASSES = np.array([0, 1, 2, 0])
_CLUSTER_FRACTIONS = [0.35, 0.3, 0.2, 0.15]

_rng = np.random.default_rng(0)


def _sample_clusters(sample_count):
    clusters = _rng.choice(len(_CLUSTER_CLASSES), sample_count, p=_CLUSTER_FRACTIONS)
    features = 4 * np.eye(6)[clusters] + _rng.normal(0, 0.7, (sample_count, 6))
    return features.astype(np.float32), _CLUSTER_CLASSES[clusters], clusters


def _add_noise(labels, rate):
    shifted = (labels + _rng.integers(1, CLASS_COUNT, len(labels))) % CLASS_COUNT
    return np.where(_rng.random(len(labels)) < rate, shifted, labels)


def _sample_mask(fraction):
    return _rng.random(SAMPLE_COUNT) < fraction


X, y_true, _clusters = _sample_clusters(SAMPLE_COUNT)
X_test, y_test, _ = _sample_clusters(SAMPLE_COUNT)
y = _add_noise(np.where(_clusters == 3, 1, y_true), 0.2)
is_unlabeled = _sample_mask(0.15)

#: The optional arguments. In labels, -1 is a missing value.
METADATA = {
    "trusted": _sample_mask(0.2) & (y == y_true) & ~is_unlabeled,
    "verified_labels": np.where(_sample_mask(0.25), y_true, -1),
    "votes": np.column_stack(
        [np.where(_sample_mask(0.8), _add_noise(y_true, rate), -1) for rate in (0.1, 0.2, 0.3)]
    ),
    "groups": _rng.integers(SAMPLE_COUNT // 3, size=SAMPLE_COUNT),
    "sample_weight": _rng.choice([0, 0.5, 1, 2], SAMPLE_COUNT, p=[0.1, 0.3, 0.3, 0.3]),
}
FEATURES = (*METADATA, "unlabeled")
LABEL_ARGUMENTS = {"y", "verified_labels", "votes"}


def select_arguments(features):
    """Return ``X``, ``y`` and the optional arguments that ``features`` names."""
    labels = np.where(is_unlabeled, -1, y) if "unlabeled" in features else y
    return {"X": X, "y": labels} | {name: METADATA[name] for name in METADATA if name in features}


def draw_features(excluded=()):
    """Return a strategy for subsets of ``FEATURES``, whose simplest example has all of them."""
    names = [name for name in FEATURES if name not in excluded]
    masks = st.tuples(*[st.sampled_from([True, False])] * len(names))
    return masks.map(lambda mask: frozenset(compress(names, mask)))


def rename_classes(arguments, class_order):
    """Return the arguments with class ``class_order[i]`` in place of class ``i``."""
    mapping = np.array([*class_order, -1])
    return arguments | {name: mapping[arguments[name]] for name in LABEL_ARGUMENTS & set(arguments)}
