from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.common.runner import Job, run_jobs
from benchmarks.common.store import RESULTS_VERSION, ResultStore


@pytest.fixture
def store(tmp_path):
    return ResultStore(tmp_path / "results.jsonl", key=["seed"])


def make_job(seed, divisor, role="ours", **checksums):
    return Job({"seed": seed}, lambda: {"value": 1 / divisor}, role, checksums)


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


def test_new_results_version_invalidates_only_the_package_results(store):
    run_jobs([make_job(0, 1, "baseline"), make_job(1, 1), make_job(2, 1, "oracle")], store)
    newer = ResultStore(store.path, store.key, RESULTS_VERSION + 1)
    assert newer.read_frame()["seed"].tolist() == [0, 2]
    run_jobs([make_job(0, 2, "baseline"), make_job(1, 2)], newer)
    assert newer.read_frame()["value"].tolist() == [1, 1, 0.5]
    assert store.read_frame()["value"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("checksums", "expected"),
    [
        ({"case_checksum": "a", "data_checksum": "b"}, 1),
        ({"case_checksum": "a"}, 1),
        ({"case_checksum": "changed", "data_checksum": "b"}, 0.5),
        ({"case_checksum": "a", "data_checksum": "changed"}, 0.5),
    ],
)
def test_job_runs_again_only_if_a_checksum_differs(store, checksums, expected):
    run_jobs([make_job(0, 1, "baseline", case_checksum="a", data_checksum="b")], store)
    run_jobs([make_job(0, 2, "baseline", **checksums)], store)
    assert store.read_frame()["value"].tolist() == [expected]
