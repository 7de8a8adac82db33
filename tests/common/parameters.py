"""Parametrization for code that both classifiers inherit."""

from itertools import cycle

import pytest

from sklearn_lgd import AbstainingClassifier, LGDClassifier

CLASSIFIER_CLASSES = (LGDClassifier, AbstainingClassifier)


def alternate_classifiers(name, values):
    """Parametrize ``name``, and run each value with one classifier instead of both.

    Use it only for conversions of the input that do not depend on the classifier.
    """
    cases = list(zip(cycle(CLASSIFIER_CLASSES), values))
    return pytest.mark.parametrize(("classifier_class", name), cases, indirect=["classifier_class"])
