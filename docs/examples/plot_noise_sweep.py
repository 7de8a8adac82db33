"""
A sweep over the noise rate
===========================

:class:`~sklearn_lgd.NoiseInjectionClassifier` corrupts the training labels only, so
``validation_curve`` scores on clean ones. This is one split of the digits and one seed; see
:doc:`/benchmarks` for figures to quote.
"""

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedShuffleSplit, validation_curve
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit

from sklearn_lgd import LGDClassifier, MLPNet, NoiseInjectionClassifier, NoiseInjector

X, y = load_digits(return_X_y=True)
split = StratifiedShuffleSplit(1, test_size=0.25, random_state=0)
rates = [0, 0.2, 0.4, 0.6, 0.8]

torch.manual_seed(0)
models = {
    "LGDClassifier": LGDClassifier(MLPNet(), random_state=0),
    "Early stopping on a noisy hold-out": MLPNet(
        train_split=ValidSplit(0.1, stratified=True, random_state=0),
        callbacks=[EarlyStopping("valid_acc", patience=10, lower_is_better=False, load_best=True)],
    ),
}

_, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
for name, model in models.items():
    noisy = NoiseInjectionClassifier(model, NoiseInjector(random_state=0))
    _, scores = validation_curve(
        noisy, X, y, param_name="injector__rate", param_range=rates, cv=split
    )
    ax.plot(rates, scores.mean(axis=1), marker="o", label=name)
ax.set(xlabel="Fraction of incorrect training labels", ylabel="Test accuracy", xticks=rates)
ax.legend()
plt.show()
