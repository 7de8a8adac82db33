"""Convert the arguments in ``data`` to the containers and class names that users have."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl
import torch
from hypothesis import strategies as st

from tests.common.data import LazyDataset
from tests.invariants.data import LABEL_ARGUMENTS

CONTAINERS = ("pandas", "polars", "tensor", "list", "array")
#: Each has the sort order of the class indices, and a marker of the same type.
CLASS_NAMES = {(0, 1, 2): -1, (-7, 10, 300): 0, ("ant", "bee", "cat"): "unknown"}


@dataclass(frozen=True)
class Format:
    """The container of each argument, the class names, and the value of a missing label."""

    containers: dict = field(default_factory=dict)
    class_names: tuple = (0, 1, 2)
    missing_value: object = None

    @property
    def missing_label(self):
        return None if pd.isna(self.missing_value) else self.missing_value

    def convert_arguments(self, arguments):
        converted = {name: self.convert_argument(name, arguments[name]) for name in arguments}
        if isinstance(verified_labels := converted.get("verified_labels"), pd.Series):
            # A Series is aligned on the index of y, so it may be incomplete and in any order.
            is_indexed = isinstance(converted["y"], pd.Series)
            converted["verified_labels"] = (
                verified_labels.dropna().sort_index() if is_indexed else verified_labels.array
            )
        return converted

    def convert_argument(self, name, values):
        if name in LABEL_ARGUMENTS:
            values = np.array([*self.class_names, self.missing_value], dtype=object)[values]
        match self.containers.get(name, "array"):
            case "list":
                return values.tolist()
            case "pandas":
                index = np.random.default_rng(0).permutation(len(values))
                container = pd.Series if values.ndim == 1 else pd.DataFrame
                return container(values, index).infer_objects()
            case "polars":
                rows = np.where(pd.isna(values), None, values).tolist()
                if name == "X":
                    return pl.DataFrame(values)
                return pl.Series(rows) if values.ndim == 1 else pl.DataFrame(rows, orient="row")
            case "tensor" if values.dtype != object:
                return torch.tensor(values)
            case "tensor" if not isinstance(self.class_names[0], str):
                return torch.tensor(values.astype(float))
            case "dataset":
                return LazyDataset(values.__getitem__, np.zeros(len(values), dtype=int))
        return values

    def encode_labels(self, labels):
        """Return the index of each label in ``class_names``."""
        return np.array([self.class_names.index(label) for label in labels])


@st.composite
def draw_formats(draw, names, has_marker=True):
    """Draw a format with an independent container for each argument in ``names``."""
    containers = {name: draw(st.sampled_from(CONTAINERS)) for name in names}
    class_names = draw(st.sampled_from(list(CLASS_NAMES)))
    missing_values = [None, np.nan, *[CLASS_NAMES[class_names]] * has_marker]
    return Format(containers, class_names, draw(st.sampled_from(missing_values)))
