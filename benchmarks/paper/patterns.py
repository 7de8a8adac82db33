"""Train on a mixture of three label patterns, and record the order in which they are learned."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.manifold import TSNE
from sklearn.utils import gen_batches

from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.runner import Job
from benchmarks.common.store import Record
from benchmarks.common.training import EpochHook, add_callback, enable_batch_slicing
from benchmarks.paper.fits import FitKey
from benchmarks.paper.settings import Settings

#: The pattern of each sample in a period of seven, for the fractions of the paper's Table 1.
PATTERN_CYCLE = ["clean"] * 2 + ["shifted"] + ["random"] * 4


def generate_pattern_jobs(settings: Settings) -> Iterator[Job]:
    for seed in range(settings.preset.n_runs):
        key = FitKey("patterns", "cross-entropy", "plain", 0.0, seed)
        compute = partial(_run_patterns, settings, seed)
        yield Job(key._asdict(), compute, "baseline", settings.checksums)


def mix_patterns(settings: Settings, seed: int) -> tuple[NoisyDataset, dict[str, NoisyDataset]]:
    """Return the mixed training set, and the subset of each pattern."""
    data, _ = settings.sample_datasets("symmetric 1", seed)
    pattern, shifted = np.resize(PATTERN_CYCLE, len(data.y)), (data.y_clean + 1) % data.n_classes
    y = np.select([pattern == "clean", pattern == "shifted"], [data.y_clean, shifted], data.y)
    data = replace(data, y=y)
    return data, {name: data.select_train(pattern == name) for name in PATTERN_CYCLE}


def _run_patterns(settings: Settings, seed: int) -> Record:
    data, subsets = mix_patterns(settings, seed)
    net = settings.build_net(data, seed).initialize()
    sums, batches = zip(*(_compute_gradients(net, s) for s in subsets.values()), strict=True)
    total, stacked = torch.stack(sums).sum(0), np.concatenate(batches)
    points = TSNE(perplexity=min(30, len(stacked) / 4), random_state=seed).fit_transform(stacked)
    layouts = np.split(points.astype(float).round(2), np.cumsum([len(b) for b in batches[:-1]]))
    scores: list[list[float]] = []
    hook = EpochHook(lambda net: scores.append([net.score(s.X, s.y) for s in subsets.values()]))
    add_callback(enable_batch_slicing(settings.build_net(data, seed)), hook).fit(data.X, data.y)
    patterns = {
        name: {
            "accuracy": np.round(scores, 5)[:, index].tolist(),
            "norm": round(float(sums[index].norm() / total.norm()), 3),
            "cosine": round(float(torch.cosine_similarity(sums[index], total, dim=0)), 3),
            "tsne": layouts[index].tolist(),
        }
        for index, name in enumerate(subsets)
    }
    return {"patterns": patterns}


def _compute_gradients(net: Any, data: NoisyDataset) -> tuple[torch.Tensor, np.ndarray]:
    """Return the gradient summed over all samples, and each batch's for the output weights."""
    weights, total, batches = list(net.module_.parameters()), torch.zeros(()), []
    for batch in map(data.select_train, gen_batches(len(data.y), net.batch_size)):
        gradients = torch.autograd.grad(net.get_loss(net.infer(batch.X), batch.y), weights)
        total = total + len(batch.y) * torch.cat([layer.flatten() for layer in gradients])
        batches.append(gradients[-2].flatten().cpu().numpy())
    return total, np.stack(batches)
