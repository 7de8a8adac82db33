"""The objects that each release stores, with their outputs.

``python -m tests.compatibility.records NAME`` stores the current code's objects in
``pickles/NAME.pickle``. Never replace a stored file.

A file holds a list of dicts: ``name``, ``model``, the ``y`` and ``fit_params`` of its fit, and
``outputs``, whose keys are those of ``OUTPUTS``. An unfitted estimator has no outputs.
"""

import pickle
import sys
from operator import attrgetter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import LRScheduler

import sklearn_lgd as lgd
from tests.compatibility.user_net import UserModule, UserNet, add_input_noise

PICKLE_DIRECTORY = Path(__file__).parent / "pickles"
DISPLAY_CLASSES = (lgd.LoRCurveDisplay, lgd.RiskCoverageDisplay)
REPORT_COLUMNS = ["given_label", "suggested_label", "label_quality", "is_issue"]
FITTED_ATTRIBUTES = (
    *("classes_", "best_epoch_", "best_step_", "noise_rate_", "transition_matrix_"),
    *("label_quality_", "suggested_labels_", "label_issue_indices_", "verified_indices_"),
    *("abstention_threshold_", "kept_", "flipped_"),
)
X, Y_CLEAN = load_iris(return_X_y=True)
INDICES = np.arange(len(X))
#: Every seventh label of the first two classes is that of the other.
Y_NOISY = np.where((INDICES % 7 == 0) & (Y_CLEAN < 2), 1 - Y_CLEAN, Y_CLEAN)


def get_plotted_points(display):
    figure = pickle.loads(pickle.dumps(display)).plot().figure_
    plt.close(figure)
    return [line.get_xydata() for axes in figure.axes for line in axes.lines]


def get_report_columns(model, y):
    report = lgd.label_report(model, y).reset_index()
    return {name: np.array(column.tolist()) for name, column in report.items()}


#: Each function returns an array, or a list or dict of arrays.
OUTPUTS = {
    "plot": lambda model, y: get_plotted_points(model),
    "predict_proba": lambda model, y: model.predict_proba(X),
    "predict": lambda model, y: model.predict(X),
    "abstains": lambda model, y: model.abstains(X),
    "abstention_score": lambda model, y: model.abstention_score(X),
    "score": lambda model, y: model.score(X, y),
    "report": get_report_columns,
    "numeric_report": lambda model, y: lgd.label_report(model, y)[REPORT_COLUMNS].to_numpy(float),
    **{name: lambda model, y, get=attrgetter(name): get(model) for name in FITTED_ATTRIBUTES},
}


def read_records(path):
    entries = pickle.loads(path.read_bytes())
    return [entry if isinstance(entry, dict) else convert_pair(*entry) for entry in entries]


def convert_pair(model, outputs):
    """Return the record of a ``(model, outputs)`` pair, which is the format of 0.1.0's files."""
    if isinstance(model, DISPLAY_CLASSES):
        return create_record(type(model).__name__, model, outputs={"plot": outputs})
    is_search = isinstance(model, GridSearchCV)
    names = ["predict_proba", "predict"]
    names += ["abstains", "abstention_score"] * hasattr(model, "abstains")
    names += ["numeric_report"] * (is_search or hasattr(model, "label_quality_"))
    names += ["score"] * is_search
    named_outputs = dict(zip(names, outputs, strict=True))
    return create_record(type(model).__name__, model, Y_CLEAN, outputs=named_outputs)


def create_record(name, model, y=Y_NOISY, outputs=(), **fit_params):
    outputs = dict(outputs)
    return {"name": name, "model": model, "y": y, "fit_params": fit_params, "outputs": outputs}


def create_unfitted_records():
    net = lgd.MLPNet(max_epochs=6, lr=0.05, batch_size=32, module__hidden_layer_sizes=[8])
    scheduler = LRScheduler("StepLR", step_size=2)
    user_net = UserNet(UserModule, max_epochs=3, lr=0.1, callbacks=[scheduler], verbose=0)
    verified_labels = np.where(INDICES % 3 == 0, Y_CLEAN, np.nan)
    sample_weight = INDICES % 10 / 5
    class_names = load_iris().target_names
    for classifier in (lgd.LGDClassifier, lgd.AbstainingClassifier):
        name, model = classifier.__name__, classifier(net, random_state=0)
        augmented = classifier(user_net, augmentation=add_input_noise, random_state=0)
        yield create_record(f"{name}, verified labels", model, verified_labels=verified_labels)
        yield create_record(
            f"{name}, groups, weights and string labels",
            model,
            class_names[Y_NOISY],
            groups=INDICES // 2,
            sample_weight=sample_weight,
        )
        yield create_record(f"{name}, user's net and augmentation", augmented)
        yield create_record(f"{name}, paper", classifier.paper(net, random_state=0))
    detector = lgd.LGDClassifier(net, random_state=0)
    abstaining = lgd.AbstainingClassifier(net, abstention_rate=0.2, random_state=0)
    scorer = lgd.metrics.make_abstention_scorer(cost=0.3)
    models = {
        "default net": lgd.LGDClassifier(random_state=0),
        "error bound": abstaining,
        "cleaned": lgd.CleanedClassifier(GaussianNB(), detector),
        "noise injection": lgd.NoiseInjectionClassifier(
            detector, lgd.NoiseInjector(random_state=0)
        ),
        "pipeline": make_pipeline(StandardScaler(), detector),
        "search": GridSearchCV(abstaining, {"abstention_rate": [0.1, 0.3]}, scoring=scorer, cv=2),
        "net": net,
    }
    yield from (create_record(name, model) for name, model in models.items())


def fit_record(record):
    """Return ``record`` with a fitted clone of its model, and that clone's outputs."""
    y = record["y"]
    model = clone(record["model"]).fit(X, y, **record["fit_params"])
    if record["name"] == "error bound":
        model.set_max_error_rate(0.1, X, Y_CLEAN)
    names = [name for name in OUTPUTS if hasattr(model, name)]
    if not isinstance(model, lgd.MLPNet):
        names.append("report")
    return record | {"model": model, "outputs": {name: OUTPUTS[name](model, y) for name in names}}


def create_records():
    unfitted = list(create_unfitted_records())
    fitted = [fit_record(record) for record in unfitted]
    classifier = fitted[0]["model"]
    displays = [
        lgd.LoRCurveDisplay(history=classifier.history_, best_epoch=classifier.best_epoch_),
        lgd.RiskCoverageDisplay(coverage=[0.5, 1.0], risk=[0.0, 0.2], aurc=0.1, name="model"),
    ]
    return [
        *fitted,
        *(record | {"name": f"{record['name']}, unfitted"} for record in unfitted),
        *(convert_pair(display, get_plotted_points(display)) for display in displays),
    ]


if __name__ == "__main__":
    content = pickle.dumps(create_records())
    with (PICKLE_DIRECTORY / f"{sys.argv[1]}.pickle").open("xb") as file:
        file.write(content)
