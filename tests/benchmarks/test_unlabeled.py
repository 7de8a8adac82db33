from dataclasses import replace

from benchmarks import unlabeled
from benchmarks.common.cases import CASES
from benchmarks.common.store import ResultStore


def test_both_methods_run_and_are_tabulated(tmp_path, monkeypatch, capsys, build_small_net):
    case = replace(CASES["digits-pairs30"], build_net=build_small_net)
    monkeypatch.setitem(unlabeled.CASES, "digits", case)
    path = tmp_path / "results.jsonl"
    unlabeled.BENCHMARK.run_command(["--cases", "digits", "--seeds", "0", "--results", str(path)])
    labeled, default = ResultStore(path).read_frame().accuracy
    assert labeled != default
    assert f"{100 * default:.1f}" in capsys.readouterr().out
