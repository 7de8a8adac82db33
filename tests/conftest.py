"""Settings that make every test reproducible."""

import multiprocessing
import os

import pytest
import torch
from hypothesis import settings

from sklearn_lgd import MLPNet
from tests.processes import PRELOADED_MODULES

os.environ["MPLBACKEND"] = "agg"

# The nets here are tiny, so more threads would only add overhead.
torch.set_num_threads(1)

# Otherwise each loader worker would import torch again.
multiprocessing.set_forkserver_preload(PRELOADED_MODULES)

settings.register_profile(
    "reproducible", derandomize=True, database=None, deadline=None, max_examples=50
)
settings.load_profile("reproducible")


@pytest.fixture(autouse=True)
def seed_torch():
    """Make each test independent of those that its worker ran before."""
    torch.manual_seed(0)


@pytest.fixture
def short_default_net(monkeypatch):
    """Limit the net of ``estimator=None`` to 3 epochs, for tests that do not assert accuracy."""
    monkeypatch.setitem(MLPNet.__init__.__kwdefaults__, "max_epochs", 3)
