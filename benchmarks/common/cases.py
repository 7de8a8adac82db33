"""The benchmark cases: a data set, its label noise, and the net that all methods train."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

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
HELD_OUT = ("music", "polarity", "yoruba", "adult", "connect_4", "mfeat_factors", "sleep", "yeast")
REAL_CSV_DATA_SETS = ("agnews", "hausa", "labelme", "music", "polarity", "trec", "yoruba")
TABLES = (
    *("ann_thyroid", "churn", "connect_4", "krkopt", "led24", "mfeat_factors", "nursery"),
    *("shuttle", "sleep", "waveform_40", "wine_quality_white", "yeast"),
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

    @property
    def has_noise(self) -> bool:
        return self.group == "real" or self.noise is not None

    def load_dataset(self, data_directory: str | Path, seed: int) -> NoisyDataset:
        data = self.loader(Path(data_directory), seed)
        return data if self.noise is None else self.noise(data, seed)

    def compute_checksums(self, data_directory: Path) -> dict[str, str]:
        """Return the checksums of the data files and of the fields that affect a result."""
        excluded = ("group", "loader", "build_net", "seeds", "methods", "is_held_out")
        settings = [x for name, x in vars(self).items() if name not in excluded and x is not None]
        return compute_checksums(data_directory, self.loader, self.build_net, *settings)


_sym, _pairs, _instance, _previous, _one_way = (
    partial(partial, inject_noise, kind)
    for kind in ("symmetric", "pairs", "instance", "previous", "asymmetric")
)
_real, _injected, _clean = (partial(Case, group) for group in ("real", "injected", "clean"))
_hard, _mlp = partial(Case, "hard", seeds=tuple(range(8))), partial(partial, build_mlp_net)
_fashion, _rare_bags = partial(load_fashion, 8000), partial(load_fashion, [1980, 30], target="bag")
_long_tail = partial(load_fashion, [round(600 * 0.01 ** (rank / 9)) for rank in range(10)])
_tfidf = create_csv_loader("agnews.csv.gz", 4000, features.extract_tfidf, 3000, standardize=False)
_tokens = create_csv_loader(
    "agnews.csv.gz", None, features.extract_token_ids, 5000, 40, standardize=False
)
_letter = partial(create_csv_loader, "letter.csv.gz")
_embed_sentences = features.extract_sentence_embeddings
_OTHER_SEEDS = (100, 101, 102)

_CASES = {
    **{name: _real(create_csv_loader(f"{name}.csv.gz")) for name in REAL_CSV_DATA_SETS},
    **{
        f"{name}-embeddings": _real(create_csv_loader(f"{name}.csv.gz", None, _embed_sentences))
        for name in ("agnews", "polarity", "trec")
    },
    "agnews-sparse": _real(_tfidf, None, _mlp(module__hidden=(64,))),
    "agnews-tokens": _real(_tokens, None, build_bag_of_words_net),
    "cifar10n-features": _real(partial(load_cifar10n_features, "worse_label")),
    "cifar10n-random1": _real(partial(load_cifar10n_features, "random_label1"), seeds=_OTHER_SEEDS),
    "cifar10n-cnn": _real(
        partial(loaders.load_cifar10n_images, 20_000),
        build_net=build_cnn_net,
        seeds=(0,),
        methods=("early-stopping", "last-epoch", "label-wave", "oracle-epoch", "ours"),
    ),
    "digits-tiny": _hard(partial(load_digits, [10] * 10), _sym(0.2)),
    "letter-tiny": _hard(_letter([10] * 26)),
    "ordinal": _hard(partial(loaders.generate_ordinal, 1200)),
    "fashion-high-lr": _hard(partial(load_fashion, 1200), None, _mlp(lr=0.03)),
    "letter-linear": _hard(_letter(1500), _sym(0.2), _mlp(module__hidden=(), lr=0.01)),
    "letter-10-epochs": Case("hard", _letter(2000), _sym(0.2), _mlp(max_epochs=10)),
    "fashion-rare": _hard(_rare_bags),
    "fashion-rare-noisy": _hard(_rare_bags, _one_way(0.02, mapping={0: 1})),
    "mammography-small": _hard(create_csv_loader("mammography.csv.gz", 3000)),
    "fashion-long-tail": _hard(_long_tail, _sym(0.2)),
    "fashion-duplicates": Case(
        "hard", partial(load_fashion, 1500), partial(inject_duplicated_noise, 0.2, 3)
    ),
    "adult-clean": _clean(create_csv_loader("adult.csv.gz", 15_000)),
    "adult-sym20": _injected(create_csv_loader("adult.csv.gz", 15_000), _sym(0.2)),
    "adult-one-way30": _injected(
        create_csv_loader("adult.csv.gz", 5000), _one_way(0.3, mapping={1: 0}), seeds=_OTHER_SEEDS
    ),
    "agnews-sym30": _injected(create_csv_loader("agnews.csv.gz", 2000), _sym(0.3)),
    "digits-clean": _clean(partial(load_digits, None), seeds=_OTHER_SEEDS),
    "digits-pairs30": _injected(partial(load_digits, None), _pairs(0.3), seeds=_OTHER_SEEDS),
    "fashion-clean": _clean(_fashion),
    "fashion-sym40": _injected(_fashion, _sym(0.4)),
    "fashion-sym60": _injected(partial(_fashion, offset=1), _sym(0.6), seeds=_OTHER_SEEDS),
    "fashion-sym80": _injected(_fashion, _sym(0.8)),
    "fashion-pairs40": _injected(_fashion, _pairs(0.4)),
    "fashion-instance30": _injected(_fashion, _instance(0.3)),
    "fashion-previous30": _injected(_fashion, _previous(0.3)),
    "gaussians-clean": _clean(partial(loaders.generate_gaussians, 4000)),
    "letter-clean": _clean(_letter()),
    "letter-sym40": _injected(_letter(), _sym(0.4)),
    "letter-pairs30": _injected(_letter(), _pairs(0.3)),
    "letter-instance30": _injected(_letter(5000), _instance(0.3), seeds=_OTHER_SEEDS),
    "mammography-clean": _clean(create_csv_loader("mammography.csv.gz")),
    **{f"{name}-clean": _clean(create_csv_loader(f"tables/{name}.csv.gz")) for name in TABLES},
    **{
        f"{name}-{kind}30": _injected(create_csv_loader(f"tables/{name}.csv.gz"), make_noise(0.3))
        for name in TABLES
        for kind, make_noise in {"sym": _sym, "pairs": _pairs, "instance": _instance}.items()
    },
}
CASES = {
    name: replace(
        case,
        is_held_out=name.partition("-")[0] in HELD_OUT,
        # Without noise, the other oracles are identical to early stopping.
        methods=case.methods if case.has_noise else ("baseline", "oracle-epoch", "ours"),
    )
    for name, case in _CASES.items()
}
