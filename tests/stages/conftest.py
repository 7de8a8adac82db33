import pytest

from tests.stages.data import fit_classifier


@pytest.fixture(scope="package")
def model():
    return fit_classifier()
