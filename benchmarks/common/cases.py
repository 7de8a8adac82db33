"""The benchmark cases: a data set, its label noise, and the net that all methods train."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from skorch import NeuralNetClassifier

from benchmarks.common import features, loaders
from benchmarks.common.checksums import compute_checksums
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.loaders import (
    create_csv_loader,
    load_cifar10n_features,
    load_digits,
    load_fashion,
)
from benchmarks.common.models import build_bag_of_words_net, build_cnn_net, build_mlp_net
from benchmarks.common.noise import Noise, inject_duplicated_noise, inject_noise

#: Data sets that are never used for tuning. A case name starts with that of its data set.
HELD_OUT = (
    *("defects", "issues", "music", "polarity", "yoruba"),
    *("adult", "connect_4", "mfeat_factors", "sleep", "yeast"),
)
REAL_CSV_DATA_SETS = (
    *("agnews", "defects", "hausa", "issues", "labelme"),
    *("music", "polarity", "trec", "yoruba"),
)
TABLES = (
    *("ann_thyroid", "churn", "connect_4", "krkopt", "led24", "mfeat_factors", "nursery"),
    *("shuttle", "sleep", "waveform_40", "wine_quality_white", "yeast"),
)
#: With all hard cases, these form the suite ``--cases quick``.
QUICK_CASES = (
    # Tuning.
    *("agnews", "agnews-sparse", "cifar10n-features", "hausa", "labelme", "trec"),
    *("trec-embeddings", "agnews-sym30", "ann_thyroid-pairs30", "churn-sym30", "digits-pairs30"),
    *("digits-sym70", "digits-sym80", "fashion-instance30", "fashion-pairs40", "fashion-sym40"),
    *("fashion-sym80", "led24-instance30", "nursery-sym30", "waveform_40-pairs30"),
    *("ann_thyroid-clean", "churn-clean", "digits-clean", "gaussians-clean", "led24-clean"),
    "wine_quality_white-clean",
    # Held out.
    *("defects", "issues", "music", "polarity", "polarity-embeddings", "yoruba"),
    *("adult-one-way30", "connect_4-instance30", "mfeat_factors-pairs30", "mfeat_factors-sym30"),
    *("sleep-instance30", "sleep-pairs30", "yeast-sym30"),
    *("connect_4-clean", "mfeat_factors-clean", "sleep-clean", "yeast-clean"),
)


@dataclass(frozen=True)
class Case:
    """One row of a results table.

    ``group`` is "real" (labels from crowds or rules), "injected", "clean", or "hard" (tiny,
    imbalanced or undertrained). ``methods`` restricts the case to these method names or roles.
    """

    group: Literal["real", "injected", "clean", "hard"]
    loader: loaders.Loader
    noise: Noise | None = None
    build_net: Callable[..., NeuralNetClassifier] = build_mlp_net
    seeds: tuple[int, ...] = (0, 1, 2)
    methods: tuple[str, ...] | None = None
    is_held_out: bool = False
    is_quick: bool = False

    @property
    def has_noise(self) -> bool:
        return self.group == "real" or self.noise is not None

    def load_dataset(self, data_directory: str | Path, seed: int) -> NoisyDataset:
        data = self.loader(Path(data_directory), seed)
        return data if self.noise is None else self.noise(data, seed)

    def compute_checksums(self, data_directory: Path) -> dict[str, str]:
        """Return the checksums of the data files and of the fields that affect a result."""
        excluded = ("group", "loader", "build_net", "seeds", "methods", "is_held_out", "is_quick")
        settings = [x for name, x in vars(self).items() if name not in excluded and x is not None]
        return compute_checksums(data_directory, self.loader, self.build_net, *settings)


def _create_noise(kind: str, rate: float, **params: Any) -> Noise:
    return partial(inject_noise, kind, rate, **params)


_create_hard_case = partial(Case, "hard", seeds=tuple(range(8)))
_configure_mlp = partial(partial, build_mlp_net)
_create_letter_loader = partial(create_csv_loader, "letter.csv.gz")
_load_digits, _load_fashion = partial(load_digits, None), partial(load_fashion, 8000)
_load_rare_bags = partial(load_fashion, [1980, 30], target="bag")
_load_long_tail = partial(load_fashion, [round(600 * 0.01 ** (rank / 9)) for rank in range(10)])
_load_tfidf = create_csv_loader(
    "agnews.csv.gz", 4000, features.extract_tfidf, 3000, standardize=False
)
_load_tokens = create_csv_loader(
    "agnews.csv.gz", None, features.extract_token_ids, 5000, 40, standardize=False
)
_embed_sentences = features.extract_sentence_embeddings
_OTHER_SEEDS = (100, 101, 102)

_CASES = {
    **{name: Case("real", create_csv_loader(f"{name}.csv.gz")) for name in REAL_CSV_DATA_SETS},
    **{
        f"{name}-embeddings": Case(
            "real", create_csv_loader(f"{name}.csv.gz", None, _embed_sentences)
        )
        for name in ("agnews", "polarity", "trec")
    },
    "agnews-sparse": Case("real", _load_tfidf, None, _configure_mlp(module__hidden=(64,))),
    "agnews-tokens": Case("real", _load_tokens, None, build_bag_of_words_net),
    "cifar10n-features": Case("real", partial(load_cifar10n_features, "worse_label")),
    "cifar10n-random1": Case(
        "real", partial(load_cifar10n_features, "random_label1"), seeds=_OTHER_SEEDS
    ),
    "cifar10n-cnn": Case(
        "real",
        partial(loaders.load_cifar10n_images, 20_000),
        build_net=build_cnn_net,
        seeds=(0,),
        methods=("early-stopping", "last-epoch", "label-wave", "oracle-epoch", "ours"),
    ),
    "digits-tiny": _create_hard_case(
        partial(load_digits, [10] * 10), _create_noise("symmetric", 0.2)
    ),
    "letter-tiny": _create_hard_case(_create_letter_loader([10] * 26)),
    "ordinal": _create_hard_case(partial(loaders.generate_ordinal, 1200)),
    "fashion-high-lr": _create_hard_case(
        partial(load_fashion, 1200), None, _configure_mlp(lr=0.03)
    ),
    "letter-linear": _create_hard_case(
        _create_letter_loader(1500),
        _create_noise("symmetric", 0.2),
        _configure_mlp(module__hidden=(), lr=0.01),
    ),
    "letter-10-epochs": Case(
        "hard",
        _create_letter_loader(2000),
        _create_noise("symmetric", 0.2),
        _configure_mlp(max_epochs=10),
    ),
    "fashion-rare": _create_hard_case(_load_rare_bags),
    "fashion-rare-noisy": _create_hard_case(
        _load_rare_bags, _create_noise("asymmetric", 0.02, mapping={0: 1})
    ),
    "mammography-small": _create_hard_case(create_csv_loader("mammography.csv.gz", 3000)),
    "fashion-long-tail": _create_hard_case(_load_long_tail, _create_noise("symmetric", 0.2)),
    "fashion-duplicates": Case(
        "hard", partial(load_fashion, 1500), partial(inject_duplicated_noise, 0.2, 3)
    ),
    "adult-clean": Case("clean", create_csv_loader("adult.csv.gz", 15_000)),
    "adult-sym20": Case(
        "injected", create_csv_loader("adult.csv.gz", 15_000), _create_noise("symmetric", 0.2)
    ),
    "adult-one-way30": Case(
        "injected",
        create_csv_loader("adult.csv.gz", 5000),
        _create_noise("asymmetric", 0.3, mapping={1: 0}),
        seeds=_OTHER_SEEDS,
    ),
    "agnews-sym30": Case(
        "injected", create_csv_loader("agnews.csv.gz", 2000), _create_noise("symmetric", 0.3)
    ),
    "digits-clean": Case("clean", _load_digits, seeds=_OTHER_SEEDS),
    "digits-pairs30": Case(
        "injected", _load_digits, _create_noise("pairs", 0.3), seeds=_OTHER_SEEDS
    ),
    "digits-sym70": Case("injected", _load_digits, _create_noise("symmetric", 0.7)),
    "digits-sym80": Case("injected", _load_digits, _create_noise("symmetric", 0.8)),
    "fashion-clean": Case("clean", _load_fashion),
    "fashion-sym40": Case("injected", _load_fashion, _create_noise("symmetric", 0.4)),
    "fashion-sym60": Case(
        "injected",
        partial(_load_fashion, offset=1),
        _create_noise("symmetric", 0.6),
        seeds=_OTHER_SEEDS,
    ),
    "fashion-sym80": Case("injected", _load_fashion, _create_noise("symmetric", 0.8)),
    "fashion-pairs40": Case("injected", _load_fashion, _create_noise("pairs", 0.4)),
    "fashion-instance30": Case("injected", _load_fashion, _create_noise("instance", 0.3)),
    "fashion-previous30": Case("injected", _load_fashion, _create_noise("previous", 0.3)),
    "gaussians-clean": Case("clean", partial(loaders.generate_gaussians, 4000)),
    "letter-clean": Case("clean", _create_letter_loader()),
    "letter-sym40": Case("injected", _create_letter_loader(), _create_noise("symmetric", 0.4)),
    "letter-pairs30": Case("injected", _create_letter_loader(), _create_noise("pairs", 0.3)),
    "letter-instance30": Case(
        "injected", _create_letter_loader(5000), _create_noise("instance", 0.3), seeds=_OTHER_SEEDS
    ),
    "mammography-clean": Case("clean", create_csv_loader("mammography.csv.gz")),
    **{
        f"{name}-clean": Case("clean", create_csv_loader(f"tables/{name}.csv.gz"))
        for name in TABLES
    },
    **{
        f"{name}-{suffix}30": Case(
            "injected", create_csv_loader(f"tables/{name}.csv.gz"), _create_noise(kind, 0.3)
        )
        for name in TABLES
        for suffix, kind in {"sym": "symmetric", "pairs": "pairs", "instance": "instance"}.items()
    },
}
CASES = {
    name: replace(
        case,
        is_held_out=name.partition("-")[0] in HELD_OUT,
        is_quick=name in QUICK_CASES or case.group == "hard",
        # Without noise, the other oracles are identical to early stopping.
        methods=case.methods if case.has_noise else ("baseline", "oracle-epoch", "ours"),
    )
    for name, case in _CASES.items()
}
