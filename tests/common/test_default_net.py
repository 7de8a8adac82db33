"""The classifiers with their default net."""

import numpy as np
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV

from sklearn_lgd import MLPNet
from tests.common.assertions import assert_noise_corrected
from tests.common.data import X, y
from tests.common.parameters import alternate_classifiers


def make_default_net():
    return MLPNet(max_epochs=10, batch_size=16, module__hidden_layer_sizes=[32], lr=0.01)


@alternate_classifiers("outlier", [-9999, 3e38])
def test_outlier_sample_is_harmless(make_classifier, outlier):
    features = X.copy()
    features[0] = outlier
    assert_noise_corrected(make_classifier(make_default_net()).fit(features, y), features)


@alternate_classifiers(
    "features",
    [X + np.float64(1.7e9), (10 * X).astype(np.int64) + 17 * 10**11, X * np.float64(1e-60)],
)
def test_features_are_scaled_before_cast(make_classifier, features):
    assert_noise_corrected(make_classifier(make_default_net()).fit(features, y), features)


def test_halving_search_uses_epochs_as_resource(classifier_class):
    search = HalvingGridSearchCV(
        classifier_class(random_state=0),
        {"beta": [0.05, 0.1]},
        resource="estimator__max_epochs",
        max_resources=2,
        factor=2,
        cv=2,
        error_score="raise",
    ).fit(X, y)
    assert search.n_resources_ == [1, 2]
    assert search.best_estimator_.estimator_.max_epochs == 2
    assert search.estimator.estimator is None


def test_parameters_of_default_net_round_trip(classifier_class):
    params = classifier_class().get_params()
    model = classifier_class().set_params(**params)
    assert model.estimator.max_epochs == params["estimator__max_epochs"] == MLPNet().max_epochs
