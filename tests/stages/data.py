"""Digits with noisy labels, and a small net for them."""

import numpy as np
from sklearn.datasets import load_digits

from sklearn_lgd import LGDClassifier, MLPNet, NoiseInjector

_X, _y = load_digits(return_X_y=True)
_order = np.random.default_rng(0).permutation(len(_y))
X, X_test = np.split((_X[_order] / 16).astype(np.float32), [1300])
y_true, y_test = np.split(_y[_order], [1300])


def add_noise(labels, rate, seed=0):
    return NoiseInjector(rate=rate, random_state=seed).fit_transform(labels)


y = add_noise(y_true, 0.3)


def make_net(**params):
    return MLPNet(**{"lr": 0.005, "module__hidden_layer_sizes": [64, 64]} | params)


def fit_classifier(X=X, y=y, net=None, seed=0, fit_params=None, **params):
    model = LGDClassifier(net or make_net(), random_state=seed, **params)
    return model.fit(X, y, **fit_params or {})


def compute_recall(model, is_incorrect):
    return is_incorrect[model.label_issue_indices_].sum() / is_incorrect.sum()
