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
from benchmarks.paper.fits import LGD_METHODS, FitKey
from benchmarks.paper.settings import Preset, Settings


def build_parser() -> argparse.ArgumentParser:
    epilog = " ".join(f"{name}: {experiment.title}." for name, experiment in EXPERIMENTS.items())
    parser = argparse.ArgumentParser("python -m benchmarks.paper", None, __doc__, epilog)
    add, default_device = parser.add_argument, "cuda" if torch.cuda.is_available() else "cpu"
    add("experiment", choices=EXPERIMENTS, metavar="EXPERIMENT", help="see below")
    add("--preset", help="small (the default) or paper; cifar10n has only gpu")
    add("--data", type=Path, default=Path(), help="the directory with the data sets")
    add("--runs", type=int, help="instead of the preset's number of runs")
    add("--betas", type=float, nargs="+", help="instead of the values of the experiment beta")
    add("--methods", nargs="+", choices=LGD_METHODS, help="of this package; baselines always run")
    add("--patience", type=int, help="stop Algorithm 1 this many epochs after its highest LoR")
    add("--device", type=parse_device, default=default_device, help="default: cuda if available")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--out", type=Path, dest="output_directory", help="write results, table and figure there")
    add("--smoke", action="store_true", help="train for a few steps, and keep no output")
    return parser


def configure_preset(
    parser: argparse.ArgumentParser, options: argparse.Namespace, preset: Preset
) -> Preset:
    """Return ``preset`` with the values of ``options``; exit if one is invalid."""
    for name in ("runs", "patience"):
        if (count := getattr(options, name)) is not None and count < 1:
            parser.error(f"--{name} must be at least 1; got {count}.")
    if options.betas and options.experiment != "beta":
        parser.error(f"--betas applies only to the experiment beta; got {options.experiment}.")
    if not all(0 < beta < 0.5 for beta in options.betas or ()):
        parser.error(f"--betas must be above 0 and below 0.5; got {options.betas}.")
    if options.patience and options.experiment in ("curves", "patterns"):
        parser.error(f"--patience does not apply to {options.experiment}, which plots all epochs.")
    selected = set(options.methods or preset.methods)
    if unknown := selected - set(preset.methods):
        parser.error(f"--methods {min(unknown)} is not part of {options.experiment}.")
    methods = tuple(name for name in preset.methods if name in selected or name not in LGD_METHODS)
    betas = tuple(sorted(set(options.betas or preset.betas)))
    preset = replace(preset, betas=betas, methods=methods, patience=options.patience)
    preset = preset.create_smoke_test() if options.smoke else preset
    return replace(preset, n_runs=options.runs or preset.n_runs)


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser()
    options = parser.parse_args(argv)
    experiment = EXPERIMENTS[options.experiment]
    if (name := options.preset or list(experiment.presets)[-1]) not in experiment.presets:
        parser.error(f"--preset {name} does not exist; use {' or '.join(experiment.presets)}.")
    preset = configure_preset(parser, options, experiment.presets[name])
    stem = f"paper-{options.experiment}-{name}"
    jobs = list(experiment.generate_jobs(Settings(preset, options.data, options.device)))
    torch.backends.cudnn.benchmark = True
    with report_errors(parser) as failed_jobs, TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) if options.smoke else options.output_directory
        store = ResultStore((directory or RESULTS_DIRECTORY) / f"{stem}.jsonl", FitKey._fields)
        failed_jobs += run_jobs(jobs, store)
        stored = store.read_records()
        records = [
            r for job in jobs if (r := stored.get(store.get_key(job.key))) and job.is_current(r)
        ]
        # Jobs that failed, or that another process holds, leave the report incomplete.
        if len(records) == len(jobs):
            print_tables(tables := {stem: experiment.build_table(records)})
            write_tables(tables, directory or DOCS_DIRECTORY / "tables")
            if experiment.plot_figure:
                path = (directory or DOCS_DIRECTORY / "images") / f"{stem}.png"
                experiment.plot_figure(records).savefig(path, dpi=110)


if __name__ == "__main__":
    main()
