"""The checkpoint files of one fit."""

import os
import pickle
import shutil
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock


class CheckpointStore:
    """A directory that one fit at a time locks, with a header and the state of each training run.

    A resumed fit repeats its computation from the start, and each run continues from its state.
    A run's history is appended to a log, so the bytes written are linear in the epochs.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.lock = FileLock(directory / "lock")
        #: The number of history rows in each run's log, and their size in bytes.
        self._log_sizes: dict[int, tuple[int, int]] = {}

    def load_header(self) -> dict[str, Any] | None:
        """Return the header, or ``None`` if there is no state to resume."""
        return self._read_file("header") if (self.directory / "0.pt").exists() else None

    def save_header(self, header: dict[str, Any]) -> None:
        """Store the values that all runs of the fit share."""
        self._write_file("header", header)

    def load(self, run_index: int) -> dict[str, Any] | None:
        """Return the last saved state of a run, if any."""
        if (state := self._read_file(str(run_index))) is None:
            return None
        row_count, _ = self._log_sizes[run_index] = state.pop("log_size")
        with (self.directory / f"{run_index}.log").open("rb") as file:
            return state | {"history": [pickle.load(file) for _ in range(row_count)]}

    def save(self, run_index: int, state: dict[str, Any]) -> None:
        """Replace the saved state of a run; a process that is killed leaves the previous one."""
        history = state["history"]
        row_count, byte_count = self._log_sizes.get(run_index, (0, 0))
        with (self.directory / f"{run_index}.log").open("ab") as file:
            file.truncate(byte_count)
            byte_count += sum(file.write(pickle.dumps(row)) for row in history[row_count:])
            file.flush()
            os.fsync(file.fileno())
        log_size = len(history), byte_count
        self._write_file(str(run_index), state | {"history": None, "log_size": log_size})
        self._log_sizes[run_index] = log_size

    def close(self, is_finished: bool) -> None:
        """Release the lock, and delete the directory unless a later fit can resume from it."""
        if is_finished:
            (self.directory / "0.pt").unlink(missing_ok=True)
        is_resumable = (self.directory / "0.pt").exists()
        self.lock.release()
        if not is_resumable:
            shutil.rmtree(self.directory, ignore_errors=True)

    def _write_file(self, name: str, content: dict[str, Any]) -> None:
        temporary_path = self.directory / "incomplete.tmp"
        try:
            with temporary_path.open("wb") as file:
                torch.save(content, file, pickle_protocol=5)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(self.directory / f"{name}.pt")
        finally:
            temporary_path.unlink(missing_ok=True)

    def _read_file(self, name: str) -> dict[str, Any] | None:
        path = self.directory / f"{name}.pt"
        return torch.load(path, map_location="cpu", weights_only=False) if path.exists() else None
