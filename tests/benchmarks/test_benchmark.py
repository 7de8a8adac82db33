from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.common import benchmark, tables
from benchmarks.common.benchmark import Benchmark
from benchmarks.common.cases import CASES
from benchmarks.common.store import ResultStore


def build_tables(records):
    table = records.set_index("case").astype(str)
    return {"demo": table, "details": table, "empty": pd.DataFrame()}


DEMO = Benchmark("demo", None, CASES, {}, build_tables)


@pytest.fixture
def written_tables(tmp_path, monkeypatch):
    """Store a record of two cases, and collect the tables that are written to the manual."""
    monkeypatch.setattr(benchmark, "RESULTS_DIRECTORY", tmp_path)
    for case in ("trec", "hausa"):
        ResultStore(tmp_path / "demo.jsonl").append_record({"case": case, "method": "a", "seed": 0})
    written = {}
    monkeypatch.setattr(tables, "write_tables", written.update)
    return written


@pytest.mark.parametrize(
    ("manual_tables", "expected"), [((), {"demo"}), (("details", "empty"), {"details"})]
)
def test_only_nonempty_manual_tables_are_written(written_tables, manual_tables, expected):
    replace(DEMO, manual_tables=manual_tables).run_command(["--cases", "trec"])
    assert written_tables.keys() == expected
    assert all(table.index.tolist() == ["trec", "hausa"] for table in written_tables.values())


def test_results_option_does_not_update_the_manual(written_tables, tmp_path, capsys):
    DEMO.run_command(["--report", "--results", str(tmp_path / "demo.jsonl")])
    assert "hausa" in capsys.readouterr().out
    assert not written_tables


def test_only_the_default_cases_update_the_manual(written_tables, capsys):
    demo = replace(DEMO, default_cases=["trec"])
    demo.run_command(["--cases", "hausa"])
    assert "hausa" in capsys.readouterr().out
    assert not written_tables
    demo.run_command([])
    assert written_tables["demo"].index.tolist() == ["trec"]
