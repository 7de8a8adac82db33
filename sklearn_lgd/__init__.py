"""Train any skorch network on labels that are partly wrong."""

from . import losses, metrics, theory
from ._displays.lor_curve import LoRCurveDisplay
from ._displays.risk_coverage import RiskCoverageDisplay
from ._estimators.abstaining import AbstainingClassifier
from ._estimators.aggregation import aggregate_votes
from ._estimators.annotators import annotator_report
from ._estimators.cleaned import CleanedClassifier
from ._estimators.lgd import LGDClassifier
from ._estimators.noise_injection import NoiseInjectionClassifier
from ._estimators.noise_injector import NoiseInjector
from ._estimators.report import audit_labels, label_report
from ._estimators.selective import SelectiveClassifier
from ._estimators.unwrap import predict_or_abstain
from ._skorch.mlp import MLP, MLPNet

__all__ = [
    "MLP",
    "AbstainingClassifier",
    "CleanedClassifier",
    "LGDClassifier",
    "LoRCurveDisplay",
    "MLPNet",
    "NoiseInjectionClassifier",
    "NoiseInjector",
    "RiskCoverageDisplay",
    "SelectiveClassifier",
    "aggregate_votes",
    "annotator_report",
    "audit_labels",
    "label_report",
    "losses",
    "metrics",
    "predict_or_abstain",
    "theory",
]

# Pickles then name these classes by their public path, which does not move.
for _stored in (
    MLP,
    MLPNet,
    AbstainingClassifier,
    CleanedClassifier,
    LGDClassifier,
    NoiseInjectionClassifier,
    NoiseInjector,
    SelectiveClassifier,
):
    _stored.__module__ = __name__
