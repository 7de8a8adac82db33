"""The command that runs methods on cases, prints their tables and updates the manual's."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from benchmarks.common import command, tables
from benchmarks.common.cases import Case
from benchmarks.common.methods import Method
from benchmarks.common.results import score_result
from benchmarks.common.runner import Job
from benchmarks.common.store import RESULTS_DIRECTORY, Record, ResultStore


@dataclass(frozen=True)
class Benchmark:
    """``python -m benchmarks.<name>``, whose records are in ``results/<name>.jsonl``.

    ``manual_tables`` are written to the manual; the default is the table called ``name``.
    ``default_cases`` is for tables that average over cases: ``build_tables`` then gets only the
    records of the selected cases, and only the default selection updates the manual.
    """

    name: str
    description: str | None
    cases: Mapping[str, Case]
    methods: Mapping[str, Method]
    build_tables: Callable[[pd.DataFrame], Mapping[str, pd.DataFrame]]
    score: Callable[..., Record] = score_result
    manual_tables: Sequence[str] = ()
    default_cases: Sequence[str] | None = None

    def build_parser(self) -> argparse.ArgumentParser:
        parser = command.build_parser(self.name, self.description, self.cases, self.methods)
        parser.set_defaults(cases=self.default_cases)
        return parser

    def run_jobs(
        self, options: argparse.Namespace, cases: Mapping[str, Case], store: ResultStore
    ) -> list[Job]:
        """Run the selected methods on ``cases``; return the failed jobs."""
        return command.run_trials(options, cases, self.methods, store, self.score)

    def run_command(self, argv: Sequence[str] | None = None) -> None:
        parser = self.build_parser()
        options = parser.parse_args(argv)
        with command.report_errors(parser) as failed_jobs:
            store = ResultStore(options.results or RESULTS_DIRECTORY / f"{self.name}.jsonl")
            cases = command.select_cases(self.cases, options.cases, options.held_out)
            failed_jobs += self.run_jobs(options, cases, store)
            records, updates_manual = store.read_frame(), not options.results
            if self.default_cases:
                records = records[records.case.isin(cases)]
                updates_manual &= cases.keys() == set(self.default_cases)
            results = {name: x for name, x in self.build_tables(records).items() if not x.empty}
            tables.print_tables(results)
            if updates_manual:
                names = results.keys() & (self.manual_tables or [self.name])
                tables.write_tables({name: results[name] for name in names})
