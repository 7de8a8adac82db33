"""Measure what verified labels, groups and audits gain, beside their baselines.

Jobs with a current result are skipped, so a run resumes.
"""

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.common import command, tables
from benchmarks.common.cases import CASES
from benchmarks.common.methods import Trial
from benchmarks.common.runner import Job, run_jobs
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore
from benchmarks.review import audit, budget, estimates, groups, report, rounds

#: One case for each data set with real label noise.
REAL_CASES = [
    "music",
    "labelme",
    "yoruba",
    "hausa",
    "trec",
    "polarity",
    "agnews",
    "cifar10n-features",
    "defects",
    "issues",
]
#: The cases that the plot averages over.
PLOT_CASES = ["music", "labelme", "yoruba", "hausa", "trec"]
EXPERIMENTS = ("budget", "rounds", "estimates", "groups", "audit", "audit-time")


def generate_jobs(experiment: str, options: argparse.Namespace) -> Iterator[Job]:
    available, defaults = (groups.CASES, None) if experiment == "groups" else (CASES, REAL_CASES)
    cases = command.select_cases(available, options.cases or defaults, options.held_out)
    for seed in options.seeds or (0, 1, 2):
        if experiment == "audit-time":
            yield from audit.generate_timing_jobs(seed)
            continue
        for name, case in cases.items():
            trial = Trial(case, options.data, seed, options.device)
            if experiment == "budget":
                yield from budget.generate_jobs(name, trial, options.strategies, options.budgets)
            elif experiment == "audit":
                yield from audit.generate_jobs(name, trial, options.models)
            else:
                modules = {"rounds": rounds, "estimates": estimates, "groups": groups}
                yield from modules[experiment].generate_jobs(name, trial)


def is_selected(job: Job, methods: Sequence[str]) -> bool:
    return job.key["method"] in methods or job.role in methods


def main(argv: Sequence[str] | None = None) -> None:
    methods: dict[str, Any] = {**budget.METHODS, **groups.METHODS, **audit.METHODS}
    parser = command.build_parser("review", __doc__, CASES | groups.CASES, methods)
    add = parser.add_argument
    add("--experiment", choices=EXPERIMENTS, default="budget")
    add("--budgets", type=int, nargs="+", default=budget.BUDGETS, help="numbers of verified labels")
    add("--strategies", nargs="+", choices=budget.STRATEGIES, default=list(budget.STRATEGIES))
    add("--models", nargs="+", choices=audit.MODELS, default=list(audit.MODELS), help="to audit")
    options = parser.parse_args(argv)
    if min(options.budgets) < 0:
        parser.error(f"--budgets must not be negative; got {min(options.budgets)}.")
    with command.report_errors(parser) as failed_jobs:
        path = options.results or RESULTS_DIRECTORY / "review.jsonl"
        store = ResultStore(path, key=("case", "method", "variant", "seed"))
        if not options.report:
            jobs = generate_jobs(options.experiment, options)
            selected_jobs = (job for job in jobs if is_selected(job, options.methods))
            failed_jobs += run_jobs(selected_jobs, store, rerun=options.rerun)
        records = store.read_frame()
        tables.print_tables(results := report.build_tables(records))
        if not options.results:
            names = (name for name in report.MANUAL_TABLES if len(results.get(name, ())))
            tables.write_tables({name: results[name] for name in names})
            report.plot_budgets(records, PLOT_CASES, tables.DOCS_DIRECTORY / "images/review.png")


if __name__ == "__main__":
    main()
