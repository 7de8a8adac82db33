"""A small data set with label noise, in several formats."""

import numpy as np
from torch.utils.data import Dataset

NOISE_RATE = 0.15


def make_separated_blobs(n_samples=120):
    """Return four float32 features, noisy labels and true labels of three separated classes."""
    rng = np.random.default_rng(0)
    y_true = rng.permutation(np.arange(n_samples) % 3)
    X = 3 * np.eye(4)[y_true] + rng.normal(0, 0.4, (n_samples, 4))
    # Each class loses equally many labels to each other class, so the classes stay balanced.
    y, flip_count = y_true.copy(), 2 * round(NOISE_RATE * n_samples / 6)
    for label in range(3):
        indices = rng.choice(np.flatnonzero(y_true == label), flip_count, replace=False)
        y[indices] = (label + 1 + np.arange(flip_count) % 2) % 3
    return X.astype(np.float32), y, y_true


X, y, y_true = make_separated_blobs()
X.flags.writeable = y.flags.writeable = y_true.flags.writeable = False
CLASS_NAMES = np.array(["ant", "bee", "cat"])
NAMED_LABELS = CLASS_NAMES[y]
#: Token ids whose first column is the true class.
TOKEN_IDS = np.column_stack([y_true, 3 + np.arange(len(y)) % 5])


class LazyDataset(Dataset):
    """Returns ``get_features(index)`` and the sample's label, and counts the fetches."""

    def __init__(self, get_features=X.__getitem__, labels=y):
        self.get_features, self.labels, self.fetch_count = get_features, labels, 0

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        self.fetch_count += 1
        return self.get_features(index), self.labels[index]
