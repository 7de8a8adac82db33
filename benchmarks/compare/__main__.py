"""Train the methods on the cases, and store the metrics of each seed.

Jobs with a current result are skipped, so a run resumes, and several processes can share it.
``python -m benchmarks.report`` builds the tables.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common.cases import CASES, Case
from benchmarks.common.command import build_parser, report_errors, run_trials, select_cases
from benchmarks.common.loaders import create_csv_loader
from benchmarks.common.methods import METHODS
from benchmarks.common.store import ResultStore
from benchmarks.common.tables import build_method_table, format_table, print_tables
from benchmarks.compare.report import RESULTS_PATH


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser("compare", __doc__, CASES, METHODS)
    parser.add_argument("--csv", type=Path, nargs="+", default=[], help="your own files, as cases")
    options = parser.parse_args(argv)
    with report_errors(parser) as failed_jobs:
        is_csv_only = options.csv and not options.cases
        cases = {} if is_csv_only else select_cases(CASES, options.cases, options.held_out)
        for path in options.csv:
            # The checksum keeps an edited file from reusing its previous results.
            name = f"{path.name}@{zlib.crc32(path.read_bytes()):08x}"
            cases[name] = Case("real", create_csv_loader(path.resolve()))
        store = ResultStore(options.results or RESULTS_PATH)
        failed_jobs += run_trials(options, cases, METHODS, store)
        metrics = ("accuracy", "balanced_accuracy", "log_loss", "ece", "f1", "seconds")
        table = build_method_table(store.read_frame(), cases, METHODS, {m: m for m in metrics})
        print_tables({"Means over seeds": format_table(table, decimals=2)})


if __name__ == "__main__":
    main()
