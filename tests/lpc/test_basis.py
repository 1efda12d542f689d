import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from speechlab import lpc
from speechlab.errors import InputError


def test_fit_batch_lpc_recovers_filter_and_matches_librosa(rng):
    signal = lfilter([1], [1, -1.2, 0.7, -0.1], rng.standard_normal(50_000))
    weights = lpc.fit_batch_lpc(signal, 3)
    np.testing.assert_allclose(weights, [1.2, -0.7, 0.1], atol=0.02)
    np.testing.assert_allclose(weights, -librosa.lpc(signal, order=3)[1:], atol=1e-3)


@given(order=st.integers(1, 3), memberships=st.integers(2, 6), seed=st.integers(0, 99))
def test_fuzzy_basis_sums_to_one_and_spans_linear_functions(order, memberships, seed):
    lags = np.random.default_rng(seed).uniform(-1, 1, (50, order))
    firing_strengths = lpc.fuzzy_basis(lags, memberships, span=(-1, 1))
    np.testing.assert_allclose(firing_strengths.sum(axis=1), 1)
    assert np.count_nonzero(firing_strengths, axis=1).max() <= 2**order

    center_grids = np.meshgrid(*[np.linspace(-1, 1, memberships)] * order, indexing="ij")
    rule_centers = np.stack(center_grids, axis=-1).reshape(-1, order)
    np.testing.assert_allclose(firing_strengths @ rule_centers, lags, atol=1e-12)


def test_fuzzy_basis_rejects_too_many_rules():
    with pytest.raises(InputError, match=r"6\^10 rules"):
        lpc.fuzzy_basis(np.zeros((10**6, 10)), 6)
