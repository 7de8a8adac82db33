"""
Epoch selection
===============

The labels of a few samples, the reverse samples, are shifted to another class. While the net
learns the true pattern, it predicts their original labels. Once it memorizes, it predicts their
shifted labels.

The paper keeps the peak of LoR: the accuracy on the leftover samples over the accuracy on the
shifted labels. The default rule scores the predictions for the original labels, stops soon after
the best epoch, and then refines.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sklearn_lgd import LGDClassifier, LoRCurveDisplay, MLPNet, NoiseInjector

X, y = load_digits(return_X_y=True)
X, X_test, y_true, y_test = train_test_split(X, y, stratify=y, random_state=0)
y = NoiseInjector(rate=0.3, random_state=0).fit_transform(y_true)

net = MLPNet(max_epochs=60)
models = {
    "Default": LGDClassifier(net, random_state=0),
    "Paper": LGDClassifier.paper(net, random_state=0),
}

_, axes = plt.subplots(1, 2, figsize=(10.5, 5.6), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    accuracy = model.fit(X, y).score(X_test, y_test)
    LoRCurveDisplay.from_estimator(model, name=f"{name}: test accuracy {accuracy:.1%}", ax=ax)
plt.show()
