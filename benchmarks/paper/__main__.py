"""Run one of the LGD paper's experiments, and write its table and figure.

Jobs with a current result are skipped, so an interrupted run resumes.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.common.command import parse_device, report_errors
from benchmarks.common.runner import run_jobs
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore
from benchmarks.common.tables import DOCS_DIRECTORY, print_tables, write_tables
from benchmarks.paper.experiments import EXPERIMENTS
from benchmarks.paper.fits import FitKey
from benchmarks.paper.settings import Settings


def build_parser() -> argparse.ArgumentParser:
    epilog = " ".join(f"{name}: {experiment.title}." for name, experiment in EXPERIMENTS.items())
    parser = argparse.ArgumentParser("python -m benchmarks.paper", None, __doc__, epilog)
    add, default_device = parser.add_argument, "cuda" if torch.cuda.is_available() else "cpu"
    add("experiment", choices=EXPERIMENTS, metavar="EXPERIMENT", help="see below")
    add("--preset", help="small (the default) or paper; cifar10n has only gpu")
    add("--data", type=Path, default=Path(), help="the directory with the data sets")
    add("--runs", type=int, help="instead of the preset's number of runs")
    add("--betas", type=float, nargs="+", help="instead of the values of the experiment beta")
    add("--device", type=parse_device, default=default_device, help="default: cuda if available")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--out", type=Path, dest="output_directory", help="write results, table and figure there")
    add("--smoke", action="store_true", help="train for a few steps, and keep no output")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser()
    options = parser.parse_args(argv)
    experiment = EXPERIMENTS[options.experiment]
    if (name := options.preset or list(experiment.presets)[-1]) not in experiment.presets:
        parser.error(f"--preset {name} does not exist; use {' or '.join(experiment.presets)}.")
    if options.runs is not None and options.runs < 1:
        parser.error(f"--runs must be at least 1; got {options.runs}.")
    if options.betas and options.experiment != "beta":
        parser.error(f"--betas applies only to the experiment beta; got {options.experiment}.")
    if not all(0 < beta < 1 for beta in options.betas or ()):
        parser.error(f"--betas must be between 0 and 1; got {options.betas}.")
    preset, stem = experiment.presets[name], f"paper-{options.experiment}-{name}"
    preset = replace(preset, betas=tuple(sorted(set(options.betas or preset.betas))))
    preset = preset.create_smoke_test() if options.smoke else preset
    preset = replace(preset, n_runs=options.runs or preset.n_runs)
    jobs = list(experiment.generate_jobs(Settings(preset, options.data, options.device)))
    torch.backends.cudnn.benchmark = True
    with report_errors(parser) as failed_jobs, TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) if options.smoke else options.output_directory
        store = ResultStore((directory or RESULTS_DIRECTORY) / f"{stem}.jsonl", FitKey._fields)
        failed_jobs += run_jobs(jobs, store)
        stored, keys = store.read_records(), [store.get_key(job.key) for job in jobs]
        # Jobs that failed, or that another process holds, leave the report incomplete.
        if not failed_jobs and stored.keys() >= set(keys):
            records = [stored[key] for key in keys]
            print_tables(tables := {stem: experiment.build_table(records)})
            write_tables(tables, directory or DOCS_DIRECTORY / "tables")
            if experiment.plot_figure:
                path = (directory or DOCS_DIRECTORY / "images") / f"{stem}.png"
                experiment.plot_figure(records).savefig(path, dpi=110)


if __name__ == "__main__":
    main()
