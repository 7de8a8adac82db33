"""The peak tensor memory of a default fit, beside that of the net's own fit."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.base import clone
from torch.profiler import ProfilerActivity, profile

from benchmarks.common.models import build_mlp_net
from benchmarks.speed.timing import Settings
from benchmarks.speed.workloads import generate_dataset
from sklearn_lgd import LGDClassifier


def trace_peak_bytes(function: Callable[[], object]) -> int:
    """Return the peak size of the host tensors that ``function`` allocates."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        function()
    with TemporaryDirectory() as directory:
        profiler.export_chrome_trace(str(path := Path(directory, "trace.json")))
        events = json.loads(path.read_bytes())["traceEvents"]
    total = peak = 0
    for event in sorted((e for e in events if e["name"] == "[memory]"), key=lambda e: e["ts"]):
        total += event["args"]["Bytes"]
        peak = max(peak, total)
    return peak


def measure_tensor_memory(settings: Settings) -> dict[str, float]:
    """Return both peaks in multiples of the module's size, on the CPU and with fused Adam."""
    data, width = generate_dataset(512), settings.scale_count(2048)
    params = {"module__hidden": (width,) * 4, "optimizer__fused": True, "max_epochs": 3}
    net = build_mlp_net(data, **params)
    module_bytes = sum(p.nbytes for p in clone(net).initialize().module_.parameters())
    models = {"lgd_peak": LGDClassifier(net, random_state=0), "skorch_peak": clone(net)}
    return {
        name: trace_peak_bytes(partial(model.fit, data.X, data.y)) / module_bytes
        for name, model in models.items()
    }
