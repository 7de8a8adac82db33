"""
A table: search, review, refit
==============================

The adult census table has text columns and missing cells. We flip 20% of its training labels, fit
a pipeline with a search over ``beta``, review the labels of lowest quality and some random ones,
and refit with the verified labels. The clean labels simulate the reviewer.

Get ``adult.data`` from the `UCI repository <https://archive.ics.uci.edu/dataset/2/adult>`_ (Becker
and Kohavi), and pass its directory:

.. code-block:: console

   $ python docs/examples/real_adult_review.py DATA_DIRECTORY
"""

# %%
# Read the table, and corrupt the training labels.

import argparse
from pathlib import Path

import pandas as pd
import torch
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit

from sklearn_lgd import LGDClassifier, MLPNet, NoiseInjector, label_report

parser = argparse.ArgumentParser(description="Find and fix wrong labels in the adult table.")
parser.add_argument("data_directory", type=Path, help="the directory that holds adult.data")
path = parser.parse_args().data_directory / "adult.data"

columns = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    *("native_country", "income"),
]
X = pd.read_csv(path, names=columns, skipinitialspace=True, na_values="?")
income = X.pop("income")
X, X_test, y_true, y_test = train_test_split(X, income, train_size=15_000, random_state=0)
y = pd.Series(NoiseInjector(rate=0.2, random_state=0).fit_transform(y_true), index=X.index)

# %%
# The net is the last step of an ordinary pipeline.


def build_pipeline(classifier):
    text = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="missing"),
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    numbers = ("numbers", StandardScaler(), make_column_selector(dtype_include="number"))
    return Pipeline(
        [("columns", ColumnTransformer([numbers], remainder=text)), ("net", classifier)]
    )


def print_scores(name, model):
    is_high, probabilities = y_test == ">50K", model.predict_proba(X_test)[:, 1]
    accuracy = ((probabilities > 0.5) == is_high).mean()
    print(f"{name:<18} accuracy {accuracy:.1%}, log loss {log_loss(is_high, probabilities):.3f}")


# %%
# For comparison, stop the same net early on a tenth of the noisy samples.

torch.manual_seed(0)
baseline_net = MLPNet(
    train_split=ValidSplit(0.1, stratified=True, random_state=0),
    callbacks=[EarlyStopping("valid_acc", patience=10, lower_is_better=False, load_best=True)],
)
print_scores("early stopping", build_pipeline(baseline_net).fit(X, (y == ">50K").astype(int)))

# %%
# The search sees only noisy labels.

lgd = build_pipeline(LGDClassifier(MLPNet(), random_state=0))
search = GridSearchCV(lgd, {"net__beta": [0.02, 0.05, 0.1]}, cv=2).fit(X, y)
print_scores("LGDClassifier", search)
print(search.best_params_)

# %%
# Review the 250 samples of lowest quality, and 250 random ones. The report is on the table's index,
# so it joins the features.

report = label_report(search, y)
print(report.join(X[["education", "capital_gain"]]).head().round(3).to_string())

reviewed = report.index[:250].union(report[250:].sample(250, random_state=0).index)
verified_labels = y_true.loc[reviewed]
print(f"{(verified_labels != y.loc[reviewed]).sum()} of {len(reviewed)} labels were wrong.")

# %%
# Refit with the verified labels. ``y`` keeps the original ones.

model = search.best_estimator_.fit(X, y, net__verified_labels=verified_labels)
print_scores("after the review", model)
print(f"noise rate {model[-1].noise_rate_:.1%}, true rate {(y != y_true).mean():.1%}")

# %%
# Output
# ------
#
# From one run with one seed, on a reordered copy of the table that includes its test file:
#
# .. code-block:: none
#
#    early stopping     accuracy 84.4%, log loss 0.435
#    LGDClassifier      accuracy 84.5%, log loss 0.371
#    {'net__beta': 0.1}
#          given_label suggested_label  label_quality  is_issue  education  capital_gain
#    13422       <=50K            >50K          0.002      True  Bachelors         99999
#    1708         >50K           <=50K          0.003      True  Bachelors             0
#    1945        <=50K            >50K          0.003      True    Masters             0
#    22385       <=50K            >50K          0.005      True  Bachelors         99999
#    20756       <=50K            >50K          0.006      True    Masters             0
#    280 of 500 labels were wrong.
#    after the review   accuracy 84.5%, log loss 0.370
#    noise rate 18.7%, true rate 20.0%
#
# The review corrects 280 labels, but does not improve the model: the first fit already accounts for
# uniform noise. :doc:`/reviewing` has a case of rule-made labels, where a review gains ten points.
