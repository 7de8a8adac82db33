"""Time the package beside its references in one process, and print the ratios.

Set OMP_NUM_THREADS, and keep the machine otherwise idle.
"""

import argparse
import platform
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning

from benchmarks.common.cases import CASES
from benchmarks.common.command import parse_device, report_errors, select_cases
from benchmarks.common.runner import Job, run_jobs
from benchmarks.common.store import RESULTS_DIRECTORY, Record, ResultStore
from benchmarks.common.tables import format_table, print_tables, write_tables
from benchmarks.speed import fits, interfaces, training
from benchmarks.speed.memory import measure_memory
from benchmarks.speed.tensor_memory import measure_tensor_memory
from benchmarks.speed.timing import Comparison, Settings
from benchmarks.speed.workloads import WORKLOADS

#: From 100 to 15,000 samples, in all four groups. Only the first needs no data files.
FIT_CASES = (
    *("digits-tiny", "letter-tiny", "music", "labelme", "yoruba", "hausa", "polarity", "agnews"),
    *("yeast-sym30", "mfeat_factors-clean", "sleep-pairs30", "connect_4-instance30"),
    *("fashion-sym40", "adult-sym20"),
)
MEASUREMENTS: dict[str, Callable[[Settings], Any]] = {
    **{f"epoch-{name}": partial(training.time_steps, name) for name in WORKLOADS},
    **{f"predict-{name}": partial(interfaces.time_prediction, name) for name in WORKLOADS},
    "scaling-labels": partial(fits.time_scaling, "fit"),
    "scaling-votes": partial(fits.time_scaling, "fit with votes"),
    "scaling-unlabeled": partial(fits.time_scaling, "fit with unlabeled samples"),
    "variants": fits.time_variants,
    "cleaning": fits.time_cleaning,
    "features": interfaces.time_features,
    "selective": interfaces.time_selective_classifier,
    "votes": interfaces.time_votes,
    "arrays": interfaces.time_arrays,
    "import": interfaces.time_import,
    "memory": measure_memory,
    "tensor-memory": measure_tensor_memory,
}


def compute_record(measure: Callable[[Settings], Any], settings: Settings) -> Record:
    # Most fits here have a low max_epochs on purpose.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = measure(settings)
        record = result if isinstance(result, dict) else {"comparisons": list(result)}
    return {**record, "threads": torch.get_num_threads(), "platform": platform.platform()}


def build_tables(records: Sequence[Record]) -> dict[str, pd.DataFrame]:
    """List every comparison, and summarize each operation over its cases or workloads."""
    rows = [(r["name"], *row) for r in records for row in r.get("comparisons", ())]
    table = pd.DataFrame(rows, columns=["name", *Comparison._fields])
    table["speedup"] = table.reference_seconds / table.seconds
    groups = table.groupby(["operation", "reference"], sort=False).speedup
    summary = groups.agg(Inputs="size", Speedup=gmean, Lowest="min", Highest="max")
    columns = ["name", "extra_mb", "seconds", "lgd_peak", "skorch_peak"]
    memory = pd.DataFrame(records, columns=columns).set_index("name")
    return {
        "comparisons": format_table(table.set_index("name"), decimals=4),
        "memory": format_table(memory, decimals=2),
        "speed": format_table(summary.rename_axis(["Operation", "Reference"]), decimals=2),
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add, groups = parser.add_argument, ["fit", "epoch", "predict", "scaling"]
    add("--data", type=Path, help="the directory with the data sets, for the whole fits")
    add("--cases", nargs="+", default=FIT_CASES, help="the cases of the whole fits, or patterns")
    add("--only", nargs="+", choices=[*groups, *MEASUREMENTS], help="measurements or their groups")
    add("--device", type=parse_device, default="cpu", help="a torch device, such as cuda")
    add("--quick", action="store_true", help="check that the code runs; the times are not valid")
    add("--report", action="store_true", help="run nothing; only print the tables")
    add("--results", type=Path, help="another JSON Lines file; docs/ is then not updated")
    options = parser.parse_args(argv)
    device = options.device
    settings = Settings(device, options.quick, options.data or Path())
    with report_errors(parser) as failed_jobs, TemporaryDirectory() as temporary_directory:
        cases = select_cases(CASES, options.cases if options.data else FIT_CASES[:1])
        measurements = {f"fit-{name}": partial(fits.time_baselines, name) for name in cases}
        jobs = [
            Job({"name": name, "device": device}, partial(compute_record, measure, settings))
            for name, measure in (measurements | MEASUREMENTS).items()
            if not options.only or {name, name.partition("-")[0]} & set(options.only)
        ]
        default_path = Path(
            temporary_directory if options.quick else RESULTS_DIRECTORY, "speed.jsonl"
        )
        store = ResultStore(options.results or default_path, key=("name", "device"))
        failed_jobs += run_jobs([] if options.report else jobs, store, rerun=True)
        records = [r for r in store.read_records().values() if r["device"] == device]
        print_tables(tables := build_tables(records))
        if records and store.path.parent == RESULTS_DIRECTORY and device == "cpu":
            write_tables({"speed": tables["speed"]})


if __name__ == "__main__":
    main()
