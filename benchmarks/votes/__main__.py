"""Measure learning from votes beside the usual aggregators, and print the tables."""

import argparse
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from benchmarks.common import tables
from benchmarks.common.benchmark import Benchmark
from benchmarks.common.cases import Case
from benchmarks.common.runner import Job, run_jobs
from benchmarks.common.store import ResultStore
from benchmarks.votes import scale
from benchmarks.votes.cases import ADVERSARY_CASES, ANNOTATOR_SETS, CASES, HELD_OUT, RULE_SETS
from benchmarks.votes.methods import METHODS, score_votes

MANUAL_TABLES = ("votes-annotators", "votes-estimates", "votes-rules", "votes-scale")


def build_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the tables by name. Held-out data sets are marked with an asterisk."""

    def select_means(
        cases: Iterable[str], metric: str, *methods: str, title: str = "{}", scale: float = 1
    ) -> pd.DataFrame:
        means = tables.compute_means(records, metric, cases, methods) * scale
        means = means.rename(columns=lambda name: title.format(METHODS[name].title))
        return means.rename(index={name: f"{name}*" for name in HELD_OUT})

    def join_columns(*columns: pd.DataFrame, add_mean: bool = False) -> pd.DataFrame:
        table = pd.concat(columns, axis=1)
        if add_mean:
            table.loc["Mean"] = table.mean(skipna=False)
        return tables.format_table(table)

    def build_accuracy_table(cases: Sequence[str], *methods: str) -> pd.DataFrame:
        return join_columns(
            select_means(cases, "label_accuracy", "majority", "dawid-skene", *methods),
            select_means(cases, "accuracy", "labels", "votes", title="Test: {}"),
            add_mean=True,
        )

    compared, verified = ("crowdlab", "votes"), ("labels-verified", "votes-verified")
    audits = [scale.CASE_NAME], "crowdlab", "audit"
    return {
        "votes-annotators": build_accuracy_table(ANNOTATOR_SETS, "crowdlab", "audit", "votes"),
        "votes-estimates": join_columns(
            select_means(ANNOTATOR_SETS, "average_precision", *compared, title="AP: {}"),
            select_means(ANNOTATOR_SETS, "rank_correlation", *compared, title="Rank: {}"),
            select_means(ANNOTATOR_SETS, "true_noise_rate", "majority", title="True noise"),
            select_means(ANNOTATOR_SETS, "noise_rate", "votes", title="Estimated noise"),
        ),
        "votes-rules": build_accuracy_table(RULE_SETS, "snorkel", "votes", *verified),
        "votes-scale": join_columns(
            select_means(audits[0], "cpu_seconds", *audits[1:], title="CPU seconds: {}"),
            select_means(audits[0], "extra_mb", *audits[1:], title="MB: {}", scale=0.01),
        ),
        "adversaries": join_columns(
            select_means(ADVERSARY_CASES, "label_accuracy", "majority", "votes"),
            select_means(ADVERSARY_CASES, "accuracy", "votes", title="Test"),
            select_means(ADVERSARY_CASES, "first_annotator_rank", "votes", title="Row", scale=0.01),
        ),
    }


class VoteBenchmark(Benchmark):
    """Adds the option ``--scale``, which runs the simulated audit instead of the cases."""

    def build_parser(self) -> argparse.ArgumentParser:
        parser = super().build_parser()
        parser.add_argument("--scale", action="store_true", help="run only the simulated audit")
        return parser

    def run_jobs(
        self, options: argparse.Namespace, cases: Mapping[str, Case], store: ResultStore
    ) -> list[Job]:
        if options.report or not options.scale:
            return super().run_jobs(options, cases, store)
        jobs = scale.generate_jobs(options.methods, options.seeds or [0])
        return run_jobs(jobs, store, rerun=options.rerun)


BENCHMARK = VoteBenchmark(
    "votes", __doc__, CASES | ADVERSARY_CASES, METHODS, build_tables, score_votes, MANUAL_TABLES
)

if __name__ == "__main__":
    BENCHMARK.run_command()
