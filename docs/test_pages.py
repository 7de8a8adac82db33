"""Run the code in the README and the manual, and compare its output with the text."""

import doctest
import re
from pathlib import Path

import pytest
import torch

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.rst", *sorted(DOCS.glob("*.rst"))]

DECIMAL = re.compile(r"\d+\.\d+")
#: NumPy pads the shorter numbers of an array with spaces.
PADDED_DECIMAL = re.compile(r"\d+\.\d+ *")
#: Training differs a little between machines, so the scores on a page may be off by this much.
TOLERANCE = 0.04
#: For a table whose rows may come out in another order: only its first line is compared.
HEADER_ONLY = doctest.register_optionflag("HEADER_ONLY")


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        if optionflags & HEADER_ONLY:
            want, got = want.partition("\n")[0], got.partition("\n")[0]
        pairs = zip(DECIMAL.findall(want), DECIMAL.findall(got), strict=False)
        close = all(abs(float(shown) - float(found)) <= TOLERANCE for shown, found in pairs)
        words = (PADDED_DECIMAL.sub("#", text) for text in (want, got))
        return close and super().check_output(*words, optionflags)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>>" in page.read_text("utf-8")], ids=lambda page: page.stem
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    test = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(Checker(), verbose=False, optionflags=flags).run(test).failed == 0
