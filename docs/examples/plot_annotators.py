"""
Annotators
==========

Twelve simulated annotators label the digits, three to a sample. One answers at random, one always
answers 1, and one swaps four pairs of digits. ``annotator_report`` finds them without any true
label.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from sklearn_lgd import LGDClassifier, aggregate_votes, annotator_report

X, y_true = load_digits(return_X_y=True)
rng = np.random.default_rng(0)
votes = pd.DataFrame(
    {
        f"worker {index}": np.where(
            rng.random(len(X)) < rate, rng.integers(10, size=len(X)), y_true
        )
        for index, rate in enumerate(np.linspace(0.05, 0.5, 9))
    }
)
votes = votes.assign(random=rng.integers(10, size=len(X)), constant=1)
votes["swapped"] = np.where(y_true < 8, y_true ^ 1, y_true)
votes = votes.where(rng.random(votes.shape).argsort(axis=1) < 3)

model = LGDClassifier(random_state=0).fit(X, aggregate_votes(votes, random_state=0), votes=votes)
report = annotator_report(model)

true_accuracy = votes.eq(y_true, axis=0).sum() / votes.count()
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.barh(report.index, report["accuracy"], label="Estimated")
ax.plot(true_accuracy[report.index], report.index, "k|", markersize=14, mew=2, label="True")
ax.set(xlabel="Accuracy", xlim=(0, 1))
ax.invert_yaxis()
ax.legend()
plt.show()
