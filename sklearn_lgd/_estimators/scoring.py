"""The accuracy that the classifiers' ``score`` methods return."""

from typing import Any

from sklearn.metrics import accuracy_score

from .labels import UNLABELED, encode_labels
from .sample_arguments import SampleAxis, convert_to_array
from .training_data import read_complete_argument


def score_labeled_samples(
    y: Any, y_pred: Any, sample_weight: Any = None, missing_label: Any = None
) -> float:
    """Return the accuracy of `y_pred` on the samples that have a label in `y`."""
    classes, labels = encode_labels(y, missing_label)
    y_pred, is_labeled = convert_to_array(y_pred), labels != UNLABELED
    if len(y_pred) != len(labels):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: X has "
            f"{len(y_pred)} and y has {len(labels)}."
        )
    if sample_weight is not None:
        axis = SampleAxis(len(labels))
        sample_weight = read_complete_argument("sample_weight", sample_weight, axis)[is_labeled]
    y_true = classes[labels[is_labeled]]
    return accuracy_score(y_true, y_pred[is_labeled], sample_weight=sample_weight)
