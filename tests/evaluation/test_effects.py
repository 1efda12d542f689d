import pytest

from speechlab.errors import InputError
from speechlab.evaluation.effects import PublishedEffect
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.verdicts import above, between


def create_estimate(low, high):
    return Estimate((low + high) / 2, low, high)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("interval", "expected_direction", "expected_size"),
    [
        ((0.8, 0.95), "reproduced", "as published"),
        ((0.6, 0.7), "reproduced", "smaller"),
        ((0.92, 0.99), "reproduced", "larger"),
        ((0.45, 0.6), "undetermined", "smaller"),
        ((0.5, 0.6), "undetermined", "smaller"),
        ((0.4, 0.95), "undetermined", "undetermined"),
        ((-2, -1), "reversed", "smaller"),
    ],
)
def test_compare_is_symmetric_in_sign(sign, interval, expected_direction, expected_size):
    effect = PublishedEffect(null_value=0.5 * sign, paper_value=0.9 * sign, sign=sign)
    estimate = create_estimate(*sorted(sign * bound for bound in interval))

    assert effect.compare_direction(estimate, above(0)) == expected_direction
    assert effect.compare_size(estimate) == expected_size


@pytest.mark.parametrize(
    ("interval", "expected_direction", "expected_size"),
    [
        ((-0.05, 0.05), "reproduced", "as published"),
        ((-0.4, -0.2), "not reproduced", "larger"),
        ((0.05, 0.3), "undetermined", "larger"),
    ],
)
def test_compare_follows_rule_for_no_difference(interval, expected_direction, expected_size):
    effect = PublishedEffect(paper_value=0.02, sign=0)
    estimate = create_estimate(*interval)

    assert effect.compare_direction(estimate, between(-0.1, 0.1)) == expected_direction
    assert effect.compare_size(estimate) == expected_size


def test_compare_size_is_not_stated_without_paper_value():
    assert PublishedEffect().compare_size(create_estimate(1, 2)) == "not stated"


def test_published_effect_rejects_invalid_sign():
    with pytest.raises(InputError, match="sign=2"):
        PublishedEffect(sign=2)
