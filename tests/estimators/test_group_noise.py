import numpy as np
from sklearn.datasets import load_digits

from sklearn_lgd import LGDClassifier, NoiseInjector


def test_groups_reveal_labels_that_are_wrong_by_group():
    rng = np.random.default_rng(0)
    X, y_true = load_digits(return_X_y=True)
    y = NoiseInjector(rate=0.2, random_state=0).fit_transform(y_true)
    groups = rng.permutation(len(y))[:300].repeat(5)
    X = X[groups] / 16 + rng.normal(0, 0.05, X[groups].shape)
    model = LGDClassifier(random_state=0).fit(X, y[groups], groups=groups)
    is_incorrect = (y != y_true)[groups]
    is_found = is_incorrect[model.label_issue_indices_]
    assert is_found.sum() / is_incorrect.sum() > 0.85
    assert is_found.mean() > 0.7
