"""Each table with its clean labels, and with one kind of injected noise."""

from functools import partial
from itertools import cycle

from benchmarks.common.cases import HELD_OUT, TABLES, Case
from benchmarks.common.loaders import create_csv_loader
from benchmarks.common.noise import inject_noise

SAMPLE_COUNT, NOISE_RATE = 2000, 0.3
_FILES = {"adult": "adult.csv.gz"} | {name: f"tables/{name}.csv.gz" for name in TABLES}
_NOISE_KINDS = {"sym": "symmetric", "pairs": "pairs", "instance": "instance"}


def _create_cases(table: str, kind: str) -> dict[str, Case]:
    loader = create_csv_loader(_FILES[table], SAMPLE_COUNT)
    create_case = partial(Case, loader=loader, seeds=(0,), is_held_out=table in HELD_OUT)
    noise = partial(inject_noise, _NOISE_KINDS[kind], NOISE_RATE)
    return {
        f"{table}-clean": create_case("clean"),
        f"{table}-{kind}30": create_case("injected", noise=noise),
    }


CASES = {
    name: case
    for table, kind in zip(_FILES, cycle(_NOISE_KINDS))
    for name, case in _create_cases(table, kind).items()
}
