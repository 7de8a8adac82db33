"""The time of whole fits: beside the baselines, with each kind of label, and at scale."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.common.cases import CASES, Case
from benchmarks.common.dataset import NoisyDataset
from benchmarks.common.methods import METHODS, Method, Trial, wrap_in_cleanlab
from benchmarks.common.models import build_mlp_net
from benchmarks.speed.timing import Comparison, Settings
from benchmarks.speed.workloads import generate_dataset, generate_votes, mask_labels
from sklearn_lgd import AbstainingClassifier, CleanedClassifier, LGDClassifier, aggregate_votes

METHOD_PAIRS = (("default", "cleanlab"), ("guarded", "early-stopping"))
#: A pair of fits that takes less is timed three times.
MAX_REPEATED_SECONDS = 2.0


def _create_vote_arguments(data: NoisyDataset) -> dict[str, Any]:
    votes = generate_votes(data)
    return {"y": aggregate_votes(votes, random_state=0), "votes": votes}


#: For each operation, a function from a data set to the arguments of ``fit`` other than ``X``.
FIT_ARGUMENTS: dict[str, Callable[[NoisyDataset], dict[str, Any]]] = {
    "fit": lambda data: {"y": data.y},
    "fit with votes": _create_vote_arguments,
    "fit with verified_labels": lambda data: {
        "y": data.y,
        "verified_labels": mask_labels(data.y_clean, 100),
    },
    "fit with unlabeled samples": lambda data: {"y": mask_labels(data.y, len(data.y) // 2)},
}


@cache
def warm_up_methods(settings: Settings) -> None:
    """Fit each method once on a few samples, so that no timed fit includes a lazy import."""
    build_net = partial(build_mlp_net, module__hidden=(), lr=0.1, max_epochs=2)
    case = Case("injected", lambda *_: generate_dataset(200), build_net=build_net)
    trial = Trial(case, settings.data_directory, 0, settings.device, batch_slicing=False)
    for pair in METHOD_PAIRS:
        for name in pair:
            METHODS[name].fit(trial)


def time_baselines(case: str, settings: Settings) -> Iterator[Comparison]:
    """Time each pair of methods on the first seed. Baselines use skorch's own loaders."""
    warm_up_methods(settings)
    seed = CASES[case].seeds[0]
    trial = Trial(CASES[case], settings.data_directory, seed, settings.device, batch_slicing=False)

    def measure_fit(method: Method) -> float:
        return method.fit(trial).timer.seconds

    for pair in METHOD_PAIRS:
        ours, baseline = methods = [METHODS[name] for name in pair]
        measures = [partial(measure_fit, method) for method in methods]
        seconds = settings.measure_interleaved(3, measures, MAX_REPEATED_SECONDS)
        yield Comparison(f"fit, {ours.title}", baseline.title, *seconds)


def _bind_fit(
    settings: Settings, operation: str, data: NoisyDataset, model_class: Any = LGDClassifier
) -> Callable[[], object]:
    """Return the call of ``operation`` on ``data``, with ``max_epochs=3``."""
    model = model_class(build_mlp_net(data, max_epochs=3, device=settings.device), random_state=0)
    return partial(model.fit, data.X, **FIT_ARGUMENTS[operation](data))


def time_variants(settings: Settings) -> Iterator[Comparison]:
    """Time each kind of label, and abstention, beside a default fit on 6,000 samples."""
    data = generate_dataset(settings.scale_count(6000))
    fits = {operation: _bind_fit(settings, operation, data) for operation in FIT_ARGUMENTS}
    fits["fit, AbstainingClassifier"] = _bind_fit(settings, "fit", data, AbstainingClassifier)
    times = dict(zip(fits, settings.time_interleaved(3, *fits.values()), strict=True))
    reference_seconds = times.pop("fit")
    for operation, seconds in times.items():
        yield Comparison(operation, "fit", seconds, reference_seconds)


def time_scaling(operation: str, settings: Settings) -> Iterator[Comparison]:
    """Time ``operation`` on 100,000 and on 10,000 samples."""
    large = generate_dataset(settings.scale_count(100_000))
    small = large.select_train(slice(len(large.y) // 10))
    # A lazy import in the smaller fit would understate the ratio.
    _bind_fit(settings, operation, small.select_train(slice(100)))()
    calls = (_bind_fit(settings, operation, data) for data in (large, small))
    seconds = settings.time_interleaved(1, *calls)
    yield Comparison(f"{operation}, 10 times the samples", operation, *seconds)


def time_cleaning(settings: Settings) -> Iterator[Comparison]:
    """Time ``CleanedClassifier`` beside ``CleanLearning``, on 3,000 samples of 20 features."""
    warm_up_methods(settings)
    data = generate_dataset(settings.scale_count(3000), (20,))
    forest = RandomForestClassifier(2 if settings.quick else 50, random_state=0)
    for estimator in (LogisticRegression(), forest):
        models = CleanedClassifier(estimator), wrap_in_cleanlab(estimator, seed=0)
        measures = [partial(settings.time_call, partial(m.fit, data.X, data.y)) for m in models]
        seconds = settings.measure_interleaved(3, measures, MAX_REPEATED_SECONDS)
        operation = f"fit, CleanedClassifier({type(estimator).__name__})"
        yield Comparison(operation, "cleanlab", *seconds)
