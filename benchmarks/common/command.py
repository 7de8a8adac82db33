"""The command line of a benchmark that runs methods on cases over several seeds."""

import argparse
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.common.cases import Case
from benchmarks.common.dataset import DataError
from benchmarks.common.methods import Method, Trial
from benchmarks.common.results import score_result
from benchmarks.common.runner import Job, run_jobs
from benchmarks.common.store import Record, ResultStore

ROLES = ("ours", "baseline", "oracle")


@contextmanager
def report_errors(parser: argparse.ArgumentParser) -> Iterator[list[Job]]:
    """Log progress; exit on invalid data, or at the end if the yielded list has failed jobs."""
    logging.basicConfig(format="%(asctime)s %(message).300s", datefmt="%X")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    failed_jobs: list[Job] = []
    try:
        yield failed_jobs
    except DataError as error:
        parser.exit(2, f"error: {error}\n")
    except FileNotFoundError as error:
        parser.exit(2, f"error: {error.filename} is missing. Check --data.\n")
    if failed_jobs:
        parser.exit(1, f"{len(failed_jobs)} jobs failed; the errors are above.\n")


def parse_device(device: str) -> str:
    """Validate ``device`` with an optimizer step, which also keeps imports out of timed fits."""
    try:
        weight = torch.zeros(1, device=device, requires_grad=True)
    except (RuntimeError, AssertionError) as error:
        raise argparse.ArgumentTypeError(f"{device} cannot be used: {error}") from error
    weight.backward()
    torch.optim.Adam([weight]).step()
    return device


def build_parser(
    name: str, description: str | None, cases: Mapping[str, Case], methods: Mapping[str, Method]
) -> argparse.ArgumentParser:
    """Build the parser of ``python -m benchmarks.<name>``, for :func:`run_trials`."""
    epilog = f"Cases: {', '.join(cases)}. Methods: {', '.join(methods)}."
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", None, description, epilog)
    add = parser.add_argument
    add("--data", type=Path, default=Path(), help="the directory with the data sets")
    add("--cases", nargs="+", help="names, patterns such as 'fashion-*', groups, or quick")
    add("--held-out", action="store_true", help="match patterns against the held-out data sets")
    choices, text = [*methods, *ROLES], f"names, or roles: {', '.join(ROLES)}"
    add("--methods", nargs="+", choices=choices, default=ROLES, metavar="METHOD", help=text)
    add("--seeds", type=int, nargs="+", help="instead of each case's own seeds")
    add("--rerun", action="store_true", help="also run the jobs that have a current result")
    add("--report", action="store_true", help="run nothing; only print the tables")
    add("--device", type=parse_device, default="cpu", help="a torch device, such as cuda")
    add("--results", type=Path, help="another JSON Lines file; docs/ is then not updated")
    return parser


def select_cases(
    cases: Mapping[str, Case], patterns: Sequence[str] | None, held_out: bool = False
) -> dict[str, Case]:
    """Select cases by name, or among the tuning or the held-out cases by pattern or group.

    The pattern "quick" matches the cases with ``is_quick``.
    """

    def is_match(name: str, case: Case, pattern: str) -> bool:
        is_member = case.group == pattern or (case.is_quick and pattern == "quick")
        return case.is_held_out == held_out and (is_member or fnmatch(name, pattern))

    selected: dict[str, Case] = {}
    for pattern in patterns or ["*"]:
        matches = {
            name: case
            for name, case in cases.items()
            if name == pattern or is_match(name, case, pattern)
        }
        if not matches:
            raise DataError(f"No case matches {pattern!r}; --help lists them.")
        selected |= matches
    return selected


def run_trials(
    options: argparse.Namespace,
    cases: Mapping[str, Case],
    methods: Mapping[str, Method],
    store: ResultStore,
    score: Callable[..., Record] = score_result,
    **key_fields: Any,
) -> list[Job]:
    """Run the selected methods on ``cases``, one seed at a time; return the failed jobs.

    ``key_fields`` are added to each job's key.
    """

    def compute_record(method: Method, trial: Trial) -> Record:
        record: dict[str, Any] = {"device": trial.device, "threads": torch.get_num_threads()}
        record["batch_slicing"] = trial.batch_slicing and method.role != "ours"
        return {**score(method.fit(trial), trial.data), **record}

    def generate_jobs() -> Iterator[Job]:
        seeds = {name: options.seeds or case.seeds for name, case in cases.items()}
        order = [(i, name, seed) for name in cases for i, seed in enumerate(seeds[name])]
        for _, case_name, seed in sorted(order, key=lambda item: item[0]):
            trial = Trial(cases[case_name], options.data, seed, options.device)
            for name, method in methods.items():
                filters = options.methods, trial.case.methods or ROLES
                if all({name, method.role} & set(allowed) for allowed in filters):
                    key = {"case": case_name, "method": name, "seed": seed, **key_fields}
                    compute = partial(compute_record, method, trial)
                    yield Job(key, compute, method.role, trial.checksums)

    return [] if options.report else run_jobs(generate_jobs(), store, rerun=options.rerun)
