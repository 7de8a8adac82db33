import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common.cases import CASES
from benchmarks.common.methods import METHODS
from benchmarks.common.results import FitResult, Timer
from benchmarks.common.store import ResultStore
from benchmarks.speed import fits
from benchmarks.speed.__main__ import build_tables, main
from benchmarks.speed.memory import poll_peak_bytes, read_anonymous_bytes
from benchmarks.speed.tensor_memory import trace_peak_bytes
from benchmarks.speed.timing import Settings
from benchmarks.speed.training import train_bare_epoch
from benchmarks.speed.workloads import WORKLOADS, generate_dataset


def test_time_interleaved_alternates_the_order_and_returns_medians(monkeypatch):
    calls, clock = [], iter([0, 1, 0, 10, 0, 30, 0, 9, 0, 2, 0, 20])
    monkeypatch.setattr(Settings, "read_clock", lambda self: next(clock))
    assert Settings().time_interleaved(3, *(partial(calls.append, x) for x in "ab")) == [2, 20]
    assert "".join(calls) == "abbaab"


def test_fits_are_warmed_up_and_only_short_pairs_are_repeated(monkeypatch):
    seconds = {"default": [9, 0.1, 0.5, 0.2], "cleanlab": [9, 1.8, 3, 4]}
    seconds |= {"guarded": [9, 1.5], "early-stopping": [9, 0.5]}
    for name, values in seconds.items():
        method = replace(METHODS[name], fit=lambda _, x=values: FitResult(None, Timer(x.pop(0))))
        monkeypatch.setitem(METHODS, name, method)
    fits.warm_up_methods.cache_clear()
    comparisons = fits.time_baselines("digits-tiny", Settings())
    assert [comparison[2:] for comparison in comparisons] == [(0.2, 3), (1.5, 0.5)]
    assert not any(seconds.values())


def test_fit_arguments_have_votes_verified_labels_and_unlabeled_samples():
    data = generate_dataset(400)
    _, voted, verified, unlabeled = (create(data) for create in fits.FIT_ARGUMENTS.values())
    assert set(np.isfinite(voted["votes"]).sum(axis=1)) == {3}
    assert np.mean(voted["y"] == data.y_clean) > np.mean(data.y == data.y_clean)
    assert np.sum(verified["verified_labels"] == data.y_clean) == 100
    assert np.sum(unlabeled["y"] == data.y) == np.isnan(unlabeled["y"]).sum() == 200


@pytest.mark.parametrize(("shape", "build_net"), WORKLOADS.values(), ids=WORKLOADS)
def test_bare_loop_trains_above_chance(shape, build_net):
    data = generate_dataset(300, shape)
    torch.manual_seed(0)
    net = build_net(data, batch_size=16).initialize()
    train_bare_epoch(net, data)
    assert np.mean(net.predict(data.X) == data.y_clean) > 0.3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_polling_detects_a_transient_allocation():
    def allocate_array():
        array = np.ones(100_000_000, dtype=np.uint8)
        time.sleep(0.3)
        return array.size

    initial_bytes = read_anonymous_bytes(os.getpid())
    with ThreadPoolExecutor(1) as pool:
        assert poll_peak_bytes(pool.submit(allocate_array), os.getpid()) - initial_bytes > 80e6


def test_trace_returns_peak_of_live_tensors():
    def allocate_tensors():
        for _ in range(3):
            torch.empty(1000, dtype=torch.uint8)

    assert trace_peak_bytes(allocate_tensors) == 1000


def test_speedup_is_a_geometric_mean():
    records = [
        {"name": "fit-a", "comparisons": [["fit", "cleanlab", 1, 4]]},
        {"name": "fit-b", "comparisons": [["fit", "cleanlab", 2, 18]]},
    ]
    row = build_tables(records)["speed"].loc["fit", "cleanlab"]
    assert row.tolist() == ["2", "6.00", "4.00", "9.00"]


@pytest.fixture
def use_small_models(monkeypatch, build_small_net):
    case = replace(CASES["digits-tiny"], build_net=build_small_net)
    monkeypatch.setitem(CASES, "digits-tiny", case)
    monkeypatch.setitem(WORKLOADS, "mlp", ((10,), build_small_net))
    monkeypatch.setattr(fits, "build_mlp_net", build_small_net)
    build_cleaner = partial(fits.CleanedClassifier, detector=KNeighborsClassifier())
    monkeypatch.setattr(fits, "CleanedClassifier", build_cleaner)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("use_small_models")
@pytest.mark.parametrize(
    "name",
    [
        *("fit", "epoch-mlp", "predict-sparse", "scaling-votes", "variants"),
        *("cleaning", "selective", "votes", "arrays"),
    ],
)
def test_quick_run_stores_positive_times(name, tmp_path, capsys):
    path = tmp_path / "results.jsonl"
    main(["--quick", "--results", str(path), "--only", name])
    (record,) = ResultStore(path, key=["name"]).read_records().values()
    assert min(min(comparison[2:]) for comparison in record["comparisons"]) > 0
    assert record["provenance"]["torch"] == torch.__version__.partition("+")[0]
    assert "Speedup" in capsys.readouterr().out
