"""
Digits with 40% incorrect labels
================================

One net, trained three ways on scikit-learn's digits after 40% of the training
labels were replaced by incorrect ones. Only the test labels are clean.
"""

# %%
# Corrupt the training labels.

# sphinx_gallery_thumbnail_path = "images/overview.png"
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit
from torch import nn

from sklearn_lgd import LGDClassifier, NoiseInjector

X, y = load_digits(return_X_y=True)
X = (X / 16).astype("float32")
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
y_noisy = NoiseInjector(rate=0.4, random_state=0).fit_transform(y_train)
is_incorrect = y_noisy != y_train
print(f"{is_incorrect.sum()} of {len(y_train)} training labels are incorrect.")

# %%
# An ordinary skorch net, with the same initial weights for each method.


def make_net(**params: object) -> NeuralNetClassifier:
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Linear(64, 256),
        nn.ReLU(),
        nn.Linear(256, 256),
        nn.ReLU(),
        nn.Linear(256, 10),
    )
    return NeuralNetClassifier(
        module,
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        lr=1e-3,
        max_epochs=150,
        iterator_train__shuffle=True,
        verbose=0,
        **params,
    )


# %%
# Trained to the end, the net memorizes the incorrect labels. Early stopping holds out a
# tenth of the samples, whose labels are as noisy as the rest. LGD trains on every sample.

last_epoch = make_net(train_split=None).fit(X_train, y_noisy)

early_stopping = make_net(
    train_split=ValidSplit(0.1, stratified=True, random_state=0),
    callbacks=[EarlyStopping("valid_acc", patience=10, lower_is_better=False, load_best=True)],
).fit(X_train, y_noisy)

lgd = LGDClassifier(make_net(train_split=None), random_state=0).fit(X_train, y_noisy)

print("Test accuracy")
print(f"  last epoch      {last_epoch.score(X_test, y_test):.1%}")
print(f"  early stopping  {early_stopping.score(X_test, y_test):.1%}")
print(f"  LGDClassifier   {lgd.score(X_test, y_test):.1%}")

# %%
# The same fit reports label issues.

issue_indices = lgd.label_issue_indices_
print(f"LGD reports {len(issue_indices)} issues; {is_incorrect[issue_indices].sum()} are real.")
print(f"The estimated noise rate is {lgd.noise_rate_:.0%}.")
