"""Fits on a GPU. These are skipped without one."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import LRScheduler
from torch import nn

from tests.common.assertions import (
    assert_noise_corrected,
)
from tests.common.data import (
    X,
    y_true,
)
from tests.common.nets import (
    Dense,
    EventCallback,
    softmax,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_results_match_cpu(fit_classifier, reference_model):
    model = fit_classifier(device="cuda")
    np.testing.assert_array_equal(model.reverse_indices_, reference_model.reverse_indices_)
    np.testing.assert_allclose(model.predict_proba(X), reference_model.predict_proba(X), atol=0.02)


class MixedPrecisionNet(NeuralNetClassifier):
    def infer(self, x, **fit_params):
        with torch.autocast("cuda", torch.float16):
            return super().infer(x, **fit_params)


def test_mixed_precision(fit_classifier):
    assert_noise_corrected(fit_classifier(net_class=MixedPrecisionNet, device="cuda"))


def run_python(code, pytestconfig, **env):
    command = [sys.executable, "-c", code]
    subprocess.run(command, env=os.environ | env, cwd=pytestconfig.rootpath, check=True)


def test_pickle_loads_on_cpu(fit_classifier, tmp_path, pytestconfig):
    model = fit_classifier(
        module=Dense(), device="cuda", callbacks=[LRScheduler("StepLR", step_size=2)]
    )
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, y_true)))
    code = f"""
import pickle
model, X, y = pickle.load(open({str(tmp_path / "model")!r}, "rb"))
assert model.score(X, y) > 0.9
"""
    run_python(code, pytestconfig, CUDA_VISIBLE_DEVICES="")


def test_first_fit_of_process_is_seeded(classifier_class, pytestconfig):
    code = f"""
import numpy as np
from sklearn_lgd import MLPNet, {classifier_class.__name__} as cls
from tests.common.data import X, y
model = cls(MLPNet(max_epochs=3, module__dropout=0.5, device="cuda"), random_state=0)
first, second = (model.fit(X, y).predict_proba(X) for _ in range(2))
np.testing.assert_allclose(first, second, atol=1e-5)
"""
    run_python(code, pytestconfig)


def test_cuda_tensor_stays_on_device(fit_classifier):
    features, devices = torch.tensor(X, device="cuda"), set()
    recorder = EventCallback(
        "batch_begin", lambda _, batch, **__: devices.add(batch[0].device.type)
    )
    assert_noise_corrected(fit_classifier(features, device="cuda", callbacks=[recorder]), features)
    assert devices == {"cuda"}


class SynchronizationCheckingNet(NeuralNetClassifier):
    """Forbids synchronization during an epoch, except where skorch reads the loss."""

    def run_single_epoch(self, iterator, training, prefix, step_fn, **fit_params):
        def step(batch):
            result = step_fn(batch)
            return result | {"loss": torch.zeros(())}

        torch.cuda.set_sync_debug_mode("error")
        try:
            super().run_single_epoch(iterator, training, prefix, step, **fit_params)
        finally:
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(
    "params", [{}, {"criterion": nn.NLLLoss, "module__output_transform": softmax}]
)
def test_training_step_does_not_synchronize(fit_classifier, params):
    features = torch.tensor(X, device="cuda")
    assert_noise_corrected(
        fit_classifier(features, net_class=SynchronizationCheckingNet, device="cuda", **params),
        features,
    )
