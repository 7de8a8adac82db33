"""Look up labels in an array of classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def find_class_indices(
    name: str, labels: NDArray[Any], classes: NDArray[Any], remedy: str = ""
) -> NDArray[np.int64]:
    """Return the index of each of `labels` in `classes`, which may be in any order.

    An unknown label raises a ValueError that names the parameter `name` and ends with `remedy`.
    """
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    is_object = labels.dtype == object
    distinct_labels = labels if is_object else np.unique(labels)
    indices = np.array([index_by_label.get(label, -1) for label in distinct_labels.tolist()])
    if unknown_labels := list(dict.fromkeys(distinct_labels[indices < 0].tolist())):
        raise ValueError(
            f"{name} holds {unknown_labels[:5]}, but the classes are "
            f"{np.array2string(classes, separator=', ', threshold=20)}. {remedy}".rstrip()
        )
    indices = indices.astype(np.int64)
    return indices if is_object else indices[np.searchsorted(distinct_labels, labels)]
