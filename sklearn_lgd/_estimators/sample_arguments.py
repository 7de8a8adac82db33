"""Convert a per-sample argument to NumPy, find its missing values, and align it with X and y."""

import sys
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse


class Column(NamedTuple):
    """A per-sample argument. ``values`` has an entry for each False in ``is_missing``."""

    values: NDArray[Any]
    is_missing: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class SampleAxis:
    """The number of samples, and the pandas indexes of ``X`` and ``y`` where they have one."""

    count: int
    X_index: Any = None
    y_index: Any = None

    def check_index(self, name: str, argument: Any) -> None:
        """Raise if the index of `argument` contradicts matching its samples by position."""
        index = get_index(argument)
        if index is not None and self.y_index is not None:
            is_aligned, reference = index.equals(self.y_index), "y"
        else:
            is_aligned, reference = not _is_reordered(index, self.X_index), "X"
        if not is_aligned:
            raise ValueError(
                f"{name} and {reference} have different indexes, but samples are matched by "
                f"position. Pass {name}.reindex({reference}.index), or {name}.to_numpy() if it is "
                f"in the order of {reference}."
            )


def create_sample_axis(X: Any, y: Any, sample_count: int) -> SampleAxis:
    """Return the axis that other arguments are aligned with. Raises if `y` reorders `X`."""
    indexes = get_index(X), get_index(y)
    # pandas gives a RangeIndex to any converted array, so it does not identify the samples.
    if not any(hasattr(index, "step") and index.name is None for index in indexes):
        check_same_order(X, y)
    return SampleAxis(sample_count, *indexes)


def check_same_order(X: Any, y: Any) -> None:
    """Raise if `X` and `y` have one pandas index in different orders."""
    if _is_reordered(get_index(X), get_index(y)):
        raise ValueError(
            "X and y have the same index in different orders, but samples are matched by "
            "position. Pass y.loc[X.index]."
        )


def read_sample_argument(
    name: str,
    argument: Any,
    axis: SampleAxis | None = None,
    *,
    missing_label: Any = None,
    aligns_on_index: bool = False,
) -> Column:
    """Return the one-dimensional `argument` in the order of `axis`, or raise a ValueError.

    None, NaN, nulls, masked entries and `missing_label` are missing values. With
    `aligns_on_index`, a pandas object may cover any part of the index of ``y``, in any order.
    """
    column = _convert_to_column(name, argument, missing_label)
    if axis is None:
        return column
    if aligns_on_index and (index := get_index(argument)) is not None:
        sample_indices = _find_sample_indices(name, index, axis)[~column.is_missing]
        is_missing = np.ones(axis.count, dtype=bool)
        is_missing[sample_indices] = False
        return Column(column.values[np.argsort(sample_indices)], is_missing)
    if len(column.is_missing) != axis.count:
        remedy = " Use None or NaN for a missing entry, or pass a Series on part of the index of y."
        raise ValueError(
            f"{name} must have one entry for each sample: it has {len(column.is_missing)} entries, "
            f"but y has {axis.count}.{remedy if aligns_on_index else ''}"
        )
    axis.check_index(name, argument)
    return column


def convert_to_array(argument: Any) -> NDArray[Any]:
    """Return `argument` as an array on the host. A masked array keeps its mask."""
    if isinstance(argument, torch.Tensor):
        has_numpy_dtype = argument.dtype != torch.bfloat16
        return (argument if has_numpy_dtype else argument.float()).numpy(force=True)
    if np.ma.isMaskedArray(argument):
        return argument
    array = np.asarray(argument)
    # NumPy converts all items of a list to strings if any item is a string.
    if array.dtype.kind == "T" or (array.dtype.kind == "U" and isinstance(argument, list | tuple)):
        return np.array(argument, dtype=object)
    return array


def get_index(argument: Any) -> Any:
    """Return the index of a pandas object, and None for any other container."""
    return argument.index if hasattr(argument, "iloc") else None


