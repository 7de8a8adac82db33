"""
Memorization of label noise
===========================

A net learns the true pattern first, and then memorizes the incorrect labels. Here 40% of the
digits' training labels are incorrect. The clean test labels are used only for the plot.
"""

# %%
# Train the same net on its own and inside :class:`~sklearn_lgd.LGDClassifier`.

import matplotlib.pyplot as plt
import torch
from matplotlib.ticker import PercentFormatter
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from skorch.dataset import Dataset
from skorch.helper import predefined_split

from sklearn_lgd import LGDClassifier, MLPNet, NoiseInjector

X, y = load_digits(return_X_y=True)
X, X_test, y_true, y_test = train_test_split(X.astype("float32"), y, stratify=y, random_state=0)
y = NoiseInjector(rate=0.4, random_state=0).fit_transform(y_true)

torch.manual_seed(0)
plain = MLPNet(train_split=predefined_split(Dataset(X_test, y_test))).fit(X, y)
model = LGDClassifier(MLPNet(), random_state=0).fit(X, y)

# %%
# On the right are the training labels of the lowest quality.

figure = plt.figure(figsize=(9, 3.3), layout="constrained")
left, right = figure.subfigures(1, 2, wspace=0.04)

left.suptitle("Digits with 40% incorrect labels")
ax = left.subplots()
ax.axhline(model.score(X_test, y_test), linewidth=2, label="LGDClassifier, final model")
ax.plot(plain.history[:, "epoch"], plain.history[:, "valid_acc"], "C1", label="The net on its own")
ax.set(xlabel="Epoch", ylabel="Test accuracy", ylim=(0.5, 1))
ax.yaxis.set_major_formatter(PercentFormatter(1))
ax.spines[["top", "right"]].set_visible(False)
ax.legend(loc="lower left", frameon=False, fontsize="small")

right.suptitle("Label issues: given → suggested")
for ax, index in zip(right.subplots(3, 5).flat, model.label_issue_indices_, strict=False):
    ax.imshow(X[index].reshape(8, 8), cmap="gray_r")
    ax.set(xticks=[], yticks=[], xlabel=f"{y[index]} → {model.suggested_labels_[index]}")
plt.show()
