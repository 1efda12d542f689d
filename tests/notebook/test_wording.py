import math

import pytest

from speechlab.notebook import Estimate, format_difference


@pytest.mark.parametrize(
    ("difference", "expected"),
    [
        (Estimate(-2.9, -3.2, -2.5), "worse by 2.9 dB (2.5 to 3.2)"),
        (Estimate(0.01, -0.2, 0.3), "better by less than 0.1 dB (-0.2 to 0.3)"),
        (Estimate(1.0), "better by 1.0 dB"),
        (Estimate(math.nan), "not measurable"),
    ],
)
def test_format_difference_states_direction_and_magnitude(difference, expected):
    assert format_difference(difference, "dB") == expected
