import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

from benchmarks.common.store import ResultStore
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


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["fit", "epoch-mlp", "predict-sparse", "scaling", "arrays"])
def test_quick_run_stores_positive_times(name, tmp_path, capsys):
    path = tmp_path / "results.jsonl"
    main(["--quick", "--results", str(path), "--only", name])
    (record,) = ResultStore(path, key=["name"]).read_records().values()
    assert min(min(comparison[2:]) for comparison in record["comparisons"]) > 0
    assert record["provenance"]["torch"] == torch.__version__.partition("+")[0]
    assert "Speedup" in capsys.readouterr().out
