"""Train deep nets on noisy labels, and print accuracy, label-issue F1, training steps and time."""

import re
from collections.abc import Sequence

import pandas as pd
import torch

from benchmarks.common import command, tables
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore
from benchmarks.deep.cases import CASES, PRESETS
from benchmarks.deep.methods import METHODS

KEY = ("case", "method", "seed", "device_name")


def get_device_name(device: str) -> str:
    """Return the model of a CUDA device, or the type of another device."""
    device_type = torch.device(device).type
    return torch.cuda.get_device_name(device) if device_type == "cuda" else device_type


def build_table(records: pd.DataFrame, time_metric: str) -> pd.DataFrame:
    """Build a row for each case and seed: accuracies, F1, and the default's relative cost."""
    by_seed = {seed: _build_seed_table(rows, time_metric) for seed, rows in records.groupby("seed")}
    table = pd.concat(by_seed, names=["Seed"]).swaplevel()
    return table.loc[[name for name in CASES if name in table.index]].fillna("n/a")


def _build_seed_table(records: pd.DataFrame, time_metric: str) -> pd.DataFrame:
    def compute_means(metric: str, *methods: str) -> pd.DataFrame:
        return tables.compute_means(records, metric, CASES, methods)

    accuracy = compute_means("accuracy", *METHODS).rename(columns=lambda name: METHODS[name].title)
    f1 = compute_means("f1", "cleanlab", "default")
    f1 = f1.rename(columns=lambda name: f"F1, {METHODS[name].title}")
    steps, seconds = (compute_means(m, "default", "plain") for m in ("steps", time_metric))
    ratios = {"Steps": steps.default / steps.plain, "Time": seconds.default / seconds.plain}
    costs = [
        tables.format_table(pd.DataFrame(ratios), decimals=2),
        tables.format_table(seconds.default.to_frame("Seconds"), decimals=0),
    ]
    return tables.format_table(accuracy.join(f1)).join(costs)


def build_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build a table a device: "deep" from CPU time, and "deep-<device>" from wall-clock time."""
    device_tables = {}
    for name, device_records in records.groupby("device_name"):
        if name == "cpu":
            device_tables["deep"] = build_table(device_records, "cpu_seconds")
        else:
            suffix = re.sub(r"\W+", "-", str(name).lower())
            device_tables[f"deep-{suffix}"] = build_table(device_records, "seconds")
    return device_tables


def main(argv: Sequence[str] | None = None) -> None:
    parser = command.build_parser("deep", __doc__, CASES, METHODS)
    parser.add_argument("--preset", choices=PRESETS, default="cpu", help="the cases to select from")
    options = parser.parse_args(argv)
    torch.backends.cudnn.benchmark = True
    with command.report_errors(parser) as failed_jobs:
        store = ResultStore(options.results or RESULTS_DIRECTORY / "deep.jsonl", KEY)
        cases = command.select_cases(PRESETS[options.preset], options.cases)
        device_name = get_device_name(options.device)
        failed_jobs += command.run_trials(options, cases, METHODS, store, device_name=device_name)
        tables.print_tables(results := build_tables(store.read_frame()))
        if not options.results:
            tables.write_tables(results)


if __name__ == "__main__":
    main()
