"""Group exact and near duplicates, in two passes over the features and O(n log n) time.

Exact duplicates have equal hashes. Near duplicates form a cluster that is both small and isolated
in a random projection of the scaled features. The isolation test prevents chaining where samples
are merely dense, as in few dimensions.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from sklearn.utils import gen_batches

from .._constants import Constants
from .feature_scaling import (
    REFERENCE_SAMPLE_COUNT,
    TAIL_FRACTION,
    FeatureReader,
    compute_batch_size,
    estimate_column_scales,
)

_PROJECTION_SIZE = 16
_TREE_COUNT = 4


def find_duplicate_groups(read_features: FeatureReader, n_samples: int) -> np.ndarray:
    """Return a group id for each sample, from 0 up, shared by exact and near duplicates.

    ``read_features(sample_indices)`` gets ascending indices and returns a 2-D array, which is
    not modified. The id of a sample does not depend on the order of the samples.
    """
    n_features = read_features(np.arange(1)).shape[1]
    batch_size = compute_batch_size(n_features)
    # A constant seed makes the groups a function of the features alone.
    rng = np.random.default_rng(0)
    hashes = _hash_samples(read_features, n_samples, n_features, batch_size, rng)
    _, distinct_indices, exact_groups = np.unique(hashes, return_index=True, return_inverse=True)
    if len(distinct_indices) == 1:
        return exact_groups
    points = _project_samples(read_features, distinct_indices, batch_size, rng)
    return _group_near_duplicates(points, rng)[exact_groups]


def _hash_samples(
    read_features: FeatureReader,
    n_samples: int,
    n_features: int,
    batch_size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    multipliers = rng.integers(2**64, size=n_features, dtype=np.uint64) | np.uint64(1)
    hashes = np.empty(n_samples, dtype=np.uint64)
    for batch in gen_batches(n_samples, batch_size):
        # Adding 0.0 copies the batch and replaces -0.0.
        features = np.add(read_features(np.arange(batch.start, batch.stop)), 0.0, dtype=np.float64)
        bits = features.view(np.uint64)
        # Small integers differ only in their high bits, which the multiplication would discard.
        bits ^= bits >> np.uint64(32)
        hashes[batch] = bits @ multipliers
    return hashes


def _project_samples(
    read_features: FeatureReader,
    sample_indices: np.ndarray,
    batch_size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Center, scale and project the samples. The first ``sample_indices`` set the scales."""
    reference = read_features(np.sort(sample_indices[:REFERENCE_SAMPLE_COUNT]))
    center, scales = estimate_column_scales(reference)
    projection = rng.normal(size=(len(scales), _PROJECTION_SIZE)) / scales[:, None]

    points = np.empty((len(sample_indices), _PROJECTION_SIZE))
    read_order = np.argsort(sample_indices)
    with np.errstate(invalid="ignore", over="ignore"):
        for batch in gen_batches(len(read_order), batch_size):
            offsets = read_order[batch]
            points[offsets] = (read_features(sample_indices[offsets]) - center) @ projection
    # Squared distances must be finite, whatever the features hold.
    limit = float(np.finfo(np.float32).max)
    return np.nan_to_num(points.clip(-limit, limit, out=points), copy=False)


def _group_near_duplicates(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Merge the isolated single-linkage clusters, at link distances that decrease geometrically."""
    edges, lengths = _find_neighbor_edges(points, rng)
    distance_scale = np.quantile(pdist(points[:REFERENCE_SAMPLE_COUNT]), TAIL_FRACTION)
    link_distance = Constants.max_duplicate_radius * distance_scale
    is_merged = np.zeros(len(lengths), dtype=bool)
    while (is_link := (lengths < link_distance) & ~is_merged).any():
        clusters = _label_components(edges[:, is_link], len(points))
        edge_clusters = clusters[edges]
        is_outgoing = edge_clusters[0] != edge_clusters[1]
        separations = np.full(clusters.max() + 1, distance_scale)
        for endpoint_clusters in edge_clusters:
            np.minimum.at(separations, endpoint_clusters[is_outgoing], lengths[is_outgoing])
        is_isolated = (
            _compute_radii(points, clusters) < Constants.max_duplicate_radius * separations
        )
        is_merged |= ~is_outgoing & is_isolated[edge_clusters[0]]
        link_distance *= Constants.max_duplicate_radius
    return _label_components(edges[:, is_merged], len(points))


def _find_neighbor_edges(
    points: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of consecutive leaves in randomly oriented k-d trees, and their distances.

    Unlike a radius query, this gives O(n) edges at any number of copies.
    """
    edges, lengths = [], []
    for _ in range(_TREE_COUNT):
        directions = rng.normal(size=(_PROJECTION_SIZE, _PROJECTION_SIZE // 2))
        order = KDTree(
            points @ directions, leafsize=1, compact_nodes=False, balanced_tree=False
        ).indices
        edges.append(np.stack([order[:-1], order[1:]]))
        for batch in gen_batches(len(order) - 1, compute_batch_size(_PROJECTION_SIZE)):
            steps = np.diff(points[order[batch.start : batch.stop + 1]], axis=0)
            lengths.append(np.sqrt(np.vecdot(steps, steps)))
    return np.hstack(edges), np.concatenate(lengths)


def _label_components(edges: np.ndarray, node_count: int) -> np.ndarray:
    graph = coo_array((np.ones(edges.shape[1], dtype=bool), edges), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _compute_radii(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return each cluster's root mean square distance from its centroid."""
    sizes = np.bincount(clusters)
    squared_distances = np.zeros(len(points))
    for coordinate in points.T:
        squared_distances += (
            coordinate - (np.bincount(clusters, coordinate) / sizes)[clusters]
        ) ** 2
    return np.sqrt(np.bincount(clusters, squared_distances) / sizes)
