from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from benchmarks.common.dataset import DataError
from benchmarks.common.store import ResultStore
from benchmarks.votes import cases, scale
from benchmarks.votes.__main__ import BENCHMARK, build_tables
from benchmarks.votes.methods import METHODS, convert_posterior, score_votes

CLASSES = np.array(["ant", "bee", "cat"])


@pytest.fixture
def data_directory(blobs_csv):
    """Write annotators as labelme, and their votes split into rules as trec. Row 0 has no vote."""
    directory, rng = blobs_csv.parent, np.random.default_rng(0)
    rows, annotators = np.repeat(np.arange(1, 180), 3), np.tile([0, 1, 2], 179)
    errors = rng.integers(1, 3, len(rows)) * (rng.random(len(rows)) < 0.1 + 0.15 * annotators)
    labels = (rows + errors) % 3
    (directory / "votes").mkdir()
    for name, column in {"labelme": annotators, "trec": 3 * annotators + labels}.items():
        pd.read_csv(blobs_csv).to_csv(directory / f"{name}.csv.gz", index=False)
        table = pd.DataFrame({"row": rows, "annotator": column, "label": CLASSES[labels]})
        table.to_csv(directory / "votes" / f"{name}.csv.gz", index=False)
    return directory


def test_given_labels_are_the_majority_of_the_voted_samples(data_directory):
    data = cases.CASES["labelme"].load_dataset(data_directory, 0)
    assert_array_equal(data.y_clean, np.arange(1, 180) % 3)
    counts = cases.count_votes(data.votes, 3)
    assert_array_equal(counts[np.arange(179), data.y], counts.max(axis=1))
    assert 0.05 < data.is_mislabeled.mean() < 0.25


def test_vote_for_an_unknown_class_is_an_error(data_directory):
    with pytest.raises(DataError, match="'cat'"):
        cases.read_votes(data_directory / "votes" / "labelme.csv.gz", ("ant", "bee"), 180)


def test_adversary_replaces_only_the_first_annotator():
    votes = np.array([[0, 1, 2, np.nan], [2, 2, 1, 0]]).T
    expected = {"swap": [1, 0, 2, np.nan], "constant": [0, 0, 0, np.nan]}
    for adversary, column in expected.items():
        assert_array_equal(
            cases.replace_first_annotator(adversary, votes, 3, 0).T, [column, votes[:, 1]]
        )
    assert_array_equal(cases.replace_first_annotator("removed", votes, 3, 0), votes[:, 1:])


def test_scores_of_the_true_posterior_are_perfect(data_directory):
    data = cases.CASES["labelme"].load_dataset(data_directory, 0)
    scores = score_votes(convert_posterior(np.eye(3)[data.y_clean], data.y), data)
    assert scores["label_accuracy"] == scores["average_precision"] == 1
    assert scores["noise_rate"] == scores["true_noise_rate"]


@pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning:crowdkit")
def test_command_runs_every_method(data_directory, monkeypatch, build_small_net):
    names = ["labelme", "labelme-constant", "trec"]
    for name in names:
        case = replace(BENCHMARK.cases[name], build_net=build_small_net)
        monkeypatch.setitem(BENCHMARK.cases, name, case)
    monkeypatch.setattr(scale, "SAMPLE_COUNT", 200)
    monkeypatch.setattr(scale, "ANNOTATOR_COUNT", 6)
    path = data_directory / "results.jsonl"
    arguments = ["--data", str(data_directory), "--results", str(path), "--seeds", "0"]
    BENCHMARK.run_command([*arguments, "--cases", *names])
    BENCHMARK.run_command([*arguments, "--scale"])
    records = ResultStore(path).read_frame()
    assert set(records.method) == set(METHODS)
    labelme = records[records.case == "labelme"].set_index("method")
    assert (labelme.label_accuracy[["crowdlab", "audit", "votes"]] > 0.93).all()
    assert (labelme.rank_correlation[["crowdlab", "votes"]] == 1).all()
    assert not any(table.empty for table in build_tables(records).values())
