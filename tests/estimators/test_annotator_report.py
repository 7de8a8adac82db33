import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_lgd import (
    AbstainingClassifier,
    CleanedClassifier,
    LGDClassifier,
    MLPNet,
    aggregate_votes,
    annotator_report,
)

X, Y_TRUE = make_blobs(450, n_features=4, random_state=0)
CLASSES = np.array(["ant", "bee", "cat"])


def create_classifier(classifier_class=LGDClassifier):
    return classifier_class(MLPNet(max_epochs=10), random_state=0)


def simulate_votes(classes=CLASSES):
    """Return an exact annotator, two noisy ones, one who takes class 2 for 1, and an absent one."""
    rng = np.random.default_rng(0)
    indices = {
        "exact": Y_TRUE,
        "confused": Y_TRUE.clip(max=1),
        "good": np.where(rng.random(450) < 0.15, rng.integers(3, size=450), Y_TRUE),
        "random": rng.integers(3, size=450),
    }
    votes = pd.DataFrame({name: classes[column] for name, column in indices.items()})
    votes["good"] = votes["good"].where(votes.index >= 50)
    return votes.assign(absent=None)


def fit_on_votes(model, votes, parameter="votes"):
    return model.fit(X, aggregate_votes(votes, random_state=0), **{parameter: votes})


@pytest.mark.parametrize(
    ("classifier_class", "classes"),
    [(LGDClassifier, CLASSES), (AbstainingClassifier, np.array([10, 20, 30]))],
    ids=["str", "int"],
)
def test_report_matches_the_simulated_annotators(classifier_class, classes):
    votes = simulate_votes(classes)
    report = annotator_report(fit_on_votes(create_classifier(classifier_class), votes))
    assert list(report.index) == ["random", "confused", "good", "exact", "absent"]
    assert list(report["vote_count"]) == [450, 450, 400, 450, 0]
    expected = votes.eq(classes[Y_TRUE], axis=0).sum() / votes.count()
    np.testing.assert_allclose(report["accuracy"], expected[report.index], atol=0.03)
    confusions = report[["true_label", "voted_label"]]
    assert list(confusions.loc["confused"]) == [classes[2], classes[1]]
    assert confusions.loc[["exact", "absent"]].isna().all(axis=None)


def test_report_is_indexed_by_column_name_or_position():
    votes = simulate_votes().drop(columns="absent")
    expected = annotator_report(fit_on_votes(create_classifier(), votes))
    polars_votes = pl.DataFrame(votes.astype(object).where(votes.notna(), None).to_dict("list"))
    report = annotator_report(fit_on_votes(create_classifier(), polars_votes))
    pd.testing.assert_frame_equal(report, expected)
    report = annotator_report(fit_on_votes(create_classifier(), votes.to_numpy()))
    pd.testing.assert_frame_equal(report.rename(index=dict(enumerate(votes))), expected)


@pytest.mark.parametrize(
    ("model", "parameter"),
    [
        (make_pipeline(StandardScaler(), create_classifier()), "lgdclassifier__votes"),
        (GridSearchCV(create_classifier(), {"refine": [False]}, cv=2), "votes"),
        (CleanedClassifier(LogisticRegression(), create_classifier()), "votes"),
    ],
    ids=["pipeline", "search", "cleaned"],
)
def test_report_accepts_pickled_meta_estimators(model, parameter):
    model = pickle.loads(pickle.dumps(fit_on_votes(model, simulate_votes(), parameter)))
    assert list(annotator_report(model).index[:2]) == ["random", "confused"]


def test_report_requires_a_fit_with_votes():
    model = create_classifier()
    with pytest.raises(NotFittedError):
        annotator_report(model)
    fit_on_votes(model, simulate_votes()).fit(X, Y_TRUE)
    with pytest.raises(ValueError, match="without votes"):
        annotator_report(model)
