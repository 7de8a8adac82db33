import shutil
from dataclasses import replace
from functools import partial

import pytest
import torch

from benchmarks.abstention import cases as abstention_cases
from benchmarks.common import features, loaders, models
from benchmarks.common.cases import CASES, Case
from benchmarks.common.loaders import create_csv_loader
from benchmarks.common.noise import inject_noise
from benchmarks.common.store import RESULTS_DIRECTORY, ResultStore
from benchmarks.deep import cases as deep_cases

CASE = Case("injected", create_csv_loader("blobs.csv", 100), partial(inject_noise, "pairs", 0.3))


@pytest.mark.parametrize(
    "changes",
    [
        {"loader": create_csv_loader("blobs.csv", 101)},
        {"loader": create_csv_loader("blobs.csv", 100, features.extract_sentence_embeddings)},
        {"loader": create_csv_loader("blobs.csv", 100, standardize=False)},
        {"noise": None},
        {"noise": partial(inject_noise, "pairs", 0.4)},
        {"noise": partial(inject_noise, "symmetric", 0.3)},
        {"build_net": partial(models.build_mlp_net, lr=0.1)},
        {"build_net": partial(models.build_mlp_net, optimizer=torch.optim.AdamW)},
        {"build_net": models.build_bag_of_words_net},
    ],
)
def test_changed_configuration_changes_the_case_checksum(changes, tmp_path):
    assert replace(CASE, **changes).compute_checksums(tmp_path) != CASE.compute_checksums(tmp_path)


def test_renames_and_cleanups_keep_the_checksums(blobs_csv, tmp_path):
    def corrupt_labels(kind, rate, data, seed):
        return inject_noise(kind, rate, data, seed)

    shutil.copy(blobs_csv, tmp_path / "renamed.csv")
    renamed = Case(
        "hard",
        create_csv_loader("renamed.csv", n_samples=100),
        partial(corrupt_labels, "pairs", 0.3),
        lambda data: models.build_mlp_net(data, lr=1e-3),
        seeds=(7,),
    )
    assert renamed.compute_checksums(tmp_path) == CASE.compute_checksums(tmp_path)


def test_edited_file_changes_only_the_data_checksum(blobs_csv, tmp_path):
    before = CASE.compute_checksums(tmp_path)
    blobs_csv.write_text(blobs_csv.read_text().replace("1", "2", 1))
    after = CASE.compute_checksums(tmp_path)
    assert {name for name in before if before[name] != after[name]} == {"data_checksum"}


def test_data_checksum_covers_the_files_of_a_directory(tmp_path):
    case, directory = Case("clean", partial(loaders.load_fashion, 10)), tmp_path / "fashion-mnist"
    assert "data_checksum" not in case.compute_checksums(tmp_path)
    directory.mkdir()
    before = case.compute_checksums(tmp_path)
    (directory / "train-images").write_bytes(b"0")
    assert case.compute_checksums(tmp_path) != before


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("accuracy", CASES),
        ("abstention", abstention_cases.CASES),
        ("deep", deep_cases.CASES),
    ],
    ids=["accuracy", "abstention", "deep"],
)
def test_stored_results_have_the_configuration_of_their_case(name, cases, tmp_path):
    records = ResultStore(RESULTS_DIRECTORY / f"{name}.jsonl").read_records().values()
    expected = {key: case.compute_checksums(tmp_path) for key, case in cases.items()}
    outdated = {
        record["case"]
        for record in records
        if record["case_checksum"] != expected[record["case"]]["case_checksum"]
    }
    assert not outdated
