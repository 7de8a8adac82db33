"""The CPU time and memory of an audit of 50,000 samples with 747 simulated annotators."""

import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import softmax
lazy from cleanlab.multiannotator import get_label_quality_multiannotator

import sklearn_lgd
from benchmarks.common.results import Timer
from benchmarks.common.runner import Job
from benchmarks.votes.cases import compute_majority
from benchmarks.votes.methods import METHODS

CASE_NAME = "scale"
SAMPLE_COUNT, ANNOTATOR_COUNT, CLASS_COUNT, VOTES_PER_SAMPLE = 50_000, 747, 10, 3
type Audit = Callable[[np.ndarray, np.ndarray, pd.DataFrame], object]


def simulate_inputs(seed: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Return the majority vote, the probabilities of a model, and the votes."""
    rng, indices = np.random.default_rng(seed), np.arange(SAMPLE_COUNT)
    y = rng.integers(CLASS_COUNT, size=SAMPLE_COUNT)
    logits = 2.5 * (rng.standard_normal((len(y), CLASS_COUNT)) + 2.5 * np.eye(CLASS_COUNT)[y])
    votes = np.full((len(y), ANNOTATOR_COUNT), np.nan)
    for annotators in np.array_split(np.arange(ANNOTATOR_COUNT), VOTES_PER_SAMPLE):
        labels = np.where(rng.random(len(y)) < 0.8, y, rng.integers(CLASS_COUNT, size=len(y)))
        votes[indices, rng.choice(annotators, len(y))] = labels
    return compute_majority(votes, CLASS_COUNT, seed), softmax(logits, axis=1), pd.DataFrame(votes)


def run_crowdlab(y: np.ndarray, probabilities: np.ndarray, votes: pd.DataFrame) -> object:
    """Run CROWDLAB without its optional tables, which ``audit_labels`` does not compute."""
    options = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
    return get_label_quality_multiannotator(votes, probabilities, **options)


def run_audit(y: np.ndarray, probabilities: np.ndarray, votes: pd.DataFrame) -> object:
    return sklearn_lgd.audit_labels(y, probabilities, votes=votes)


def measure_audit(audit: Audit, seed: int) -> dict[str, float]:
    """Trace the peak of the allocations in a second call, and time a third one."""
    y, probabilities, votes = simulate_inputs(seed)
    # The first call resolves the imports.
    audit(y[:1000], probabilities[:1000], votes[:1000].dropna(axis=1, how="all"))
    tracemalloc.start()
    audit(y, probabilities, votes)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with Timer() as timer:
        audit(y, probabilities, votes)
    return {"cpu_seconds": round(timer.cpu_seconds, 3), "extra_mb": peak_bytes // 10**6}


def generate_jobs(methods: Sequence[str], seeds: Sequence[int]) -> Iterator[Job]:
    """Yield a job for each seed and each audit whose name or role is in ``methods``."""
    for name, audit in {"crowdlab": run_crowdlab, "audit": run_audit}.items():
        if {name, role := METHODS[name].role} & set(methods):
            for seed in seeds:
                key = {"case": CASE_NAME, "method": name, "seed": seed}
                yield Job(key, partial(measure_audit, audit, seed), role)
