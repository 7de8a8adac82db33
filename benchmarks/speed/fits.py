"""Whole fits on cases of the accuracy comparison, beside skorch and cleanlab as they come."""

from functools import partial
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.methods import METHODS, Trial
from benchmarks.speed.timing import Setting
from benchmarks.store import Record

REPEATS = 5
#: Only the first needs no data files.
FIT_CASES = ("digits-tiny", "music", "agnews-sym30", "fashion-sym40", "adult-sym20")
RIVALS = ("early-stopping", "guarded", "cleanlab", "default")


def measure(case: str, setting: Setting) -> Record:
    """Race the fits of the case's first seed."""
    trial = Trial(CASES[case], setting.folder or Path(), 0, setting.device)

    def fit(method: str) -> float:
        return METHODS[method].run(trial).time.seconds

    rivals = {method: partial(fit, method) for method in RIVALS}
    return {"rows": len(trial.data.y), "seconds": setting.race(rivals, REPEATS)}
