"""Results in an append-only JSON Lines file, each with its version and provenance."""

import json
import platform
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import joblib
import pandas as pd
from filelock import FileLock

import sklearn_lgd

type Record = Mapping[str, Any]
type Role = Literal["ours", "baseline", "oracle"]

#: The ``results_version`` of the package's methods. Increment it when their outputs change.
RESULTS_VERSION = 4
#: The ``results_version`` of the baselines and oracles, which do not depend on the package.
REFERENCE_VERSION = 0
RESULTS_DIRECTORY = Path(__file__).parents[1] / "results"
LOCK_DIRECTORY = Path(__file__).parents[2] / ".cache" / "benchmarks" / "locks"


@cache
def get_provenance() -> dict[str, str]:
    """Return the imported package's commit, and the versions of Python and of the libraries."""
    command, directory = ["git", "describe", "--always", "--dirty"], sklearn_lgd.__path__[0]
    commit = subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout.strip()
    libraries = {name: version(name) for name in ("torch", "skorch", "scikit-learn", "cleanlab")}
    return {"commit": commit, "python": platform.python_version(), **libraries}


class ResultStore:
    """Records identified by the fields in ``key``. Several processes can share one file.

    Of the package's methods, only the records with ``results_version`` are returned.
    """

    def __init__(
        self,
        path: Path,
        key: Sequence[str] = ("case", "method", "seed"),
        results_version: int = RESULTS_VERSION,
    ):
        self.path, self.key, self.results_version = path, tuple(key), results_version

    def append_record(self, record: Record, role: Role = "ours") -> None:
        results_version = self.results_version if role == "ours" else REFERENCE_VERSION
        metadata = {"results_version": results_version, "provenance": get_provenance()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.get_lock("file"), self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({**record, **metadata}) + "\n")

    def read_records(self) -> dict[tuple[Any, ...], Record]:
        """Return the latest record of each key."""
        with self.get_lock("file"):
            lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        return {
            self.get_key(record): record
            for record in map(json.loads, lines)
            if record.get("results_version") in (REFERENCE_VERSION, self.results_version)
        }

    def read_frame(self) -> pd.DataFrame:
        """Return the latest records, one a row."""
        records = list(self.read_records().values())
        return pd.DataFrame(records, columns=None if records else self.key)

    def get_key(self, record: Record) -> tuple[Any, ...]:
        return tuple(record[field] for field in self.key)

    def get_lock(self, name: object) -> FileLock:
        return FileLock(LOCK_DIRECTORY / joblib.hash(repr((str(self.path.resolve()), name))))
