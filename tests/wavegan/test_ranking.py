"""The statistic of claim W3, on outcomes with known effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from speechlab.wavegan import experiment
from speechlab.wavegan.probing import LatentProbe


@pytest.fixture
def samples(rng):
    return rng.uniform(-1, 1, (2, 4000, 30))


@pytest.mark.parametrize("true_share", [0.5, 0.9])
def test_simulate_top_share_recovers_true_share(samples, true_share):
    share = experiment.simulate_top_share(true_share, *samples, seed=0)

    assert share.low < true_share < share.high
    assert share.high - share.low < 0.15


@pytest.mark.parametrize(("effect_count", "is_axis_aligned"), [(7, True), (30, False)])
def test_estimate_top_share_exceeds_rotations_only_for_sparse_effect(
    samples, rng, effect_count, is_axis_aligned
):
    logits = samples[..., :effect_count] @ rng.normal(0, 1.5, effect_count)
    has_s, test_has_s = rng.random(logits.shape) < expit(logits)
    probe = LatentProbe.fit_linear(None, samples[0], pd.Series(has_s))
    gaussian_squares = np.sort(rng.standard_normal((2000, 30)) ** 2)
    expected = np.mean(gaussian_squares[:, -7:].sum(axis=1) / gaussian_squares.sum(axis=1))

    share, rotated = experiment.estimate_top_share([probe], samples[1], [test_has_s], seed=0)

    assert rotated.value == pytest.approx(expected, abs=0.03)
    assert (share.value > rotated.high) == is_axis_aligned


def test_estimate_top_share_is_nan_without_s(samples):
    has_s = pd.Series(np.zeros(4000, bool))
    probe = LatentProbe.fit_linear(None, samples[0], has_s)

    share, rotated = experiment.estimate_top_share([probe], samples[1], [has_s], seed=0)

    assert np.isnan([share.value, rotated.value]).all()


def test_tabulate_ranks_gives_no_rank_to_excluded_latents():
    importances = pd.DataFrame({"full": [3.0, 2, 1], "sparse": [5.0, 0, 0], "empty": 0.0})

    ranks = experiment.tabulate_ranks(LatentProbe(None, importances, np.ones(3)))

    assert ranks.columns.tolist() == ["z0", "z1", "z2"]
    assert ranks.T.to_dict("list") == {"full": [1, 2, 3], "sparse": [1, "dropped", "dropped"]}
