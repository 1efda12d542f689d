import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab import lpc
from speechlab.errors import InputError


@given(
    size=st.integers(1, 40),
    forgetting=st.floats(0.95, 1),
    scale=st.sampled_from([1e-3, 1, 100]),
    seed=st.integers(0, 99),
)
def test_rls_equals_weighted_least_squares(size, forgetting, scale, seed):
    sample_count = 600
    rng = np.random.default_rng(seed)
    inputs = scale * rng.standard_normal((sample_count, size))
    target = scale * rng.standard_normal(sample_count)

    weighted_inputs = inputs.T * forgetting ** np.arange(sample_count)[::-1]
    ridge = 0.01 * forgetting**sample_count * np.eye(size)
    expected = np.linalg.solve(weighted_inputs @ inputs + ridge, weighted_inputs @ target)

    result = lpc.rls(inputs, target, forgetting=forgetting)
    np.testing.assert_allclose(result.weights, expected, atol=1e-8)


def test_rls_errors_match_textbook_recursion(rng):
    forgetting = 0.99
    inputs = lpc.fuzzy_basis(rng.uniform(-1, 1, (400, 2)))
    target = rng.standard_normal(400)

    weights = np.zeros(9)
    covariance = 100 * np.eye(9)
    prior_errors = []
    posterior_errors = []
    for row, value in zip(inputs, target, strict=True):
        prior_errors.append(value - weights @ row)
        gain = covariance @ row / (forgetting + row @ covariance @ row)
        weights = weights + gain * prior_errors[-1]
        covariance = (covariance - np.outer(gain, row @ covariance)) / forgetting
        posterior_errors.append(value - weights @ row)

    result = lpc.rls(inputs, target, forgetting=forgetting)
    np.testing.assert_allclose(result.prior_error, prior_errors, atol=1e-9)
    np.testing.assert_allclose(result.posterior_error, posterior_errors, atol=1e-9)


def test_guarded_is_zero_until_silence_inflates_covariance(rng):
    adaptive_filter = lpc.RLS(2, forgetting=0.99)
    adaptive_filter.update(rng.standard_normal((2000, 2)), rng.standard_normal(2000))
    assert adaptive_filter.guarded == 0
    adaptive_filter.update(np.zeros((2000, 2)), np.zeros(2000))
    assert adaptive_filter.guarded > 0


@pytest.mark.parametrize(("name", "value"), [("forgetting", 1.1), ("regularization", 0)])
def test_rls_names_invalid_parameter(name, value):
    with pytest.raises(InputError, match=f"{name}={value}"):
        lpc.rls(np.ones((3, 2)), np.ones(3), **{name: value})


def test_update_keeps_state_after_non_finite_row(rng):
    adaptive_filter = lpc.RLS(2)
    expected = adaptive_filter.update(rng.standard_normal((9, 2)), np.ones(9)).weights
    with pytest.raises(InputError, match="Row 1"):
        adaptive_filter.update([[1, 2], [np.nan, 0]], [1, 1])
    np.testing.assert_array_equal(adaptive_filter.weights, expected)
