"""
Abstaining on unreliable samples
================================

Every tenth digit gets a bright corner and a random label, in the test set too.
:class:`~sklearn_lgd.AbstainingClassifier` learns to abstain on such samples, with no information
about the corner's meaning.
"""

# %%
# Count the marked and the other test samples that it abstains on.

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit

from sklearn_lgd import AbstainingClassifier, MLPNet, NoiseInjector, RiskCoverageDisplay


def is_marked(X):
    return X[:, 0] == 16


X, y = load_digits(return_X_y=True)
X[::10, [0, 1, 8, 9]] = 16
y = NoiseInjector("structured", 1, where=is_marked, random_state=0).fit_transform(y, X=X)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)

model = AbstainingClassifier(random_state=0).fit(X, y)
abstained, marked = model.abstains(X_test), is_marked(X_test)
print(f"Abstains on {abstained[marked].sum()} of {marked.sum()} marked samples,")
print(f"and on {abstained[~marked].sum()} of {(~marked).sum()} others.")

# %%
# The alternative is a threshold on the confidence of an early-stopped net. The curves show the
# error rate of both at every coverage. At low coverage, a single error causes a spike.

torch.manual_seed(0)
plain = MLPNet(
    train_split=ValidSplit(0.1, stratified=True, random_state=0),
    callbacks=[EarlyStopping("valid_acc", patience=10, lower_is_better=False, load_best=True)],
).fit(X, y)

_, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
RiskCoverageDisplay.from_estimator(model, X_test, y_test, ax=ax)
RiskCoverageDisplay.from_estimator(plain, X_test, y_test, name="early stopping", ax=ax)
plt.show()
