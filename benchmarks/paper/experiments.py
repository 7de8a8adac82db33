"""Each experiment: the paper's protocol, a version for a CPU, and its table and figure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common.models import build_net
from benchmarks.common.runner import Job
from benchmarks.paper import figures, models, pools, tables
from benchmarks.paper.fits import generate_fit_jobs
from benchmarks.paper.image_files import load_cifar10n_files, load_image_list
from benchmarks.paper.patterns import generate_pattern_jobs
from benchmarks.paper.settings import Preset, Settings
from benchmarks.paper.tables import LOSSES, TABLE_6, TABLE_7


@dataclass(frozen=True)
class Experiment:
    """The last of ``presets`` is the default."""

    title: str
    presets: dict[str, Preset]
    build_table: Callable[[tables.Records], pd.DataFrame]
    plot_figure: Callable[[tables.Records], Figure] | None = None
    generate_jobs: Callable[[Settings], Iterator[Job]] = generate_fit_jobs


def _create_presets(paper: Any = None, small: Any = None, **shared: Any) -> dict[str, Preset]:
    """Override the two CIFAR-10 presets with ``shared``, and each with its own fields."""
    full = Preset(pools.create_cifar_loader(10, None), models.build_preact_net, 45_000, 120, 35)
    reduced = Preset(pools.create_cifar_loader(10, 10_000), models.build_small_net, 5000, 30, 3)
    return {
        "paper": replace(full, **shared | (paper or {})),
        "small": replace(reduced, **shared | (small or {})),
    }


_FIGURE_5_NOISES = ("symmetric 0.6", "asymmetric 0.3")
_PATTERNS = _create_presets(
    {"load_pool": pools.load_fashion, "n_samples": 56_000}
    | {"build_net": partial(models.build_preact_net, module__augment=False)},
    {"load_pool": partial(pools.load_fashion, pooled=True), "n_samples": 7000, "max_epochs": 200},
)
_CIFAR100 = _create_presets(
    {"load_pool": pools.create_cifar_loader(100, None)},
    {"load_pool": pools.create_cifar_loader(100, 9000), "validation_sizes": (1000,)}
    | {"n_samples": 8000, "n_runs": 2},
    noises=tuple(TABLE_6),
    losses=LOSSES,
)
_IMAGE_FILES = _create_presets(
    {"load_pool": load_image_list, "build_net": models.build_resnet50_net}
    | {"max_epochs": 10, "losses": LOSSES},
    {"load_pool": load_cifar10n_files, "max_epochs": 6, "batch_size": 64}
    | {"build_net": partial(build_net, models.ResNet50, module__light=True, lr=5e-4)},
    n_samples=None,
    n_runs=1,
    validation_sizes=(None,),
    methods=("validation", "paper"),
)
_GPU = Preset(pools.load_cifar10n, models.build_cosine_preact_net, None, 40, 1, batch_size=512)

EXPERIMENTS = {
    "patterns": Experiment(
        "the order in which label patterns are learned (Figures 2 and 3)",
        _PATTERNS,
        tables.tabulate_patterns,
        figures.plot_patterns,
        generate_pattern_jobs,
    ),
    "validation-sets": Experiment(
        "LGD against clean validation sets of 100 to 5,000 samples (Figure 4)",
        _create_presets(
            {"losses": LOSSES},
            {"n_runs": 10},
            noises=tuple(TABLE_6),
            validation_sizes=(100, 200, 500, 1000, 2000, 5000),
        ),
        tables.tabulate_spread,
        partial(figures.plot_panels, figures.draw_validation_sets, "Clean validation samples"),
    ),
    "curves": Experiment(
        "accuracies and LoR by epoch (Figure 5)",
        _create_presets(
            small={"max_epochs": 60}, noises=_FIGURE_5_NOISES, losses=("mixup",), methods=("paper",)
        ),
        tables.tabulate_peaks,
        figures.plot_curves,
        partial(generate_fit_jobs, record_curves=True),
    ),
    "cifar100": Experiment(
        "cross-entropy, Lq and mixup on CIFAR-100 (Table 6)",
        _CIFAR100,
        partial(tables.tabulate_published, "Table 6", TABLE_6),
    ),
    "beta": Experiment(
        "beta from 0.01 to 0.15, or --betas, beside a clean validation set",
        _create_presets(noises=_FIGURE_5_NOISES, betas=tuple(n / 100 for n in range(1, 16))),
        tables.tabulate_betas,
        partial(figures.plot_panels, figures.draw_betas, "beta"),
    ),
    "image-files": Experiment(
        "a pretrained ResNet-50 on image files listed in a CSV (Table 7)",
        _IMAGE_FILES,
        partial(tables.tabulate_published, "Table 7 (Clothing1M)", TABLE_7),
    ),
    "cifar10n": Experiment(
        "the default method on CIFAR-10N's worst labels, sized for one GPU",
        {"gpu": replace(_GPU, methods=("default", "paper", "early-stopping"))},
        tables.tabulate_times,
    ),
}
