"""Objects pickled by a release load, predict, report and refit in every later release.

``python -m tests.compatibility.test_pickles NAME`` stores the current code's objects in
``pickles/NAME.pickle``. Never replace a stored file.
"""

import pickle
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from skorch.callbacks import LRScheduler

import sklearn_lgd as lgd
from tests.compatibility.user_net import UserModule, UserNet

PICKLE_DIRECTORY = Path(__file__).parent / "pickles"
DISPLAY_CLASSES = (lgd.LoRCurveDisplay, lgd.RiskCoverageDisplay)
REPORT_COLUMNS = ["given_label", "suggested_label", "label_quality", "is_issue"]
X, y = load_iris(return_X_y=True)

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
for_each_pickle = pytest.mark.parametrize(
    "path", sorted(PICKLE_DIRECTORY.glob("*.pickle")), ids=lambda path: path.stem
)


def compute_outputs(model):
    if isinstance(model, DISPLAY_CLASSES):
        figure = pickle.loads(pickle.dumps(model)).plot().figure_
        plt.close(figure)
        return [line.get_xydata() for axes in figure.axes for line in axes.lines]
    outputs = [model.predict_proba(X), model.predict(X)]
    if hasattr(model, "abstains"):
        outputs += [model.abstains(X), model.abstention_score(X)]
    if hasattr(model, "label_quality_") or isinstance(model, GridSearchCV):
        outputs += [lgd.label_report(model, y)[REPORT_COLUMNS].to_numpy(dtype=float)]
    if isinstance(model, GridSearchCV):
        outputs += [model.score(X, y)]
    return outputs


def fit_models():
    net = lgd.MLPNet(max_epochs=3, lr=0.05, module__hidden_layer_sizes=[4])
    scheduler = LRScheduler("StepLR", step_size=2)
    user_net = UserNet(UserModule, max_epochs=3, lr=0.1, callbacks=[scheduler], verbose=0)
    classifier = lgd.LGDClassifier(net, random_state=0)
    models = [
        classifier,
        lgd.AbstainingClassifier(net, abstention_rate=0.2, random_state=0),
        lgd.CleanedClassifier(GaussianNB(), classifier),
        lgd.NoiseInjectionClassifier(GaussianNB(), lgd.NoiseInjector(random_state=0)),
        lgd.LGDClassifier(user_net, random_state=0),
        lgd.AbstainingClassifier(user_net, random_state=0),
        clone(net),
        GridSearchCV(
            lgd.AbstainingClassifier(net, random_state=0),
            {"abstention_rate": [0.1, 0.3]},
            scoring=lgd.metrics.make_abstention_scorer(cost=0.3),
            cv=2,
        ),
    ]
    return [model.fit(X, y) for model in models]


def make_displays(classifier):
    return [
        lgd.LoRCurveDisplay(history=classifier.history_, best_epoch=classifier.best_epoch_),
        lgd.RiskCoverageDisplay(coverage=[0.5, 1.0], risk=[0.0, 0.2], aurc=0.1, name="model"),
    ]


@for_each_pickle
def test_loaded_objects_reproduce_stored_outputs(path):
    for model, expected_outputs in pickle.loads(path.read_bytes()):
        for actual, expected in zip(compute_outputs(model), expected_outputs, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


@for_each_pickle
def test_loaded_estimators_refit(path):
    for model, _ in pickle.loads(path.read_bytes()):
        if not isinstance(model, DISPLAY_CLASSES):
            model.set_params(**clone(model).get_params(deep=False)).fit(X[50:], y[50:] - 1)
            assert model.predict_proba(X).shape[0] == len(X)
            np.testing.assert_array_equal(model.classes_, [0, 1])


def test_pickled_estimators_name_no_private_module():
    assert b"sklearn_lgd._" not in pickle.dumps(fit_models())


if __name__ == "__main__":
    fitted_models = fit_models()
    stored_objects = [*fitted_models, *make_displays(fitted_models[0])]
    with (PICKLE_DIRECTORY / f"{sys.argv[1]}.pickle").open("xb") as file:
        pickle.dump([(model, compute_outputs(model)) for model in stored_objects], file)
