"""Train deep nets on real label noise, and print accuracy, training steps and time."""

import platform
from collections.abc import Sequence
from functools import partial

import pandas as pd
import torch

from benchmarks.common import command, tables
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.results import FitResult, score_result
from benchmarks.common.store import RESULTS_DIRECTORY, Record, ResultStore
from benchmarks.deep.cases import CASES, PRESETS
from benchmarks.deep.methods import METHODS


def score_with_environment(device: str, result: FitResult, data: NoisyDataset) -> Record:
    """Return the metrics of ``result``, with the hardware and versions that its time depends on."""
    is_cuda = torch.device(device).type == "cuda"
    return score_result(result, data) | {
        "hardware": torch.cuda.get_device_name(device) if is_cuda else platform.machine(),
        "python": platform.python_version(),
        "torch": torch.__version__,
    }


def build_table(records: pd.DataFrame) -> pd.DataFrame:
    """Build a row a case: each method's accuracy, and our cost relative to plain training."""
    accuracy = tables.compute_means(records, "accuracy", CASES, list(METHODS))
    table = tables.format_table(accuracy.rename(columns=lambda name: METHODS[name].title))
    ratios = {}
    for metric, title in {"steps": "Steps", "cpu_seconds": "Time"}.items():
        means = tables.compute_means(records, metric, table.index, ["default", "plain"])
        ratios[title] = means["default"] / means["plain"]
    return table.join(tables.format_table(pd.DataFrame(ratios), 2)).fillna("n/a")


def main(argv: Sequence[str] | None = None) -> None:
    parser = command.build_parser("deep", __doc__, CASES, METHODS)
    parser.add_argument("--preset", choices=PRESETS, default="cpu", help="the cases to select from")
    options = parser.parse_args(argv)
    torch.backends.cudnn.benchmark = True
    with command.report_errors(parser) as failed_jobs:
        store = ResultStore(options.results or RESULTS_DIRECTORY / "deep.jsonl")
        cases = command.select_cases(PRESETS[options.preset], options.cases)
        score = partial(score_with_environment, options.device)
        failed_jobs += command.run_trials(options, cases, METHODS, store, score)
        tables.print_tables(results := {"deep": build_table(store.read_frame())})
        if not options.results:
            tables.write_tables(results)


if __name__ == "__main__":
    main()
