"""Run the jobs that have no current record, and store their results."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from filelock import Timeout

from benchmarks.common.dataset import DataError
from benchmarks.common.store import Record, ResultStore

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A record's key, and the function that computes its other fields.

    ``is_baseline`` declares that the result stays valid when the package changes.
    """

    key: Record
    compute: Callable[[], Record]
    is_baseline: bool = False


def run_jobs(jobs: Iterable[Job], store: ResultStore, *, rerun: bool = False) -> list[Job]:
    """Run each job that is neither stored nor locked by another process; return the failed jobs.

    An invalid or missing data file ends the run. Any other error fails only its job.
    """
    failed_jobs, stored = [], store.read_records()
    for job in jobs:
        key = store.get_key(job.key)
        with suppress(Timeout), store.get_lock(key).acquire(blocking=False):
            # Another process may have finished the job since the last read.
            if not rerun and (key in stored or key in (stored := store.read_records())):
                continue
            try:
                record = {**job.key, **job.compute()}
            except DataError, FileNotFoundError:
                raise
            except Exception:
                logger.exception("%s failed", job.key)
                failed_jobs.append(job)
            else:
                store.append_record(record, is_baseline=job.is_baseline)
                logger.info(" ".join(f"{name}={value}" for name, value in record.items()))
    return failed_jobs
