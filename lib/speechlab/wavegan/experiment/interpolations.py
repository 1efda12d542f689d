"""Statistics and controls for the frication along latent interpolations."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM

from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.wavegan import probing
from speechlab.wavegan.probing import TOP_LATENT_COUNT

PAIR_COUNT = TOP_LATENT_COUNT * (TOP_LATENT_COUNT - 1) // 2


def tabulate_intensity_trends(steps: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the change in the intensity ratio along each latent.

    Parameters
    ----------
    steps : DataFrame
        The result of `probing.interpolate_latents`.

    Returns
    -------
    trends : DataFrame with one row per latent, and a column `change` of Estimate
    """
    changes = {
        f"z{latent}": probing.fit_intensity_trend(latent_steps)
        for latent, latent_steps in steps.groupby("latent")
    }
    return pd.Series(changes, dtype=object).to_frame("change")


def fit_path_slopes(
    interpolations: Sequence[pd.DataFrame], *, include_last_step: bool = False
) -> pd.DataFrame:
    """Fit a line to the intensity ratio along each path that has three steps to fit.

    Parameters
    ----------
    interpolations : sequence of DataFrame
        Results of `probing.interpolate_latents`, one for each training run.
    include_last_step : bool, default=False
        Whether to fit the last step with [s] too. A fall there alone is no steady fade.

    Returns
    -------
    slopes : DataFrame with one row per path
        `run`, `latent`, `path` and `slope`, which is the fitted change from position 0 to 1.
    """
    steps = pd.concat([steps.assign(run=run) for run, steps in enumerate(interpolations)])
    steps = steps.dropna(subset="intensity_ratio").reset_index(drop=True)
    if not include_last_step:
        steps = steps[steps.position < 1]

    keys = ["run", "latent", "path"]
    centered_positions = steps.position - steps.groupby(keys).position.transform("mean")
    terms = steps[keys].assign(
        cross_product=centered_positions * steps.intensity_ratio,
        square=centered_positions**2,
        step_count=1,
    )
    sums = terms.groupby(keys).sum()
    sums = sums[sums.step_count >= probing.MIN_PATH_LENGTH]
    return (sums.cross_product / sums.square).reset_index(name="slope")


def estimate_fade(
    interpolations: Sequence[pd.DataFrame], *, include_last_step: bool = False
) -> Estimate:
    """Estimate the mean slope of the intensity ratio, in a linear mixed model of the paths' slopes.

    Training runs, and latents within a run, are random effects.

    Parameters
    ----------
    interpolations : sequence of DataFrame
        Results of `probing.interpolate_latents`, one for each training run.
    include_last_step : bool, default=False
        As in `fit_path_slopes`.

    Returns
    -------
    slope : Estimate
        With Student's t interval over the runs, or over the latents if there is one run. NaN if
        some run has fewer than five paths, or paths along only one latent.
    """
    slopes = fit_path_slopes(interpolations, include_last_step=include_last_step)
    by_run = slopes.groupby("run").latent
    is_sufficient = (by_run.size() >= probing.MIN_PATH_COUNT) & (by_run.nunique() > 1)
    if is_sufficient.sum() < len(interpolations):
        return Estimate(np.nan)

    if len(interpolations) == 1:
        model = MixedLM.from_formula("slope ~ 1", slopes, groups="latent")
    else:
        latent_effects = {"latent": "0 + C(latent)"}
        model = MixedLM.from_formula("slope ~ 1", slopes, "1", latent_effects, groups="run")
    with warnings.catch_warnings(action="ignore"):  # a variance can be at its boundary of 0
        fit = model.fit(method="powell")
        standard_error = fit.bse_fe.iloc[0]

    margin = float(stats.t.ppf(0.975, model.n_groups - 1) * standard_error)
    slope = float(fit.fe_params.iloc[0])
    return Estimate(slope, slope - margin, slope + margin)


def compare_end_spreads(interpolations: Sequence[pd.DataFrame]) -> tuple[float, float]:
    """Compute how far apart the latents' mean centres of gravity are at each end of the paths.

    Parameters
    ----------
    interpolations : sequence of DataFrame
        Results of `probing.interpolate_latents`.

    Returns
    -------
    strong_end_hz, weak_end_hz : float
        The standard deviation over latents at position 0 and at 1, averaged over the runs.
    """

    def compute_spread(position: int) -> float:
        ends = [steps[steps.position == position] for steps in interpolations]
        return float(np.mean([end.groupby("latent").centre_hz.mean().std() for end in ends]))

    return compute_spread(0), compute_spread(1)


def count_differing_pairs(interpolations: Sequence[pd.DataFrame]) -> Estimate:
    """Count the pairs of latents that differ in the trajectory of some spectral moment.

    Parameters
    ----------
    interpolations : sequence of DataFrame
        Results of `probing.interpolate_latents`.

    Returns
    -------
    count : Estimate
        NaN if fewer than two latents of some generator have enough paths.
    """
    counts = []
    for steps in interpolations:
        is_significant = probing.compare_trajectories(steps) < probing.SIGNIFICANCE_LEVEL
        counts.append(is_significant.any(axis=1).sum() if len(is_significant) else np.nan)
    return intervals.estimate_across_runs(counts).clip(0, PAIR_COUNT)


def shuffle_positions(
    interpolations: Sequence[pd.DataFrame], *, seed: int, fade: float = 0
) -> list[pd.DataFrame]:
    """Permute the steps within each path, and optionally inject a fall in intensity.

    Parameters
    ----------
    interpolations : sequence of DataFrame
        Results of `probing.interpolate_latents`.
    seed : int
    fade : float, default=0
        The fall of the intensity ratio along each permuted path.

    Returns
    -------
    controls : list of DataFrame
    """
    controls = []
    for steps in interpolations:
        rng = np.random.default_rng(seed)
        positions = steps.groupby(["latent", "path"]).position.transform(
            lambda values, rng=rng: rng.permutation(values.to_numpy())
        )
        ratios = steps.intensity_ratio - fade * positions
        controls.append(steps.assign(position=positions, intensity_ratio=ratios))
    return controls


def shuffle_paths(
    interpolations: Sequence[pd.DataFrame], *, seed: int, spacing_hz: float = 0
) -> list[pd.DataFrame]:
    """Assign each path to a random latent, and optionally inject differences between latents.

    Parameters
    ----------
    interpolations : sequence of DataFrame
        Results of `probing.interpolate_latents`.
    seed : int
    spacing_hz : float, default=0
        The difference in the centre of gravity from each new latent to the next.

    Returns
    -------
    controls : list of DataFrame
    """
    controls = []
    for steps in interpolations:
        paths = steps.groupby(["latent", "path"])
        permutation = np.random.default_rng(seed).permutation(paths.ngroups)
        latents = permutation[paths.ngroup().to_numpy(int)] % TOP_LATENT_COUNT
        centers_hz = steps.centre_hz + spacing_hz * latents
        controls.append(steps.assign(latent=latents, centre_hz=centers_hz))
    return controls
