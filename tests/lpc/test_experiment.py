import numpy as np
import pandas as pd
import pytest

from speechlab.errors import InputError
from speechlab.lpc import Model, experiment


@pytest.fixture
def scores():
    """Scores in which speaker a prefers a factor of 0.9 strongly, and the others 1 slightly."""
    gains = {"a": (9, 1), "b": (1, 2), "c": (1, 2)}
    rows = [
        (name, "model", factor, gain)
        for name, speaker_gains in gains.items()
        for factor, gain in zip((0.9, 1.0), speaker_gains, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["recording", "model", "forgetting", "gain"])
    return experiment.Scores(table, speakers=pd.Series(list(gains), index=list(gains)))


def test_tune_forgetting_excludes_own_speaker(scores):
    factors = scores.tune_forgetting(fallback=1).tabulate("forgetting")
    assert factors["model"].to_dict() == {"a": 1.0, "b": 0.9, "c": 0.9}


def test_tune_forgetting_uses_fallback_for_one_speaker(scores):
    one_speaker = experiment.Scores(scores.table, pd.Series("a", index=scores.speakers.index))
    assert set(one_speaker.tune_forgetting(fallback=0.99).table.forgetting) == {1.0}


def test_tabulate_rejects_several_factors(scores):
    with pytest.raises(InputError, match="tune_forgetting"):
        scores.tabulate()


def test_score_models_uses_inputs_of_custom_model(narrowband_speech):
    last_two_lags = experiment.CustomModel("custom", 10, lambda lags: lags[:, :2])
    models = [last_two_lags, Model(2), Model(10)]
    scores = experiment.score_models({"a": narrowband_speech}, models, [0.99])
    assert scores.estimate_difference(last_two_lags, Model(2)).value == 0
    assert scores.estimate_difference(last_two_lags, Model(10)).value < -1


def test_compute_frozen_gains_excludes_own_speaker(rng):
    noise = rng.standard_normal(2000)
    delayed = np.r_[0, noise[:-1]]
    gains = experiment.compute_frozen_gains(
        {"a": delayed, "b": -delayed},
        [Model(1)],
        speakers=pd.Series({"a": "a", "b": "b"}),
        inputs={"a": noise, "b": noise},
    )
    # The other speaker's weight has the opposite sign, which doubles the error's amplitude.
    np.testing.assert_allclose(gains, -6.02, atol=0.01)


def test_transcode_g726_matches_optimal_quantizer_on_white_noise(rng):
    noise = rng.normal(0, 0.2, 8000)
    errors = [noise - experiment.transcode_g726(noise, bit_rate) for bit_rate in (16, 24, 32)]
    snr_db = [experiment.compute_gain(noise, error) for error in errors]
    lloyd_max_snr_db = [9.3, 14.6, 20.2]
    np.testing.assert_allclose(snr_db, lloyd_max_snr_db, atol=2)
