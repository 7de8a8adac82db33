"""Results in an append-only JSON Lines file, each with a hash of the code that produced it."""

import ast
import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from filelock import FileLock

import sklearn_lgd

RESULTS_DIRECTORY = Path(__file__).parents[1] / "results"
LOCK_DIRECTORY = Path(__file__).parents[2] / ".cache" / "benchmarks" / "locks"
#: Modules and subpackages that no benchmark executes.
UNHASHED_MODULES = {"_displays", "theory.py", "migration.py"}
_DOCUMENTED_NODES = (ast.Module, ast.ClassDef, ast.FunctionDef)
type Record = Mapping[str, Any]


@cache
def compute_code_hash(package: Path = Path(sklearn_lgd.__file__).parent) -> str:
    """Hash the syntax trees in ``package``, ignoring docstrings, comments and formatting."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if UNHASHED_MODULES.isdisjoint(path.relative_to(package).parts):
            tree = ast.parse(path.read_bytes())
            for node in ast.walk(tree):
                if isinstance(node, _DOCUMENTED_NODES) and ast.get_docstring(node) is not None:
                    del node.body[0]
            digest.update(ast.unparse(tree).encode())
    return digest.hexdigest()[:12]


class ResultStore:
    """Records identified by the fields in ``key``. Several processes can share one file.

    A record is current if it is a baseline's, or if its ``code_hash`` is that of the imported
    package. Other records are never returned, so their jobs run again.
    """

    def __init__(self, path: Path, key: Sequence[str] = ("case", "method", "seed")):
        self.path, self.key = path, tuple(key)
        self.code_hash = compute_code_hash()

    def append_record(self, record: Record, *, is_baseline: bool = False) -> None:
        line = json.dumps({**record, "is_baseline": is_baseline, "code_hash": self.code_hash})
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.get_lock("file"), self.path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")

    def read_records(self) -> dict[tuple[Any, ...], Record]:
        """Return the latest current record of each key."""
        with self.get_lock("file"):
            lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        return {
            self.get_key(record): record
            for record in map(json.loads, lines)
            if record.get("is_baseline") or record.get("code_hash") == self.code_hash
        }

    def read_frame(self) -> pd.DataFrame:
        """Return the current records, one a row."""
        records = list(self.read_records().values())
        return pd.DataFrame(records, columns=None if records else self.key)

    def get_key(self, record: Record) -> tuple[Any, ...]:
        return tuple(record[field] for field in self.key)

    def get_lock(self, name: object) -> FileLock:
        return FileLock(LOCK_DIRECTORY / joblib.hash(repr((str(self.path.resolve()), name))))
