import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab import lpc
from speechlab.errors import InputError
from speechlab.lpc import Model
from speechlab.lpc.experiment import compute_gain

MODELS = [
    Model(2),
    Model(10),
    Model(2, 3),
    Model(2, 6),
    Model(10, analogy=True),
    Model(10, pitch_taps=True),
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0,), "order=0"), ((2, 1), "memberships=1"), ((2, 3, True), "memberships=3 .* analogy=True")],
)
def test_model_names_invalid_parameter(arguments, message):
    with pytest.raises(InputError, match=message):
        Model(*arguments)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("forgetting", [0.9, 0.99, 0.999, 1])
def test_feed_is_stable_on_silence_constants_and_clipping(narrowband_speech, model, forgetting):
    predictor = lpc.Predictor(model, forgetting=forgetting)
    initial_gain = compute_gain(narrowband_speech, predictor.feed(narrowband_speech).prior_error)
    predictor.feed(np.zeros(80_000))
    later_gain = compute_gain(narrowband_speech, predictor.feed(narrowband_speech).prior_error)
    assert later_gain > initial_gain - 1

    constant = np.full(80_000, 0.5)
    clipped = np.clip(50 * narrowband_speech, -1, 1)
    for signal in (constant, clipped, narrowband_speech):
        assert np.isfinite(predictor.feed(signal).prior_error).all()


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("forgetting", [0.5, 0.1, 1e-3, 1e-12])
def test_predict_is_finite_at_small_forgetting(narrowband_speech, model, forgetting):
    result = lpc.predict(narrowband_speech[:4000], model, forgetting=forgetting)
    assert np.isfinite([result.prior_error, result.posterior_error]).all()


@given(model=st.sampled_from(MODELS), split_indices=st.lists(st.integers(0, 3000), max_size=5))
def test_feed_in_blocks_equals_whole_signal(narrowband_speech, model, split_indices):
    signal = narrowband_speech[:3000]
    expected = lpc.Predictor(model, forgetting=0.97).feed(signal).prior_error

    predictor = lpc.Predictor(model, forgetting=0.97)
    blocks = np.split(signal, sorted(split_indices))
    errors = [predictor.feed(block).prior_error for block in blocks]
    np.testing.assert_array_equal(np.concatenate(errors), expected)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_prediction_is_causal(narrowband_speech, model):
    change_index = 2000
    original = narrowband_speech[:2500]
    modified = original.copy()
    modified[change_index:] = 1

    expected = original - lpc.Predictor(model).feed(original).prior_error
    actual = modified - lpc.Predictor(model).feed(modified).prior_error
    unaffected = slice(change_index + 1)
    np.testing.assert_allclose(actual[unaffected], expected[unaffected], atol=1e-12)


def test_predict_memory_is_independent_of_rule_count(rng):
    signal = rng.uniform(-1, 1, 1_000_000)
    lpc.predict(signal[:500], Model(2, 6))  # Compile outside the measurement.
    tracemalloc.start()
    lpc.predict(signal, Model(2, 6))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 4 * signal.nbytes  # All inputs at once would take 36 times as much.