def _convert_to_column(name: str, argument: Any, missing_label: Any) -> Column:
    values, is_missing = _drop_nulls(name, argument)
    is_marked = _find_missing_values(values)
    if missing_label is not None:
        # The comparison with pandas.NA has no truth value.
        is_marked[~is_marked] = _find_marker(values[~is_marked], missing_label)
    if is_marked.any():
        is_missing[~is_missing], values = is_marked, values[~is_marked]
    if values.dtype == object and all(
        issubclass(value_type, Real | np.bool_) for value_type in set(map(type, values))
    ):
        values = np.array(values.tolist())
    return Column(values, is_missing)


def _drop_nulls(name: str, argument: Any) -> Column:
    """Apply the container's own null mask, so that nulls do not change the dtype of the values."""
    shape = getattr(argument, "shape", ())
    if len(shape) == 1 and hasattr(argument, "isna"):
        is_null = np.array(argument.isna(), dtype=bool)
        return Column(np.asarray(getattr(argument, "array", argument)[~is_null]), is_null)
    if len(shape) == 1 and hasattr(argument, "drop_nulls"):
        return Column(argument.drop_nulls().to_numpy(), np.array(argument.is_null(), dtype=bool))
    if not sparse.issparse(argument) and tuple(shape[1:]) in [(), (1,)]:
        array = convert_to_array(argument)
        if array.ndim > 0 and array.shape[1:] in [(), (1,)]:
            return Column(np.ma.compressed(array), np.ma.getmaskarray(array).flatten())
        shape = array.shape
    remedy = (
        " Multi-label, one-hot and sparse targets are not supported. If each column holds one "
        "annotator's labels, call fit(X, aggregate_votes(votes), votes=votes)."
    )
    raise ValueError(
        f"{name} should be a 1d array with one entry per sample; got {type(argument).__name__} of "
        f"shape {tuple(shape)}.{remedy if name == 'y' and len(shape) > 1 else ''}"
    )


def _find_missing_values(values: NDArray[Any]) -> NDArray[np.bool_]:
    if values.dtype != object:
        return values != values
    # pandas is optional. Its NA has no truth value, and exists only once pandas is imported.
    if pandas := sys.modules.get("pandas"):
        return pandas.isna(values)
    return np.equal(values, np.array(None)) | (values != values)


def _find_marker(values: NDArray[Any], missing_label: Any) -> NDArray[np.bool_]:
    if not np.isscalar(missing_label):
        raise ValueError(f"missing_label must be one label or None; got {missing_label!r}.")
    # An array of strings stores the marker -1 as "-1".
    return (values == missing_label) | (values == str(missing_label))


def _is_reordered(index: Any, other_index: Any) -> bool:
    if index is None or other_index is None or len(index) != len(other_index):
        return False
    if index.nlevels != other_index.nlevels or index.equals(other_index):
        return False
    return bool(index.isin(other_index).all())


def _find_sample_indices(name: str, index: Any, axis: SampleAxis) -> NDArray[np.intp]:
    """Return the position on `axis` of each entry of `index`."""
    reference_index = axis.X_index if axis.y_index is None else axis.y_index
    if reference_index is not None and index.equals(reference_index):
        return np.arange(axis.count)
    if axis.y_index is None:
        # Even a sorted index is ambiguous: a pipeline's transformer drops the index of X, and
        # cross-validation renumbers the positions.
        reason = "is a Series" if axis.X_index is None else "and X have different indexes"
        raise ValueError(
            f"{name} {reason}, and y has no index to align it with. Pass y as a Series, or {name} "
            f"as an array of {axis.count} entries in the order of y."
        )
    # Such entries also come from cross-validation, but that looks the same as a wrong index.
    unknown_entries = index[~index.isin(axis.y_index)]
    if len(unknown_entries):
        raise ValueError(
            f"{len(unknown_entries)} entries of the index of {name} are not in the index of y, "
            f"such as {unknown_entries[:3].tolist()}. Check that both use the same index. "
            "Searches and cross-validation only split a parameter that is aligned with y, so give "
            f"them {name}.reindex(y.index)."
        )
    sample_indices = axis.y_index.get_indexer_for(index)
    if not index.is_unique or len(sample_indices) != len(index):
        raise ValueError(
            f"{name} cannot be aligned with y, because entries of its index are repeated in "
            f"{'y' if index.is_unique else name}. Use a unique index, or pass an array like y."
        )
    return np.asarray(sample_indices)
