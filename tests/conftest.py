"""Settings that make every test reproducible."""

import multiprocessing
import os

import pytest
import torch
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"

# The nets here are tiny, so more threads would only add overhead.
torch.set_num_threads(1)

# Otherwise each loader worker would import torch again.
multiprocessing.set_forkserver_preload(["sklearn_lgd"])

settings.register_profile(
    "reproducible", derandomize=True, database=None, deadline=None, max_examples=50
)
settings.load_profile("reproducible")


@pytest.fixture(autouse=True)
def seed_torch():
    """Make each test independent of those that its worker ran before."""
    torch.manual_seed(0)
