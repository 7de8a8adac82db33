"""The blocks of covariates of the posterior regression: the input features, and the votes.

Each block is a centered vector of a fixed length, which is the prior standard deviation of its
term. One block of many columns therefore cannot outweigh the other.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from .feature_scaling import (
    REFERENCE_SAMPLE_COUNT,
    TAIL_FRACTION,
    FeatureReader,
    compute_batch_size,
)
from .votes import Votes

_FEATURE_PRIOR_SCALE = 2.5
_VOTE_PRIOR_SCALE = 2.0
_MAX_BLOCK_SIZE = 512


def create_covariate_reader(
    read_features: FeatureReader | None, votes: Votes | None, given_labels: np.ndarray
) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Return a map from sample indices, in any order, to the blocks that are not ``None``."""
    readers = []
    if read_features is not None:
        readers.append(_create_feature_block(read_features, len(given_labels)))
    if votes is not None and len(votes.labels):
        readers.append(_create_vote_block(votes, given_labels))
    return lambda indices: [read(indices) for read in readers]


def _create_feature_block(read_features: FeatureReader, sample_count: int) -> FeatureReader:
    """Scale each column by its own range, so that the block does not depend on their units."""
    reference_indices = np.arange(0, sample_count, -(-sample_count // REFERENCE_SAMPLE_COUNT))
    reference, quantiles = read_features(reference_indices), [TAIL_FRACTION, 0.5, 1 - TAIL_FRACTION]
    low, center, high = np.quantile(reference.astype(float), quantiles, axis=0, method="nearest")
    sketch = _create_sketch(len(center))

    def read_batch(indices: np.ndarray) -> np.ndarray:
        # Clipping limits outliers, and turns a sparse column, whose range is 0, into its sign.
        with np.errstate(all="ignore"):
            scaled = ((read_features(indices) - center) / (high - low)).clip(-1, 1)
        return normalize(np.nan_to_num(scaled, copy=False) @ sketch)

    def read_unit_vectors(indices: np.ndarray) -> np.ndarray:
        distinct_indices, inverse = np.unique(indices, return_inverse=True)
        batches = gen_batches(len(distinct_indices), compute_batch_size(len(center)))
        return np.vstack([read_batch(distinct_indices[batch]) for batch in batches])[inverse]

    mean = read_unit_vectors(reference_indices).mean(axis=0)
    return lambda indices: _FEATURE_PRIOR_SCALE * (read_unit_vectors(indices) - mean)


def _create_vote_block(votes: Votes, given_labels: np.ndarray) -> FeatureReader:
    """Encode each pair of an annotator and a class, less what the given label implies."""
    pair_ids = votes.labels.astype(np.int64) * votes.annotator_count + votes.annotator_indices
    columns = np.unique_inverse(pair_ids).inverse_indices
    shape = len(given_labels), int(columns.max()) + 1
    one_hot = sparse.csr_array((np.ones(len(columns)), (votes.sample_indices, columns)), shape)
    vectors = normalize(one_hot @ _create_sketch(shape[1]))
    strata = np.unique_inverse(given_labels).inverse_indices
    averaging = sparse.csr_array((1 / np.bincount(strata)[strata], (strata, np.arange(shape[0]))))
    means = averaging @ vectors
    return lambda indices: _VOTE_PRIOR_SCALE * (vectors[indices] - means[strata[indices]]).toarray()


def _create_sketch(column_count: int) -> sparse.csr_array:
    """Return a count sketch, which keeps inner products on average, and exactly for few columns."""
    rng, columns = np.random.default_rng(0), np.arange(column_count)
    signs = rng.choice([-1.0, 1.0], column_count)
    return sparse.csr_array((signs, (columns, rng.permutation(columns) % _MAX_BLOCK_SIZE)))
