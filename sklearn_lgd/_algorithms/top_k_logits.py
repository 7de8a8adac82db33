"""The logits of a few candidate classes per sample, so that many classes fit in memory."""

from dataclasses import dataclass, replace

import numpy as np

from .softmax import softmax

#: The number of candidate classes per sample.
TOP_K = 12
#: The columns of each sample's given label and, during selection, of its shifted label.
GIVEN, SHIFTED = 0, 1


@dataclass(frozen=True, eq=False)
class TopKLogits:
    """``logits[i, j]`` is the logit of class ``classes[i, j]``.

    Column 0 is the given label, or any class if the sample is unlabeled.
    """

    classes: np.ndarray
    logits: np.ndarray

    def __post_init__(self) -> None:
        # NumPy reduces many short rows several times faster in column-major order.
        object.__setattr__(self, "classes", np.asfortranarray(self.classes))
        object.__setattr__(self, "logits", np.asfortranarray(self.logits))

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, sample_indices: np.ndarray | slice) -> TopKLogits:
        return TopKLogits(self.classes[sample_indices], self.logits[sample_indices])

    @property
    def given_labels(self) -> np.ndarray:
        """The given label of each sample."""
        return self.classes[:, GIVEN].astype(np.intp)

    @property
    def predicted_labels(self) -> np.ndarray:
        """The class with the largest logit; the given label wins a tie."""
        return self.select_classes(self.logits)

    def select_classes(self, values: np.ndarray) -> np.ndarray:
        """Return the candidate class with the largest of ``values`` for each sample."""
        return self.classes[np.arange(len(values)), values.argmax(axis=1)].astype(np.intp)

    def compute_probabilities(self, inverse_temperature: float = 1.0) -> np.ndarray:
        """Return the softmax over each sample's candidate classes."""
        return softmax(self.logits * np.float32(inverse_temperature))

    def compute_prior(self) -> np.ndarray:
        """Return the softmax, in which no class is impossible."""
        return self.compute_probabilities() + np.finfo(np.float32).tiny ** 0.5

    def compute_posterior(self, likelihoods: np.ndarray) -> np.ndarray:
        """Return the softmax times ``likelihoods``, normalized: Bayes' rule."""
        joint = self.compute_prior() * likelihoods
        return joint / joint.sum(axis=1, keepdims=True)

    def scale(self, factor: float) -> TopKLogits:
        """Return a copy with the logits multiplied by ``factor``."""
        return replace(self, logits=self.logits * np.float32(factor))

    def add_offsets(self, class_offsets: np.ndarray) -> TopKLogits:
        """Return a copy with one offset per class added."""
        return replace(self, logits=self.logits + class_offsets[self.classes.T].T)

    def subtract_offsets(self, offsets: np.ndarray, column: int = GIVEN) -> TopKLogits:
        """Return a copy with one offset per sample subtracted from ``column``."""
        logits = self.logits.copy(order="F")
        logits[:, column] -= offsets
        return replace(self, logits=logits)


def select_top_k(
    logits: np.ndarray,
    given_labels: np.ndarray,
    shifted_labels: np.ndarray | None = None,
    is_voted: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``classes`` and ``logits`` of :class:`TopKLogits` for a batch of samples.

    The candidates are the given label, the shifted label if there is one, the classes with a
    vote, and the other classes with the largest logits.
    """
    class_count = logits.shape[1]
    dtype = np.min_scalar_type(class_count)
    if class_count <= TOP_K:
        classes = (np.arange(class_count, dtype=dtype)[:, None] + given_labels.astype(dtype)).T
        classes %= class_count
        if shifted_labels is not None:
            columns = (shifted_labels - given_labels) % class_count
            classes[np.arange(len(classes)), columns] = classes[:, SHIFTED]
            classes[:, SHIFTED] = shifted_labels
    else:
        labels = [given_labels] if shifted_labels is None else [given_labels, shifted_labels]
        fixed, other_count = np.column_stack(labels), TOP_K - len(labels)
        # NaN is ordered last, also after the negation of a logit of -inf.
        keys = -logits if is_voted is None else np.where(is_voted, -np.inf, -logits)
        np.put_along_axis(keys, fixed, np.nan, axis=1)
        others = keys.argpartition(other_count, axis=1)[:, :other_count]
        classes = np.column_stack([fixed, others]).astype(dtype)
    return classes, gather_logits(logits, classes)


def gather_logits(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the finite float32 logits of each sample's candidate ``classes``."""
    gathered = np.take_along_axis(logits, classes, axis=1).astype(np.float32, copy=False)
    # A probability of 0 has a logit of -inf, which would make an interpolation NaN.
    return gathered.clip(min=gathered.max(axis=1, keepdims=True) - 80)
