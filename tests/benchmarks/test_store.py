from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.common.runner import Job, run_jobs
from benchmarks.common.store import ResultStore, compute_code_hash

SOURCE = '''"""Module."""
class A:
    """Class."""
    def f(self):
        """F."""
        return 1
'''


@pytest.fixture
def store(tmp_path):
    return ResultStore(tmp_path / "results.jsonl", key=["seed"])


def make_job(seed, divisor, is_baseline=False):
    return Job({"seed": seed}, lambda: {"value": 1 / divisor}, is_baseline)


def test_run_resumes_and_rerun_appends(store):
    run_jobs([make_job(0, 1)], store)
    run_jobs([make_job(0, 2), make_job(1, 2)], store)
    assert store.read_frame()["value"].tolist() == [1, 0.5]
    run_jobs([make_job(0, 4)], store, rerun=True)
    assert store.read_frame()["value"].tolist() == [0.25, 0.5]
    assert len(store.path.read_text().splitlines()) == 3


def test_failed_job_is_returned_and_later_jobs_run(store):
    jobs = [make_job(0, 0), make_job(1, 1)]
    assert run_jobs(jobs, store) == jobs[:1]
    assert store.read_frame()["seed"].tolist() == [1]


def test_locked_job_is_skipped(store):
    with ResultStore(store.path, store.key).get_lock((0,)):
        run_jobs([make_job(0, 1), make_job(1, 1)], store)
    assert store.read_frame()["seed"].tolist() == [1]


def test_concurrent_runs_compute_each_job_once(store):
    jobs = [make_job(seed, 1) for seed in range(30)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: run_jobs(jobs, ResultStore(store.path, store.key)), range(2)))
    assert len(store.path.read_text().splitlines()) == len(store.read_frame()) == 30


def test_code_change_invalidates_all_results_except_baselines(store):
    run_jobs([make_job(0, 1, is_baseline=True), make_job(1, 1)], store)
    store.code_hash = "changed"
    assert store.read_frame()["seed"].tolist() == [0]
    run_jobs([make_job(0, 2, is_baseline=True), make_job(1, 2)], store)
    assert store.read_frame()["value"].tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("path", "source", "is_equal"),
    [
        ("a.py", "# Comment.\nclass A:\n\n  def f(self): return (1)", True),
        ("a.py", SOURCE.replace("F.", "Edited."), True),
        ("_displays/b.py", "x = 1", True),
        ("a.py", SOURCE.replace("1", "2"), False),
        ("_stages/b.py", "x = 1", False),
    ],
)
def test_code_hash_depends_only_on_executed_code(tmp_path, path, source, is_equal):
    for package, files in {"old": {"a.py": SOURCE}, "new": {"a.py": SOURCE, path: source}}.items():
        for name, text in files.items():
            (tmp_path / package / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / package / name).write_text(text)
    assert (compute_code_hash(tmp_path / "old") == compute_code_hash(tmp_path / "new")) == is_equal
