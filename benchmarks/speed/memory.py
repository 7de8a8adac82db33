"""The extra memory of a default fit on a million memory-mapped samples with 1,000 classes."""

import os
import re
from concurrent.futures import Future, ProcessPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.common.command import parse_device
from benchmarks.common.models import build_mlp_net
from benchmarks.speed.timing import Settings
from benchmarks.speed.workloads import generate_dataset
from sklearn_lgd import LGDClassifier


def read_anonymous_bytes(pid: int) -> int:
    """Return the resident memory of process ``pid`` that no file backs. Requires Linux."""
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def poll_peak_bytes(future: Future[Any], pid: int) -> int:
    """Return the peak anonymous memory of process ``pid`` until ``future`` is done."""
    peak = read_anonymous_bytes(pid)
    while wait([future], timeout=0.005).not_done:
        peak = max(peak, read_anonymous_bytes(pid))
    future.result()
    return peak


def _fit_from_file(model: LGDClassifier, path: Path, y: Any) -> None:
    model.fit(np.load(path, mmap_mode="r"), y)


def measure_memory(settings: Settings) -> dict[str, float]:
    """Fit in a new process, and subtract its memory after imports from its peak."""
    data = generate_dataset(settings.scale_count(1_000_000), (32,), n_classes=1000)
    params = {"module__hidden": (32,), "lr": 0.01, "batch_size": 512, "max_epochs": 2}
    model = LGDClassifier(build_mlp_net(data, device=settings.device, **params), random_state=0)
    with TemporaryDirectory() as directory, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        np.save(path := Path(directory, "X.npy"), data.X)
        pool.submit(parse_device, settings.device).result()
        pid = pool.submit(os.getpid).result()
        initial_bytes, start = read_anonymous_bytes(pid), settings.read_clock()
        peak_bytes = poll_peak_bytes(pool.submit(_fit_from_file, model, path, data.y), pid)
    return {
        "extra_mb": (peak_bytes - initial_bytes) // 10**6,
        "seconds": settings.read_clock() - start,
    }
