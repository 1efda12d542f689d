"""How much of the effect on [s] the seven selected latents carry, and its controls."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import ortho_group

from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.wavegan import probing
from speechlab.wavegan.probing import TOP_LATENT_COUNT, LatentProbe

_ROTATION_COUNT = 200
_SYNTHETIC_SLOPE_NORM = 6
_SYNTHETIC_INTERCEPT = -4  # with that norm, about one output in seven has [s]


def estimate_top_share(
    probes: Sequence[LatentProbe], latents: NDArray, has_s: NDArray, *, seed: int
) -> tuple[Estimate, Estimate]:
    """Estimate the selected latents' share of the sum of the squared slopes, on a new sample.

    Any direction has a few large coordinates. So the same share is computed after random rotations
    of the latent space, for the seven new axes with the largest slopes in the probe.

    Parameters
    ----------
    probes : sequence of LatentProbe
    latents : ndarray of shape (n_outputs, n_latents)
        The new sample. On the sample that selected the latents, noise would inflate their share.
    has_s : ndarray of bool, of shape (n_runs, n_outputs)
        Whether each generator's outputs for `latents` have [s].
    seed : int
        Seed for the rotations and the bootstrap.

    Returns
    -------
    share : Estimate
        From 0 to 1. NaN if [s] hardly varies for some generator.
    rotated_share : Estimate
        The mean over rotations, with the range that holds 95% of them.
    """
    rng = np.random.default_rng(seed)
    shares = []
    rotated_shares = []
    for probe, outcome in zip(probes, has_s, strict=True):
        slopes, standard_errors = probing.fit_linear_model(latents, pd.Series(outcome))
        if not (probe.is_informative and slopes.any()):
            return Estimate(np.nan), Estimate(np.nan)
        shares.append(_bootstrap_share(slopes, standard_errors, probe.top_latents, rng))
        rotated_shares.append(_compute_rotated_shares(probe.slopes, slopes, rng))

    rotated_means = np.mean(rotated_shares, axis=0)
    rotated_share = intervals.estimate(np.r_[rotated_means.mean(), rotated_means])
    return intervals.estimate(shares).clip(0, 1), rotated_share


def simulate_top_share(
    true_share: float, latents: NDArray, test_latents: NDArray, *, seed: int
) -> Estimate:
    """Compute `estimate_top_share` for a simulated outcome, as a positive control.

    Parameters
    ----------
    true_share : float
        The share of the squared slopes that seven latents have. The others divide the rest equally.
    latents, test_latents : ndarray of shape (n_outputs, n_latents)
        The samples on which the seven are selected, and measured.
    seed : int

    Returns
    -------
    share : Estimate
    """
    rng = np.random.default_rng(seed)
    other_count = latents.shape[1] - TOP_LATENT_COUNT
    squared_slopes = np.repeat(
        [true_share / TOP_LATENT_COUNT, (1 - true_share) / other_count],
        [TOP_LATENT_COUNT, other_count],
    )
    true_slopes = _SYNTHETIC_SLOPE_NORM * np.sqrt(squared_slopes)

    def draw_outcome(points: NDArray) -> NDArray:
        return rng.random(len(points)) < expit(points @ true_slopes + _SYNTHETIC_INTERCEPT)

    probe = LatentProbe.fit_linear(np.asarray, latents, pd.Series(draw_outcome(latents)))
    test_has_s = draw_outcome(test_latents)[np.newaxis]
    share, _ = estimate_top_share([probe], test_latents, test_has_s, seed=seed)
    return share


def _compute_share(slopes: NDArray, indices: NDArray) -> NDArray:
    """Return the share of `indices` in the sum of squares, along the last axis of `slopes`."""
    return np.sum(slopes[..., indices] ** 2, axis=-1) / np.sum(slopes**2, axis=-1)


def _bootstrap_share(
    slopes: NDArray, standard_errors: NDArray, indices: NDArray, rng: np.random.Generator
) -> NDArray:
    """Return the share of `indices`, followed by its parametric bootstrap draws."""
    noise = standard_errors * rng.standard_normal((intervals.RESAMPLE_COUNT, len(slopes)))
    draws = _compute_share(slopes + noise, indices)
    share = _compute_share(slopes, indices)

    # Noise adds to every square, which lowers the share of the largest ones. `slopes` has that bias
    # already, as the rotated shares do, so the draws must not add it a second time.
    return np.r_[share, draws - draws.mean() + share]


def _compute_rotated_shares(
    selection_slopes: NDArray, test_slopes: NDArray, rng: np.random.Generator
) -> list[NDArray]:
    """Return, for each random rotation, the share in `test_slopes` of the seven top axes."""
    shares = []
    for rotation in ortho_group.rvs(len(test_slopes), _ROTATION_COUNT, random_state=rng):
        top_axes = np.argsort(-np.abs(rotation @ selection_slopes))[:TOP_LATENT_COUNT]
        shares.append(_compute_share(rotation @ test_slopes, top_axes))
    return shares


def tabulate_ranks(probe: LatentProbe) -> pd.DataFrame:
    """Tabulate the rank of each selected latent under each model.

    Parameters
    ----------
    probe : LatentProbe

    Returns
    -------
    ranks : DataFrame with one row per model and one column per latent
        "dropped" marks a latent that the model excluded. A model that excluded every latent has
        no row.
    """
    importances = probe.importances.loc[:, probe.importances.any()]
    ranks = importances.rank(ascending=False, method="max").astype(int).astype(object)
    ranks = ranks.where(importances > 0, "dropped")
    return ranks.loc[probe.top_latents].rename(index="z{}".format).T
