"""Review labels in rounds, and count the incorrect ones that are flagged or reviewed after each."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.common.methods import Trial
from benchmarks.common.results import score_result
from benchmarks.common.runner import Job
from benchmarks.common.store import Record
from benchmarks.review.budget import ReviewTrial

ROUND_SIZE, ROUND_COUNT = 50, 3


def measure_rounds(review: ReviewTrial, strategy: str) -> Record:
    """Return the count and the test accuracy without a review, and after each round."""
    data, error_counts, accuracies = review.trial.data, [], []
    for round_count in range(ROUND_COUNT + 1):
        # ReviewTrial caches its fits, so only the last round trains.
        result = review.run_review("verified", strategy, ROUND_SIZE * round_count, round_count)
        assert result.issues is not None
        error_counts.append(int(np.sum(result.issues.is_issue & data.is_mislabeled)))
        accuracies.append(score_result(result, data)["accuracy"])
    return {"error_counts": error_counts, "accuracies": accuracies}


def generate_jobs(case: str, trial: Trial) -> Iterator[Job]:
    review = ReviewTrial(trial)
    for strategy in ("random", "worst"):
        key = {"case": case, "method": "rounds", "variant": strategy, "seed": trial.seed}
        yield Job(key, partial(measure_rounds, review, strategy), "ours", trial.checksums)
