import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_lgd import (
    AbstainingClassifier,
    LGDClassifier,
    LoRCurveDisplay,
    MLPNet,
    RiskCoverageDisplay,
)
from sklearn_lgd.metrics import aurc, risk_coverage_curve

X, y = make_blobs(200, cluster_std=1.5, random_state=0)
NET = MLPNet(max_epochs=8)
# This is invalid mathtext, and a legend hides labels with a leading underscore.
SPECIAL_NAME = r"_from $5 \to^^ $9"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def fit_pipeline(classifier):
    return make_pipeline(StandardScaler(), classifier).fit(X, y)


@pytest.mark.parametrize(
    ("constructor", "scores"),
    [(LGDClassifier, ["score", "lor"]), (LGDClassifier.paper, ["lor"])],
)
def test_lor_curves_show_history_and_best_epoch(constructor, scores):
    model = fit_pipeline(constructor(NET, random_state=0))
    history, (_, ax) = model[-1].history_, plt.subplots()
    display = LoRCurveDisplay.from_estimator(model, name=SPECIAL_NAME, ax=ax)
    display.figure_.canvas.draw()
    assert list(display.lines_) == [
        "leftover_acc",
        "original_acc",
        "reverse_acc",
        *scores,
    ]
    panels = {"score": display.score_ax_, "lor": display.lor_ax_}
    for key, line in display.lines_.items():
        assert line.axes is panels.get(key, ax)
        assert_array_equal(line.get_data(), [history["epoch"], history[key]])
    assert display.lor_ax_.get_yscale() == "log"
    assert ax.lines[-1].get_xdata()[0] == model[-1].best_epoch_


def test_lor_curve_requires_reverse_samples():
    model = fit_pipeline(AbstainingClassifier(NET, beta=None, random_state=0))
    with pytest.raises(ValueError, match="shifted no labels"):
        LoRCurveDisplay.from_estimator(model)


def test_risk_coverage_curves_of_two_models_share_one_legend():
    abstaining = fit_pipeline(AbstainingClassifier(NET, random_state=0))
    plain = fit_pipeline(LogisticRegression())
    first = RiskCoverageDisplay.from_estimator(abstaining, X, y, name=SPECIAL_NAME)
    second = RiskCoverageDisplay.from_estimator(plain, X, y, ax=first.ax_, color="red")
    first.figure_.canvas.draw()

    score = abstaining[-1].abstention_score(abstaining[0].transform(X))
    curve = risk_coverage_curve(y, abstaining.predict(X), score)
    assert_array_equal(first.line_.get_data(), curve[:2])
    assert second.aurc == aurc(y, plain.predict(X), 1 - plain.predict_proba(X).max(1))
    assert second.line_.get_color() == "red"
    custom, default = (text.get_text() for text in first.ax_.get_legend().get_texts())
    assert custom.replace(r"\$", "$").endswith(SPECIAL_NAME)
    assert default.endswith("LogisticRegression")
