import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_lgd import NoiseInjectionClassifier, NoiseInjector

X, encoded_labels = make_blobs(900, n_features=5, random_state=0)
y = np.array(["cat", "dog", "fox"])[encoded_labels]


def test_estimator_is_fitted_on_injected_labels():
    injector, labels = NoiseInjector("instance", 0.3, random_state=0), y.copy()
    model = NoiseInjectionClassifier(KNeighborsClassifier(1), injector).fit(X, labels)
    assert not hasattr(injector, "classes_")
    assert_array_equal(labels, y)
    assert_array_equal(model.noisy_labels_, injector.fit_transform(y, X=X))
    assert_array_equal(model.predict(X), model.noisy_labels_)
    assert_array_equal(model.flipped_, model.noisy_labels_ != y)


def test_search_over_rate_scores_on_clean_labels():
    injector = NoiseInjector("asymmetric", random_state=0)
    model = NoiseInjectionClassifier(KNeighborsClassifier(1), injector)
    grid = {"noiseinjectionclassifier__injector__rate": [0, 0.4, 1]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid).fit(X, y)
    assert search.cv_results_["mean_test_score"] == pytest.approx([1, 0.6, 0], abs=0.06)


def test_classes_omit_class_that_noise_removes():
    injector = NoiseInjector("asymmetric", 1, mapping={"cat": "dog"})
    model = NoiseInjectionClassifier(DummyClassifier(), injector)
    model.fit(X, y, sample_weight=1 + (y == "fox"))
    assert model.classes_.tolist() == ["dog", "fox"]
    assert model.predict_proba(X[:1]).tolist() == [[0.5, 0.5]]


def test_swapped_arguments_raise():
    with pytest.raises(TypeError, match="injector must be a NoiseInjector"):
        NoiseInjectionClassifier(NoiseInjector(), DummyClassifier()).fit(X, y)
