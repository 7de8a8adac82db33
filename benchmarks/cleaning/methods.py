"""Three scikit-learn classifiers, each without cleaning, in cleanlab and in CleanedClassifier."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common.methods import Method, Trial, fit_and_predict, wrap_in_cleanlab
from benchmarks.common.results import FitResult
from benchmarks.common.store import Role
from sklearn_lgd import CleanedClassifier

#: The title of each classifier, and a function from the seed to that classifier.
ESTIMATORS: dict[str, tuple[str, Callable[[int], Any]]] = {
    "boosting": ("Gradient boosting", lambda s: HistGradientBoostingClassifier(random_state=s)),
    "forest": ("Random forest", lambda s: RandomForestClassifier(random_state=s)),
    "neighbors": ("Nearest neighbors", lambda _: KNeighborsClassifier()),
}

#: The title and role of each cleaner, and a function from a classifier and the seed to a model.
CLEANERS: dict[str, tuple[str, Role, Callable[[Any, int], Any]]] = {
    "none": ("No cleaning", "baseline", lambda estimator, _: estimator),
    "cleanlab": ("cleanlab", "baseline", wrap_in_cleanlab),
    "cleaned": ("CleanedClassifier", "ours", lambda estimator, _: CleanedClassifier(estimator)),
}


def fit_model(
    build_estimator: Callable[[int], Any], wrap_estimator: Callable[[Any, int], Any], trial: Trial
) -> FitResult:
    """Fit on consecutive class indices, which cleanlab needs; a subsample may lack a class."""
    data, model = trial.data, wrap_estimator(build_estimator(trial.seed), trial.seed)
    classes, y = np.unique_inverse(data.y)
    result = fit_and_predict(model, replace(data, y=y))
    probabilities = np.zeros((len(data.y_test), data.n_classes))
    probabilities[:, classes[getattr(model, "clf", model).classes_]] = result.probabilities
    details = {"kept": round(model.kept_.mean(), 5)} if hasattr(model, "kept_") else {}
    return replace(result, probabilities=probabilities, details=details)


METHODS = {
    f"{estimator_name}-{cleaner_name}": Method(title, role, partial(fit_model, build, wrap))
    for estimator_name, (_, build) in ESTIMATORS.items()
    for cleaner_name, (title, role, wrap) in CLEANERS.items()
}
