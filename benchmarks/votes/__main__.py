"""Measure learning from votes beside the usual aggregators, and print the tables."""

from collections.abc import Iterable, Sequence

import pandas as pd

from benchmarks.common import command, tables
from benchmarks.common.runner import run_jobs
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore
from benchmarks.votes import scale
from benchmarks.votes.cases import ADVERSARY_CASES, ANNOTATOR_SETS, CASES, HELD_OUT, RULE_SETS
from benchmarks.votes.methods import METHODS, score_votes

#: The tables of the manual.
PUBLISHED_TABLES = ("votes-annotators", "votes-estimates", "votes-rules", "votes-scale")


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


def main(argv: Sequence[str] | None = None) -> None:
    all_cases = CASES | ADVERSARY_CASES
    parser = command.build_parser("votes", __doc__, all_cases, METHODS)
    parser.add_argument("--scale", action="store_true", help="run only the large simulated audit")
    options = parser.parse_args(argv)
    with command.report_errors(parser) as failed_jobs:
        store = ResultStore(options.results or RESULTS_DIRECTORY / "votes.jsonl")
        if not options.scale:
            cases = command.select_cases(all_cases, options.cases, options.held_out)
            failed_jobs += command.run_trials(options, cases, METHODS, store, score_votes)
        elif not options.report:
            jobs = scale.generate_jobs(options.methods, options.seeds or [0])
            failed_jobs += run_jobs(jobs, store, rerun=options.rerun)
        tables.print_tables(results := build_tables(store.read_frame()))
        if not options.results:
            tables.write_tables({name: results[name] for name in PUBLISHED_TABLES})


if __name__ == "__main__":
    main()
