"""A softmax for many short rows, on which it is several times faster than SciPy's."""

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the probabilities of each row, in the precision of ``logits``."""
    # NumPy reduces along the first axis much faster than along a short last one.
    columns = np.array(logits.T, order="C")
    columns -= columns.max(axis=0)
    np.exp(columns, out=columns)
    columns /= columns.sum(axis=0)
    return columns.T
