import numpy as np
import pytest

from sklearn_lgd._parameters import check_number, check_option


@pytest.mark.parametrize(
    ("closed", "accepted"),
    [("both", {0, 1}), ("left", {0}), ("right", {1}), ("neither", set())],
)
def test_interval_includes_only_closed_endpoints(closed, accepted):
    for value in [np.float32(0.5), "auto", *accepted]:
        check_number("x", value, 0, 1, closed=closed, also=["auto"])
    for value in [-1, 2, np.nan, True, "0", None, np.zeros(2), *{0, 1} - accepted]:
        with pytest.raises(ValueError, match=r"x must be .* .0, 1. or 'auto'"):
            check_number("x", value, 0, 1, closed=closed, also=["auto"])


@pytest.mark.parametrize("value", [2.0, np.inf, 0])
def test_error_names_unbounded_integer_range(value):
    with pytest.raises(ValueError, match=r"an integer in the range \[1, inf\) or None"):
        check_number("x", value, 1, np.inf, integer=True, also=[None])


def test_option_must_match_in_type():
    check_option("x", np.True_, (True, False))
    with pytest.raises(ValueError, match="x must be one of True, False; got 1"):
        check_option("x", 1, (True, False))
