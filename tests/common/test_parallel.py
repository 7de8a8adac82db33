"""Searches over several workers, and one fit over two processes."""

import os
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from sklearn_lgd import MLPNet
from tests.common.data import (
    X,
    y,
)


def compute_search_scores(make_classifier, n_jobs):
    grid = {"beta": [0.05, 0.1], "estimator__lr": [0.001, 0.01]}
    model = make_classifier(MLPNet(max_epochs=2, module__hidden_layer_sizes=[8]))
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", n_jobs=n_jobs, refit=False)
    return search.fit(X, y).cv_results_["mean_test_score"]


def test_parallel_and_serial_searches_agree(make_classifier):
    serial = compute_search_scores(make_classifier, 1)
    assert len(set(serial)) == 4
    np.testing.assert_allclose(compute_search_scores(make_classifier, 2), serial, rtol=1e-5)


@pytest.fixture(scope="session")
def dask_client():
    distributed = pytest.importorskip("distributed")
    # Threads of one worker would share torch's generator.
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_search_on_dask_cluster(make_classifier, dask_client):
    with joblib.parallel_config(backend="dask", client=dask_client):
        scores = compute_search_scores(make_classifier, 2)
    np.testing.assert_allclose(scores, compute_search_scores(make_classifier, 1), rtol=1e-5)


@pytest.fixture(scope="session")
def distributed_results(tmp_path_factory, pytestconfig):
    pytest.importorskip("accelerate")
    output_directory = tmp_path_factory.mktemp("processes")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    env = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
    command = [sys.executable, "-m", "tests.common.two_processes"]
    processes = [
        subprocess.Popen([*command, rank, output_directory], env=env, cwd=pytestconfig.rootpath)
        for rank in "01"
    ]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [pickle.loads((output_directory / rank).read_bytes()) for rank in "01"]


@pytest.mark.parametrize("seed", [0, None])
def test_distributed_ranks_split_batches_and_agree(classifier_class, distributed_results, seed):
    first, second = (results[classifier_class, seed] for results in distributed_results)
    np.testing.assert_equal(first, second)
    assert first["batches"] == 8
    assert first["accuracy"] > 0.9
