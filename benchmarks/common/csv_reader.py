"""CSV files with ``split``, ``label``, optionally ``noisy_label``, and features."""

import csv
import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.dataset import DataError, Labels, NoisyDataset

RESERVED_COLUMNS = ("split", "label", "noisy_label", "text")
MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "null", "?")
# Numbers in an ambiguous format, such as 1,5 or $1,200 or (3) or 12 %.
FORMATTED_NUMBER = r"[-+−($€£'\s]*\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[-%)$€£\s]*"  # noqa: RUF001


def read_csv(path: Path) -> NoisyDataset:
    """Read a comma-separated UTF-8 file, gzipped if its name ends in ``.gz``.

    ``X`` and ``X_test`` are frames of the feature columns, each of numbers or strings.
    """
    try:
        return _parse_table(_read_cells(path))
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from error
    except (DataError, csv.Error, gzip.BadGzipFile, EOFError) as error:
        raise DataError(f"{path}: {error}") from error


def _read_cells(path: Path) -> pd.DataFrame:
    """Return the stripped cells under their column names, indexed by line number."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, skipinitialspace=True)
        lines = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        rows = {line: row for line, row in lines if any(row)}
    header = _check_header(rows.pop(min(rows)) if rows else [])
    for line, row in rows.items():
        if len(row) < len(header) or any(row[len(header) :]):
            raise DataError(f"line {line} has {len(row)} cells, but the header has {len(header)}.")
        del row[len(header) :]
    cells = pd.DataFrame(list(rows.values()), list(rows), header, dtype=str)
    # An unnamed column is a saved index, which would leak the sample order.
    return cells.drop(columns="", errors="ignore")


def _check_header(cells: list[str]) -> list[str]:
    normalized = [re.sub(r"[\s-]", "_", cell.lower()) for cell in cells]
    names = [
        t if t in RESERVED_COLUMNS else cell for t, cell in zip(normalized, cells, strict=True)
    ]
    if not {"split", "label"} <= set(names):
        raise DataError(
            "the first line must name the columns 'split' and 'label', separated by "
            f"commas, but it is {','.join(cells)[:80]!r}. Remove any lines above the "
            "header, and use no other separator."
        )
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise DataError(f"more than one column is named {min(repeated)!r}.")
    while not names[-1]:
        names.pop()
    return names


def _parse_table(cells: pd.DataFrame) -> NoisyDataset:
    split = cells.pop("split").str.lower()
    _reject_cells(split, ~split.isin(["train", "test"]), "it must be 'train' or 'test'")
    if split.nunique() < 2:
        raise DataError("it needs both 'train' and 'test' rows.")
    train = (split == "train").to_numpy()
    clean = cells.pop("label")
    given = (cells.pop("noisy_label") if "noisy_label" in cells else clean)[train]
    y_clean, y, classes = _encode_labels(clean, given)
    X = pd.DataFrame({name: _parse_feature(cells[name]) for name in cells})
    if X.empty:
        raise DataError("it has no feature columns.")
    return NoisyDataset(X[train], y, y_clean[train], X[~train], y_clean[~train], classes)


def _encode_labels(clean: pd.Series, given: pd.Series) -> tuple[Labels, Labels, tuple[str, ...]]:
    for column in (clean, given):
        _reject_cells(column, _is_missing(column), "every row needs a label")
    first_variant = clean.groupby(clean.str.lower()).transform("first")
    _reject_cells(clean, clean != first_variant, "another class differs only in letter case")
    if pd.to_numeric(clean, errors="coerce").notna().all():
        # Compare numerically: 1 and 1.0 are one class, and 10 sorts after 9.
        keys = [pd.to_numeric(column, errors="coerce") for column in (clean, given)]
    else:
        keys = [clean, given]
    _reject_cells(given, ~keys[1].isin(keys[0]), "no row has that as its 'label'")
    classes, first, y_clean = np.unique(keys[0], return_index=True, return_inverse=True)
    if len(classes) < 2:
        raise DataError("it needs at least two classes.")
    return y_clean, np.searchsorted(classes, keys[1]), tuple(clean.iloc[first])


def _parse_feature(cells: pd.Series) -> pd.Series:
    if cells.name == "text":
        return cells
    missing = _is_missing(cells)
    numbers = pd.to_numeric(cells.mask(missing), errors="coerce").astype(float)
    finite = np.isfinite(numbers)
    if 2 * (finite | cells.str.fullmatch(FORMATTED_NUMBER)).sum() < (~missing).sum():
        return cells.mask(missing)
    advice = "in a column of numbers, write them like -1234.5 or leave the cell empty"
    _reject_cells(cells, ~finite & ~missing, advice)
    return numbers


def _is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(MISSING_VALUES)


def _reject_cells(cells: pd.Series, is_invalid: pd.Series, reason: str) -> None:
    if is_invalid.any():
        line = is_invalid.idxmax()
        raise DataError(f"line {line} has {cells[line]!r} as {cells.name!r}; {reason}.")
