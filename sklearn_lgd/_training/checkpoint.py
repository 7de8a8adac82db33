"""Atomic checkpoint files, one for each training run of a fit."""

import os
import uuid
from pathlib import Path
from typing import Any

import torch


class CheckpointStore:
    """The files of the fit with this ``key``, in a directory that other fits may share.

    A resumed fit repeats its computation from the start, and each run continues from its file.
    Each file holds the fit's seed, because concurrent fits with ``random_state=None`` can have
    the same key.
    """

    def __init__(self, directory: str | os.PathLike[str], key: str, seed: int) -> None:
        self._directory = Path(directory)
        self._prefix = f"sklearn-lgd-{key}"
        self._directory.mkdir(parents=True, exist_ok=True)
        first_file = self._read_file(0)
        #: The seed of the fit that is being resumed, or ``seed`` if there is none.
        self.seed: int = seed if first_file is None else first_file["seed"]

    def load(self, run_index: int) -> dict[str, Any] | None:
        """Return the last saved state of a run, if any."""
        content = self._read_file(run_index)
        return content["state"] if content is not None and content["seed"] == self.seed else None

    def save(self, run_index: int, state: dict[str, Any]) -> None:
        """Replace the saved state of a run; a process that is killed leaves the previous one."""
        temporary_path = self._directory / f"{self._prefix}-{uuid.uuid4().hex}.tmp"
        with temporary_path.open("wb") as file:
            torch.save({"seed": self.seed, "state": state}, file, pickle_protocol=5)
            file.flush()
            os.fsync(file.fileno())
        try:
            temporary_path.replace(self._get_path(run_index))
        except FileNotFoundError:
            return  # A concurrent fit with the same key finished, and deleted the file.

    def delete_files(self) -> None:
        """Delete this fit's files, including those that a killed process left incomplete."""
        for path in self._directory.glob(f"{self._prefix}-*"):
            path.unlink(missing_ok=True)

    def _get_path(self, run_index: int) -> Path:
        return self._directory / f"{self._prefix}-{run_index}.pt"

    def _read_file(self, run_index: int) -> dict[str, Any] | None:
        try:
            return torch.load(self._get_path(run_index), map_location="cpu", weights_only=False)
        except FileNotFoundError:
            return None
