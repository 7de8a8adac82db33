"""
The transition matrix
=====================

30% of the digits' sevens are labeled as ones, and as many threes as eights.
``transition_matrix_`` estimates that from the noisy labels alone.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix

from sklearn_lgd import LGDClassifier, NoiseInjector

X, y_true = load_digits(return_X_y=True)
injector = NoiseInjector("asymmetric", 0.3, mapping={7: 1, 3: 8}, random_state=0)
y = injector.fit_transform(y_true)
model = LGDClassifier(random_state=0).fit(X, y)

matrices = {
    "Actual": confusion_matrix(y_true, y, normalize="true"),
    "Estimated": model.transition_matrix_,
}
_, axes = plt.subplots(1, 2, figsize=(9, 4.9), layout="constrained")
for ax, (name, matrix) in zip(axes, matrices.items(), strict=True):
    display = ConfusionMatrixDisplay(matrix.round(2), display_labels=model.classes_)
    display.plot(ax=ax, cmap="Blues", colorbar=False, values_format="g", text_kw={"size": 9})
    ax.set(title=name, xlabel="Given label")
plt.show()
