"""Abstention. tests/common has the checks that apply to both classifiers."""

import copy

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs

from sklearn_lgd import AbstainingClassifier, MLPNet, NoiseInjector
from sklearn_lgd._algorithms.abstention import find_rate_threshold

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
blobs, y_true = make_blobs(6000, n_features=6, centers=6, cluster_std=3.5, random_state=0)
is_unreliable = rng.random(6000) < 0.1
features = np.column_stack([blobs, is_unreliable])
labels = np.where(is_unreliable, rng.integers(6, size=6000), y_true)
X, y, X_new = features[:4000], labels[:4000], features[4000:]


def make_net(max_epochs=20):
    return MLPNet(max_epochs=max_epochs, lr=0.005, module__hidden_layer_sizes=(32, 32))


@pytest.fixture(scope="module")
def fitted_model():
    return AbstainingClassifier(make_net(), random_state=0).fit(X, y)


@pytest.fixture
def model(fitted_model):
    return copy.deepcopy(fitted_model)


def test_abstains_on_new_samples_with_structured_noise(model):
    predicted, abstains = model.predict_or_abstain(X_new)
    assert abstains[is_unreliable[4000:]].mean() > 0.9
    assert abstains[~is_unreliable[4000:]].mean() < 0.05
    assert (predicted == model.predict(X_new)).all()
    assert model.predict_proba(X_new).shape == (2000, 6)
    assert np.isin(np.flatnonzero(is_unreliable[:4000]), model.label_issue_indices_).mean() > 0.9


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_set_abstention_rate_requires_no_training(model, rate):
    scores = model.abstention_score(X_new)
    abstains = model.set_abstention_rate(rate, X_new).abstains(X_new)
    assert abstains.mean() == pytest.approx(rate, abs=0.001)
    assert scores[abstains].min(initial=1) >= scores[~abstains].max(initial=0)
    assert (model.abstention_score(X_new) == scores).all()


@pytest.mark.parametrize("beta", [0.05, None])
def test_abstention_rate_holds_on_new_samples(beta):
    model = AbstainingClassifier(make_net(), abstention_rate=0.3, beta=beta, random_state=0).fit(
        X, y
    )
    assert model.abstains(X_new).mean() == pytest.approx(0.3, abs=0.06)


def test_paper_mode_ramps_alpha_and_keeps_last_epoch():
    model = AbstainingClassifier.paper(make_net(8), warmup=2, random_state=0).fit(X, y)
    alpha = model.history_["alpha"]
    assert np.isnan(alpha[:2]).all()
    assert 0 < alpha[2] < np.log(6) / 64
    np.testing.assert_allclose(alpha[2:], np.linspace(alpha[2], 1, 6))
    assert (model.best_epoch_, len(model.reverse_indices_), model.refined_) == (8, 0, False)


def test_warmup_of_max_epochs_raises():
    with pytest.raises(ValueError, match="below the net's max_epochs=5"):
        AbstainingClassifier(make_net(5), warmup=5).fit(X, y)


def test_threshold_with_tied_scores_is_nearest_to_rate():
    scores = np.repeat([0.1, 0.5, 0.9], [5, 4, 1])
    assert [np.mean(scores > find_rate_threshold(scores, rate)) for rate in (0.2, 0.4)] == [
        0.1,
        0.5,
    ]


def test_undertrained_net_reports_few_label_issues():
    undertrained_net = make_net(2).set_params(lr=2e-4)
    model = AbstainingClassifier(undertrained_net, random_state=0).fit(blobs[:1200], y_true[:1200])
    assert model.abstains(blobs).mean() + (1 - model.score(blobs, y_true)) > 0.3
    assert len(model.label_issue_indices_) < 120


def test_misclassified_sample_with_probable_label_is_no_issue():
    y_noisy = NoiseInjector(rate=0.4, random_state=0).fit_transform(y_true)
    model = AbstainingClassifier(make_net(), random_state=0).fit(blobs, y_noisy)
    is_issue = np.isin(np.arange(len(y_noisy)), model.label_issue_indices_)
    assert is_issue[y_noisy != y_true].mean() > 0.9
    assert (~is_issue & (model.predict(blobs) != y_noisy)).any()
    assert np.array_equal(model.suggested_labels_[~is_issue], y_noisy[~is_issue])


@pytest.mark.parametrize(("alpha", "is_informative"), [(0.05, True), ("auto", False)])
def test_abstention_on_most_samples_warns_and_is_not_reported(alpha, is_informative):
    true_labels = y_true[:600] if is_informative else rng.permutation(y_true[:600])
    y_noisy = NoiseInjector(rate=0.2, random_state=0).fit_transform(true_labels)
    model = AbstainingClassifier(make_net(10), alpha=alpha, random_state=0)
    with pytest.warns(
        UserWarning, match="alpha=" if is_informative else "alpha=|chance|undertrained"
    ):
        model.fit(blobs[:600], y_noisy)
    assert len(model.label_issue_indices_) < 0.35 * len(y_noisy)


def test_no_run_trains_on_samples_held_out_for_threshold():
    class IndexRecordingNet(MLPNet):
        def fit(self, X, y):
            trained_indices.append(set(X.sample_indices.tolist()))
            return super().fit(X, y)

    trained_indices = []
    net = IndexRecordingNet(max_epochs=15, lr=0.02, module__hidden_layer_sizes=[16])
    AbstainingClassifier(net, abstention_rate=0.3, random_state=0).fit(X[:400], y[:400])
    assert len(trained_indices) > 2
    assert len(trained_indices[0]) < 400
    assert set.union(*trained_indices) == trained_indices[0]


def test_refinement_keeps_abstention_on_random_labels():
    images, digits = load_digits(return_X_y=True)
    images[::10, [0, 1, 8, 9]] = 16
    digits[::10] = np.random.default_rng(0).integers(10, size=len(digits[::10]))
    model = AbstainingClassifier(random_state=0).fit(images[::3], digits[::3])
    is_marked, abstains = images[1::3, 0] == 16, model.abstains(images[1::3])
    assert model.refined_
    assert abstains[is_marked].mean() > 0.75
    assert abstains[~is_marked].mean() < 0.05
