import subprocess
import sys

import pytest

from sklearn_lgd import LoRCurveDisplay, RiskCoverageDisplay, audit_labels, label_report

IMPORT_WITHOUT_EXTRAS = """
import sys
sys.modules.update(matplotlib=None, pandas=None)
import sklearn_lgd
"""


def test_package_imports_without_extras():
    subprocess.run([sys.executable, "-c", IMPORT_WITHOUT_EXTRAS], check=True)


@pytest.mark.parametrize(
    ("package", "extra", "call"),
    [
        ("pandas", "report", lambda: label_report(None, [0])),
        ("pandas", "report", lambda: audit_labels([0], [[1]])),
        ("matplotlib", "plot", LoRCurveDisplay(history={}, best_epoch=1).plot),
        ("matplotlib", "plot", lambda: RiskCoverageDisplay.from_predictions([0], [0], [0])),
    ],
)
def test_missing_package_names_extra(package, extra, call, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"requires {package}.*sklearn-lgd\[{extra}\]"):
        call()
