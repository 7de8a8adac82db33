"""Refinement, through LGDClassifier."""

import numpy as np
import pytest

from sklearn_lgd import NoiseInjector
from sklearn_lgd._stages import refinement
from tests.stages.data import X_test, compute_recall, fit_classifier, make_net, y, y_test, y_true

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_refinement_corrects_pair_noise():
    mapping = {label: (label + 3) % 10 for label in range(10)}
    labels = NoiseInjector("asymmetric", 0.3, mapping=mapping, random_state=0).fit_transform(y_true)
    selected, refined = (
        fit_classifier(y=labels, refine=refine).score(X_test, y_test) for refine in (False, True)
    )
    assert refined > max(0.92, selected + 0.03)


@pytest.mark.parametrize("is_harmful", [False, True])
def test_refinement_is_undone_only_if_harmful(is_harmful, monkeypatch):
    """On a checkerboard, an interpolation of two samples often has the other class."""
    if is_harmful:
        monkeypatch.setattr(refinement, "_choose_mixup_alpha", lambda *_: 8.0)
    features = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    labels = np.floor(2 * features).sum(axis=1) % 2
    model = fit_classifier(features, labels, make_net(max_epochs=25, lr=0.01))
    assert model.refined_ is not is_harmful
    assert model.score(features, labels) > 0.9


@pytest.mark.parametrize("review_count", [100, 250])
def test_refit_after_worst_first_review_keeps_accuracy(model, review_count):
    trusted = np.isin(np.arange(len(y)), np.argsort(model.label_quality_)[:review_count])
    labels = np.where(trusted, y_true, y)
    refit = fit_classifier(y=labels, fit_params={"trusted": trusted})
    assert refit.score(X_test, y_test) > model.score(X_test, y_test) - 0.01
    assert compute_recall(refit, labels != y_true) > 0.7
