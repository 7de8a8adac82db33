import re

import pandas as pd
import pytest

from benchmarks.common.store import ResultStore
from benchmarks.compare import report
from benchmarks.compare.summary import METRICS, summarize_cases
from benchmarks.compare.targets import check_targets


def make_records(accuracies):
    return [
        dict.fromkeys(METRICS, 0.5)
        | {"case": case, "method": method, "seed": seed, "accuracy": x / 100}
        for case, methods in accuracies.items()
        for method, values in methods.items()
        for seed, x in enumerate(values)
    ]


def make_summary(accuracies):
    return summarize_cases(pd.DataFrame(make_records(accuracies)))


def test_means_use_only_shared_seeds():
    tables = report.build_tables(make_summary({"music": {"default": [70], "cleanlab": [60, 90]}}))
    row = tables["real-noise"].loc["held-out", "music"]
    assert row[["LGDClassifier", "cleanlab", "Early stopping"]].tolist() == ["70.0", "60.0", "n/a"]


def test_early_stopping_is_the_clean_label_oracle_without_noise():
    summary = make_summary({"adult-clean": {"early-stopping": [85], "default": [80]}})
    assert summary["accuracy", "clean-labels"].item() == 85


def test_targets_compare_with_the_best_baseline_of_each_case():
    methods = ("clean-labels", "default", "cleanlab", "early-stopping")
    cases = {
        "fashion-sym40": (90, 89, 86, 70),
        "letter-sym40": (90, 87, 70, 86),
        "trec": (90, 61, 62, 60),
    }
    accuracies = {c: {m: [x] for m, x in zip(methods, xs, strict=True)} for c, xs in cases.items()}
    targets = check_targets(make_summary(accuracies)).loc["tuning"]
    assert targets.filter(like="loss to noise", axis=0).iloc[0].tolist() == [0.5, "≤ 0.5", "yes"]
    assert targets.filter(like="minimum", axis=0).iloc[0].tolist() == [-1, "≥ -0.5", "no"]


def test_report_writes_the_manual_tables_and_plot(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(report, "RESULTS_PATH", tmp_path / "results.jsonl")
    monkeypatch.setattr(report, "DOCS_DIRECTORY", tmp_path)
    (tmp_path / "images").mkdir()
    for record in make_records({"trec": {"default": [70], "cleanlab": [60]}}):
        ResultStore(report.RESULTS_PATH).append_record(record)
    report.main([])
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == set(report.MANUAL_TABLES)
    assert pd.read_csv(tmp_path / "tables/accuracy.csv")["LGDClassifier"].item() == 70
    assert (tmp_path / "images/accuracy-gains.png").exists()
    assert re.search(r"f1 over cleanlab.* yes\n.*average_precision.* no\n", capsys.readouterr().out)


def test_report_selects_one_results_version(tmp_path, capsys):
    store = ResultStore(tmp_path / "results.jsonl", results_version=1)
    for record in make_records({"trec": {"default": [71.5], "cleanlab": [60]}}):
        store.append_record(record)
    with pytest.raises(SystemExit):
        report.main(["--results", str(store.path)])
    assert "no result of the method 'default' with results_version=" in capsys.readouterr().err
    report.main(["cases", "--results", str(store.path), "--results-version", "1"])
    assert "71.5" in capsys.readouterr().out
