"""The statistics of claims W6 and W7, on paths with known slopes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from speechlab.wavegan import experiment


def simulate_steps(rng, *, slope=0.0, last_step_drop=0.0):
    """Simulate ten paths along each of four latents, whose own slopes vary around `slope`."""
    levels = [range(4), range(10), np.linspace(0, 1, 6)]
    index = pd.MultiIndex.from_product(levels, names=["latent", "path", "position"])
    steps = index.to_frame(index=False)
    slopes = rng.normal(slope, 0.002, 4)[steps.latent]
    ratios = 0.45 + 0.005 * steps.path + slopes * steps.position + rng.normal(0, 0.002, len(steps))
    return steps.assign(intensity_ratio=ratios - last_step_drop * (steps.position == 1))


def test_fit_path_slopes_matches_polyfit(rng):
    steps = simulate_steps(rng, slope=-0.02)
    path = steps.query("latent == 2 and path == 3 and position < 1")
    expected, _ = np.polyfit(path.position, path.intensity_ratio, 1)

    slopes = experiment.fit_path_slopes([steps]).set_index(["latent", "path"]).slope

    assert slopes[2, 3] == pytest.approx(expected)


def test_estimate_fade_matches_t_interval_of_balanced_runs(rng):
    runs = [simulate_steps(rng, slope=slope) for slope in (-0.01, -0.02, -0.04)]
    run_means = experiment.fit_path_slopes(runs).groupby("run").slope.mean()
    expected = stats.ttest_1samp(run_means, 0).confidence_interval()

    fade = experiment.estimate_fade(runs)

    assert (fade.low, fade.high) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("run_count", [1, 3])
def test_estimate_fade_ignores_drop_at_last_step(rng, run_count):
    runs = [simulate_steps(rng, last_step_drop=0.05) for _ in range(run_count)]

    fade = experiment.estimate_fade(runs)

    assert fade.low < 0 < fade.high
    assert experiment.estimate_fade(runs, include_last_step=True).high < -0.02


def test_shuffle_positions_replaces_true_fade_with_injected_one(rng):
    runs = [simulate_steps(rng, slope=-0.02) for _ in range(3)]

    shuffled = experiment.estimate_fade(experiment.shuffle_positions(runs, seed=0))
    injected = experiment.estimate_fade(experiment.shuffle_positions(runs, seed=0, fade=0.05))

    assert shuffled.value == pytest.approx(0, abs=0.004)
    assert injected.value == pytest.approx(shuffled.value - 0.05)


def test_count_differing_pairs_finds_few_after_shuffling(synthetic_steps):
    shuffled = experiment.shuffle_paths([synthetic_steps], seed=0)

    assert experiment.count_differing_pairs([synthetic_steps]).value == 2
    assert experiment.count_differing_pairs(shuffled).value <= 1


def test_compare_end_spreads_finds_difference_at_weak_end(synthetic_steps):
    strong_end_hz, weak_end_hz = experiment.compare_end_spreads([synthetic_steps])

    assert strong_end_hz < 0.4
    assert weak_end_hz == pytest.approx(np.std([0, 0, 2], ddof=1), abs=0.3)


def test_statistics_are_nan_if_a_run_has_no_paths(synthetic_steps):
    runs = [synthetic_steps, synthetic_steps[:0]]

    assert np.isnan(experiment.estimate_fade(runs).value)
    assert np.isnan(experiment.estimate_fade(runs[1:]).value)
    assert np.isnan(experiment.estimate_fade(experiment.shuffle_positions(runs, seed=0)).value)
    assert np.isnan(experiment.count_differing_pairs(runs).value)
    assert np.isnan(experiment.count_differing_pairs(experiment.shuffle_paths(runs, seed=0)).value)
