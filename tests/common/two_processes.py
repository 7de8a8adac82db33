"""The work of each of two processes that fit together."""

import os
import pickle
import sys
from datetime import timedelta

import torch
from accelerate import Accelerator
from skorch import NeuralNetClassifier
from skorch.callbacks import Checkpoint
from skorch.dataset import ValidSplit
from skorch.hf import AccelerateMixin

from sklearn_lgd import AbstainingClassifier, LGDClassifier
from tests.common.data import (
    X,
    y,
    y_true,
)
from tests.common.nets import (
    flatten_weights,
    make_net,
)
from tests.estimators.interruptible_fit import StepCounter, count_steps, interrupt_fit


class AcceleratedNet(AccelerateMixin, NeuralNetClassifier):
    pass


def fit_as_rank(rank, output_directory):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME=loopback, OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    store = (output_directory / "store").as_uri()
    torch.distributed.init_process_group("gloo", store, timedelta(seconds=60), 2, rank)
    accelerator, results = Accelerator(cpu=True), {}
    net = make_net(
        net_class=AcceleratedNet,
        accelerator=accelerator,
        module__hidden_layer=torch.nn.BatchNorm1d,
        train_split=ValidSplit(5),
        batch_size=8,
        callbacks=[Checkpoint(dirname=output_directory), StepCounter()],
    )
    for classifier_class in (LGDClassifier, AbstainingClassifier):
        for seed in (0, None):
            model = classifier_class(net, random_state=seed)
            step_count = count_steps(model, X, y)
            if seed is not None:
                expected = model.predict_proba(X)
                model.set_params(checkpoint_directory=output_directory / "checkpoints")
                interrupt_fit(model, 9, X, y)
                assert count_steps(model, X, y) == step_count - 8
                assert abs(model.predict_proba(X) - expected).mean() < 0.05
            results[classifier_class, seed] = {
                "shifted": model.reverse_indices_,
                "epoch": model.best_epoch_,
                "weights": flatten_weights(model.estimator_).numpy(),
                "quality": model.label_quality_,
                "accuracy": pickle.loads(pickle.dumps(model)).score(X, y_true),
                "losses": model.estimator_.history[:, "valid_loss"],
                "batches": model.estimator_.history[-1, "train_batch_count"],
            }
    (output_directory / str(rank)).write_bytes(pickle.dumps(results))
    torch.distributed.destroy_process_group()
