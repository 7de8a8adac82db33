from dataclasses import replace
from functools import partial

from benchmarks import unlabeled
from benchmarks.common.cases import CASES
from benchmarks.common.models import build_mlp_net
from benchmarks.common.store import ResultStore


def test_both_methods_run_and_are_tabulated(tmp_path, monkeypatch, capsys):
    case = replace(CASES["digits-pairs30"], build_net=partial(build_mlp_net, max_epochs=4))
    monkeypatch.setattr(unlabeled, "CASES", {"digits": case})
    unlabeled.main(["--seeds", "0", "--results", str(tmp_path / "results.jsonl")])
    labeled, default = ResultStore(tmp_path / "results.jsonl").read_frame().accuracy
    assert labeled != default
    assert f"{100 * default:.1f}" in capsys.readouterr().out
