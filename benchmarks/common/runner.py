"""Run the jobs that have no current record, and store their results."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse

from filelock import Timeout

from benchmarks.common.dataset import DataError
from benchmarks.common.store import Record, ResultStore, Role

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A record's key, and the function that computes its other fields.

    ``role`` determines the record's ``results_version``. A stored record is current if it has
    the job's ``checksums``, such as ``Trial.checksums``.
    """

    key: Record
    compute: Callable[[], Record]
    role: Role = "ours"
    checksums: Record = field(default_factory=dict)

    def is_current(self, record: Record | None) -> bool:
        return record is not None and self.checksums.items() <= record.items()


def run_jobs(jobs: Iterable[Job], store: ResultStore, *, rerun: bool = False) -> list[Job]:
    """Run each job that is neither stored nor locked by another process; return the failed jobs.

    An invalid or missing data file ends the run. Any other error fails only its job.
    """
    failed_jobs, stored = [], store.read_records()

    def is_current(job: Job) -> bool:
        return not rerun and job.is_current(stored.get(store.get_key(job.key)))

    for job in filterfalse(is_current, jobs):
        with suppress(Timeout), store.get_lock(store.get_key(job.key)).acquire(blocking=False):
            # Another process may have finished the job since the last read.
            stored = store.read_records()
            if is_current(job):
                continue
            try:
                record = {**job.key, **job.compute()}
            except DataError, FileNotFoundError:
                raise
            except Exception:
                logger.exception("%s failed", job.key)
                failed_jobs.append(job)
            else:
                store.append_record({**record, **job.checksums}, job.role)
                logger.info(" ".join(f"{name}={value}" for name, value in record.items()))
    return failed_jobs
