"""Probing a latent space, on outcomes with known effects."""

import numpy as np
import pandas as pd
import pygam
import pytest
import statsmodels.api as sm
from scipy.special import expit

from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.wavegan import probing

OUTPUT_COUNT = 1500
TRUE_SLOPES = {3: 2, 14: -2, 15: 2, 26: -2, 53: 2, 58: 2, 97: 2}


@pytest.fixture
def latents(rng):
    return rng.uniform(-1, 1, (OUTPUT_COUNT, 100)).astype(np.float32)


@pytest.fixture
def outcome(latents, rng):
    logits = latents[:, list(TRUE_SLOPES)] @ list(TRUE_SLOPES.values()) - 2
    return pd.Series(rng.random(OUTPUT_COUNT) < expit(logits))


def test_latent_probe_finds_true_latents_under_all_eight_models(latents, outcome):
    probe = probing.LatentProbe.fit(None, latents, outcome, seed=0)

    assert len(probe.importances.columns) == 8
    for name, importances in probe.importances.items():
        assert sorted(importances.nlargest(7).index) == list(TRUE_SLOPES), name
    pushed = probe.push_latents(np.zeros(100), probe.top_latents, 2)
    assert {index: pushed[index] for index in np.flatnonzero(pushed)} == TRUE_SLOPES


def test_fit_linear_model_matches_statsmodels(latents, outcome):
    expected = sm.Logit(outcome, np.c_[latents, np.ones(OUTPUT_COUNT)]).fit(disp=False)

    slopes, standard_errors = probing.fit_linear_model(latents, outcome)

    np.testing.assert_allclose(slopes, expected.params[:-1], rtol=0.03, atol=0.01)
    np.testing.assert_allclose(standard_errors, expected.bse[:-1], rtol=0.03, atol=0.01)


def test_compute_importances_ranks_curved_effect_as_pygam_does(latents, rng):
    latents = latents[:, :4]
    logits = 4 * latents[:, 2] ** 2 - 2 + 0.5 * latents[:, 0]
    outcome = pd.Series(rng.random(OUTPUT_COUNT) < expit(logits))
    gam = pygam.LogisticGAM(n_splines=6).fit(latents, outcome)
    gam_effects = pd.Series([gam.partial_dependence(term, latents).std() for term in range(4)])

    importances = probing.compute_importances(latents, outcome, seed=0)

    assert gam_effects.nlargest(2).index.tolist() == [2, 0]
    assert importances["additive, full"].nlargest(2).index.tolist() == [2, 0]
    assert importances["linear, full"].idxmax() == 0


@pytest.mark.parametrize("s_count", [0, 9, OUTPUT_COUNT])
def test_latent_probe_is_uninformative_if_s_hardly_varies(latents, s_count):
    has_s = pd.Series(np.arange(OUTPUT_COUNT) < s_count)

    probe = probing.LatentProbe.fit(None, latents, has_s, seed=0)

    assert not probe.is_informative
    assert not probe.importances.any(axis=None)


def test_interpolate_latents_follows_each_path_until_s_ends(rng):
    vowel = Segment("AA", 120)
    with_s = synthesize_segments([Segment("S", 90), Segment("T", 50, 20), vowel], Voice(), rng)
    without_s = synthesize_segments([Segment("T", 50, 60), vowel], Voice(), rng)
    batch_sizes = []

    def generate(latents):
        batch_sizes.append(len(latents))
        return [with_s if threshold - value > 0.1 else without_s for value, threshold in latents]

    probe = probing.LatentProbe(generate, pd.DataFrame([1.0]), slopes=np.array([-1.0, 0.0]))
    starts = np.array([[0, -9], [0, -3], [0, -2], [0, 0]], float)

    steps = probing.interpolate_latents(probe, starts, path_count=2)

    assert steps.value[steps.path == 1].tolist() == [-4.5, -4, -3.5]
    assert steps.position[steps.path == 2].tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert set(steps.path) == {1, 2}
    assert max(batch_sizes) == 2


def test_fit_intensity_trend_recovers_true_change(synthetic_steps):
    faded = probing.fit_intensity_trend(synthetic_steps.query("latent == 0"))
    flat = probing.fit_intensity_trend(synthetic_steps.query("latent == 1"))

    assert faded.low < -0.06 < faded.high < -0.05
    assert flat.low < 0 < flat.high


def test_fit_intensity_trend_is_nan_if_paths_are_too_short(synthetic_steps):
    steps = synthetic_steps.query("latent == 0 and position in (0, 1)")

    assert np.isnan(probing.fit_intensity_trend(steps).value)


def test_compare_trajectories_finds_only_true_differences(synthetic_steps):
    is_significant = probing.compare_trajectories(synthetic_steps) < 0.05

    assert is_significant.sum().tolist() == [2, 0, 0]
