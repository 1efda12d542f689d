import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab import lpc
from speechlab.errors import InputError
from speechlab.lpc import Model, codec
from speechlab.lpc.experiment import compute_gain

MODELS = [Model(4), Model(2, 3), Model(4, analogy=True), Model(4, pitch_taps=True)]
DB_PER_BIT = 6.02


@given(model=st.sampled_from([None, *MODELS]), step=st.floats(1e-4, 1), seed=st.integers(0, 99))
def test_decode_needs_only_symbols_and_has_bounded_error(model, step, seed):
    phase = np.random.default_rng(seed).normal(0.3, 0.1, 600).cumsum()
    signal = np.sin(phase)
    encoded = codec.encode(signal, model, step)
    np.testing.assert_array_equal(codec.decode(encoded.symbols, model, step), encoded.decoded)
    assert np.abs(signal - encoded.decoded).max() <= (1 - codec.ROUNDING_OFFSET) * step + 1e-12


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_encode_matches_open_loop_predictor_on_decoded_signal(narrowband_speech, model):
    step = 0.01
    encoded = codec.encode(narrowband_speech[:3000], model, step)
    result = lpc.Predictor(model, forgetting=codec.FORGETTING).feed(encoded.decoded)
    np.testing.assert_allclose(result.prior_error, step * encoded.symbols, atol=1e-6)


@given(history=st.lists(st.integers(-20, 20), max_size=30))
def test_count_bits_uses_causal_normalized_distribution(history):
    bit_counts = np.array([codec.count_bits([*history, symbol]) for symbol in range(-300, 301)])
    assert (bit_counts[:, :-1] == bit_counts[0, :-1]).all()
    total_probability = np.sum(2.0 ** -bit_counts[:, -1])
    assert 0.999 < total_probability <= 1 + 1e-9


def test_encode_at_approaches_shannon_bound_on_white_noise(rng):
    noise = rng.normal(0, 0.2, 8000)
    encoded = codec.encode_at(noise, Model(2), kbit_per_s=32)
    assert encoded.kbit_per_s == pytest.approx(32, abs=0.3)
    bound_db = 4 * DB_PER_BIT
    assert bound_db - 3 < compute_gain(noise, noise - encoded.decoded) < bound_db


@pytest.mark.parametrize("amplitude", [0, 1e-14, 10_000], ids=["silent", "faint", "int16 scale"])
def test_encode_at_rejects_unreachable_bit_rate(rng, amplitude):
    signal = amplitude * rng.standard_normal(1000)
    with pytest.raises(InputError, match="kbit_per_s=16 cannot be reached"):
        codec.encode_at(signal, Model(2), kbit_per_s=16)
