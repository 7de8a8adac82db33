"""Searches over several workers, and one fit over two processes."""

import pickle

import dask
import joblib
import numpy as np
import pytest
from joblib.externals import loky
from sklearn.model_selection import GridSearchCV

from sklearn_lgd import MLPNet
from tests.common.data import (
    X,
    y,
)
from tests.common.two_processes import fit_as_rank
from tests.processes import run_in_processes, start_fork_server


def compute_search_scores(make_classifier, n_jobs):
    grid = {"beta": [0.05, 0.1], "estimator__lr": [0.001, 0.01]}
    model = make_classifier(MLPNet(max_epochs=2, module__hidden_layer_sizes=[8]))
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", n_jobs=n_jobs, refit=False)
    return search.fit(X, y).cv_results_["mean_test_score"]


@pytest.fixture(scope="session")
def serial_scores(make_classifier):
    scores = compute_search_scores(make_classifier, 1)
    assert len(set(scores)) == 4
    return scores


@pytest.fixture
def loky_fork_server():
    """Start the workers of joblib's default backend from the fork server."""
    start_fork_server()
    loky.backend.context.set_start_method("forkserver", force=True)
    yield
    loky.backend.context.set_start_method(None, force=True)


@pytest.mark.usefixtures("loky_fork_server")
def test_parallel_and_serial_searches_agree(make_classifier, serial_scores):
    np.testing.assert_allclose(compute_search_scores(make_classifier, 2), serial_scores, rtol=1e-5)


@pytest.fixture
def dask_client():
    """An idle cluster keeps polling, so it must not outlive the test."""
    distributed = pytest.importorskip("distributed")
    # Threads of one worker would share torch's generator.
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    start_fork_server()
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_search_on_dask_cluster(make_classifier, serial_scores, dask_client):
    with joblib.parallel_config(backend="dask", client=dask_client):
        scores = compute_search_scores(make_classifier, 2)
    np.testing.assert_allclose(scores, serial_scores, rtol=1e-5)


@pytest.fixture(scope="session")
def distributed_results(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("processes")
    exit_codes = run_in_processes(fit_as_rank, (0, output_directory), (1, output_directory))
    assert exit_codes == [0, 0]
    return [pickle.loads((output_directory / rank).read_bytes()) for rank in "01"]


@pytest.mark.parametrize("seed", [0, None])
def test_distributed_ranks_split_batches_and_agree(classifier_class, distributed_results, seed):
    first, second = (results[classifier_class, seed] for results in distributed_results)
    np.testing.assert_equal(first, second)
    assert first["batches"] == 8
    assert first["accuracy"] > 0.9
