"""Probing a generator's latent space for a phonetic property (Beguš 2020).

The method has three steps: rank the latents by regression, set the strongest ones in new outputs,
and interpolate along each of them while modelling the frication.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
import scipy.linalg
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats
from scipy.interpolate import BSpline
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from statsmodels.othermod.betareg import BetaModel
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from speechlab.evaluation.intervals import Estimate
from speechlab.wavegan import measurement

TOP_LATENT_COUNT = 7
MIN_CLASS_COUNT = 10  # outputs of each class that a regression needs
SIGNIFICANCE_LEVEL = 0.05
SLOPE_MODEL_NAMES = ("linear, full", "linear, weak terms excluded", "lasso")
MODEL_NAMES = (
    "additive, full",
    "additive, modified penalty",
    "additive, selecting",
    "additive, weak terms excluded",
    *SLOPE_MODEL_NAMES,
    "random forest",
)

INTERPOLATION_MAGNITUDES = np.linspace(4.5, -4.5, 19)
SPECTRAL_MOMENTS = ("centre_hz", "skew", "kurtosis")
MIN_PATH_LENGTH = 3  # steps
MIN_PATH_COUNT = 5  # for each latent that is modelled

_DEGREES = np.arange(1, 5)  # of the Legendre polynomials in one smooth term
_BASE_PENALTY = 1e-3  # on every coefficient, so that separable data has a finite fit
_LINEAR_PENALTY = 0.1
_MAX_PENALTY = 1e6
_MAX_NEWTON_STEPS = 30
_NEWTON_TOLERANCE = 1e-4
_PENALTY_UPDATE_COUNT = 5
_AIC_THRESHOLD = 2  # dropping a term with a larger chi-square would worsen the AIC

_SPLINE_DEGREE = 3
_SPLINE_KNOTS = (0, 0, 0, 0, 0.5, 1, 1, 1, 1)
_TRAJECTORY_TERM_COUNT = 3  # a parabola


@dataclass(frozen=True)
class LatentProbe:
    """A generator, and the effect of each of its latents on the presence of [s].

    Attributes
    ----------
    generator : callable
        Maps latents of shape (n_outputs, n_latents) to clips at 16 kHz.
    importances : DataFrame with one row per latent
        The result of `compute_importances`.
    slopes : ndarray of shape (n_latents,)
        The slopes of the linear logistic model, in log odds.
    """

    generator: Callable[[NDArray], NDArray]
    importances: pd.DataFrame
    slopes: NDArray

    @classmethod
    def fit(
        cls,
        generator: Callable[[NDArray], NDArray],
        latents: NDArray,
        has_s: pd.Series,
        *,
        seed: int,
    ) -> Self:
        """Regress the presence of [s] on the latents.

        Parameters
        ----------
        generator : callable
            The generator that produced the annotated outputs.
        latents : ndarray of shape (n_outputs, n_latents)
            Its inputs.
        has_s : Series of bool, of length n_outputs
            Whether each output has [s].
        seed : int
            Seed for the lasso and the random forest.

        Returns
        -------
        probe : LatentProbe
        """
        slopes, _ = fit_linear_model(latents, has_s)
        return cls(generator, compute_importances(latents, has_s, seed=seed), slopes)

    @classmethod
    def fit_linear(
        cls, generator: Callable[[NDArray], NDArray], latents: NDArray, has_s: pd.Series
    ) -> Self:
        """Regress as `fit` does, but rank the latents by the full linear model alone.

        Parameters
        ----------
        generator, latents, has_s
            As in `fit`.

        Returns
        -------
        probe : LatentProbe
        """
        slopes, _ = fit_linear_model(latents, has_s)
        return cls(generator, pd.DataFrame({"linear, full": np.abs(slopes)}), slopes)

    @property
    def is_informative(self) -> bool:
        """Whether [s] varied enough to regress. If not, `top_latents` is arbitrary."""
        return bool(self.slopes.any())

    @property
    def top_latents(self) -> NDArray:
        """The indices of the seven latents with the best mean rank over the models."""
        mean_ranks = self.importances.rank(ascending=False).mean(axis=1)
        return mean_ranks.nsmallest(TOP_LATENT_COUNT).index.to_numpy()

    @property
    def signs(self) -> NDArray:
        """The direction of each latent, 1 or -1, that makes [s] more probable."""
        return np.where(self.slopes < 0, -1.0, 1.0)

    @property
    def direction(self) -> NDArray:
        """The unit vector along `slopes`, or zeros if the probe is not informative."""
        return self.slopes / (np.linalg.norm(self.slopes) or 1)

    def push_latents(self, latents: NDArray, indices: ArrayLike, magnitude: float = 1) -> NDArray:
        """Set some latents to one magnitude, each in its direction of [s].

        Parameters
        ----------
        latents : ndarray of shape (..., n_latents)
            The points to change.
        indices : int or array-like of int
            The latents to set.
        magnitude : float, default=1
            1 is the edge of the training range. A negative value moves away from [s].

        Returns
        -------
        pushed : ndarray of shape (..., n_latents)
        """
        return set_latents(latents, indices, magnitude * self.signs[np.asarray(indices)])

    def detect_s(self, latents: ArrayLike) -> NDArray[np.bool_]:
        """Generate outputs, and detect their [s].

        Parameters
        ----------
        latents : array-like of shape (n_outputs, n_latents)

        Returns
        -------
        has_s : ndarray of bool, of shape (n_outputs,)
        """
        return measurement.detect_s(self.generator(np.asarray(latents)))

    def measure(self, latents: ArrayLike) -> pd.DataFrame:
        """Generate outputs, and measure them.

        Parameters
        ----------
        latents : array-like of shape (n_outputs, n_latents)

        Returns
        -------
        measurements : DataFrame
            The result of `speechlab.wavegan.measure`.
        """
        return measurement.measure(self.generator(np.asarray(latents)))


def set_latents(latents: NDArray, indices: ArrayLike, values: ArrayLike) -> NDArray:
    """Copy latent vectors, with some of their coordinates replaced.

    Parameters
    ----------
    latents : ndarray of shape (..., n_latents)
    indices : int or array-like of int
        The coordinates to replace.
    values : float or array-like of float
        Their new values.

    Returns
    -------
    changed : ndarray of shape (..., n_latents)
    """
    changed = np.array(latents)
    changed[..., np.asarray(indices)] = values
    return changed


def binarize_property(values: pd.Series) -> pd.Series:
    """Convert a measured property to a binary outcome.

    Parameters
    ----------
    values : Series
        A column of `measure`.

    Returns
    -------
    outcome : Series of bool
        A boolean property unchanged, and otherwise whether each value exceeds the median.
        Missing values are dropped.
    """
    values = values.dropna()
    return values if values.dtype == bool else values > values.median()


def has_both_classes(outcome: pd.Series) -> bool:
    """Return whether an outcome varies enough to regress.

    Parameters
    ----------
    outcome : Series of bool

    Returns
    -------
    is_sufficient : bool
        Whether each class has at least ten outputs.
    """
    return bool(min(outcome.sum(), (~outcome).sum()) >= MIN_CLASS_COUNT)


def fit_linear_model(latents: NDArray, outcome: pd.Series) -> tuple[NDArray, NDArray]:
    """Fit a logistic regression of an outcome on all latents, with a weak ridge penalty.

    Parameters
    ----------
    latents : ndarray of shape (n_outputs, n_latents)
    outcome : Series of bool
        Its index selects the rows of `latents`.

    Returns
    -------
    slopes : ndarray of shape (n_latents,)
        In log odds. They are zero if either class has fewer than ten outputs.
    standard_errors : ndarray of shape (n_latents,)
        NaN in that case.
    """
    latent_count = latents.shape[1]
    if not has_both_classes(outcome):
        return np.zeros(latent_count), np.full(latent_count, np.nan)
    basis = latents[outcome.index, :, np.newaxis]
    coefficients, covariances = _fit_logistic(basis, outcome.to_numpy(float), _LINEAR_PENALTY)
    return coefficients.ravel(), np.sqrt(covariances.ravel())


def compute_importances(latents: NDArray, outcome: pd.Series, *, seed: int) -> pd.DataFrame:
    """Score each latent under the paper's eight models of an outcome.

    Parameters
    ----------
    latents : ndarray of shape (n_outputs, n_latents)
        Uniformly distributed in [-1, 1].
    outcome : Series of bool
        Its index selects the rows of `latents`.
    seed : int
        Seed for the lasso and the random forest.

    Returns
    -------
    importances : DataFrame with one row per latent and one column per model
        Chi-squares for the additive models, absolute slopes for the linear ones and the lasso, and
        impurity importances for the forest. All are zero if either class has fewer than ten
        outputs.
    """
    table = pd.DataFrame(0.0, pd.RangeIndex(latents.shape[1], name="latent"), list(MODEL_NAMES))
    if not has_both_classes(outcome):
        return table
    X = latents[outcome.index]
    y = outcome.to_numpy(float)

    basis = _expand_legendre(X)
    table["additive, full"] = _fit_additive_model(basis, y)
    table["additive, modified penalty"] = _fit_additive_model(basis, y, linear_shrinkage=0.1)
    table["additive, selecting"] = _fit_additive_model(basis, y, select_terms=True)
    is_retained = stats.chi2.sf(table["additive, full"], 1) < SIGNIFICANCE_LEVEL
    if is_retained.any():
        chi_squares = _fit_additive_model(basis[:, is_retained], y)
        table.loc[is_retained, "additive, weak terms excluded"] = chi_squares

    slopes, standard_errors = fit_linear_model(latents, outcome)
    table["linear, full"] = np.abs(slopes)
    is_retained = (slopes / standard_errors) ** 2 > _AIC_THRESHOLD
    if is_retained.any():
        retained_slopes, _ = fit_linear_model(latents[:, is_retained], outcome)
        table.loc[is_retained, "linear, weak terms excluded"] = np.abs(retained_slopes)

    lasso = LogisticRegression(l1_ratio=1, C=0.1, solver="liblinear", random_state=seed)
    table["lasso"] = np.abs(lasso.fit(X, y).coef_.ravel())

    forest = RandomForestClassifier(100, min_samples_leaf=5, max_samples=0.5, random_state=seed)
    table["random forest"] = forest.fit(X, y).feature_importances_
    return table


def _expand_legendre(latents: NDArray) -> NDArray:
    """Expand to (outputs, latents, degrees), which is orthonormal for uniform latents."""
    polynomials = special.eval_legendre(_DEGREES, latents[..., np.newaxis].astype(float))
    return polynomials * np.sqrt(2 * _DEGREES + 1)


def _fit_logistic(basis: NDArray, y: NDArray, penalties: ArrayLike) -> tuple[NDArray, NDArray]:
    """Fit a ridge logistic regression on (outputs, terms, size) by Newton's method.

    Return the coefficients (terms, size) and each term's covariance (terms, size, size).
    """
    output_count, term_count, term_size = basis.shape

    # The last column is the intercept.
    design = np.column_stack([basis.reshape(output_count, -1), np.ones(output_count)])
    ridge = np.append(np.broadcast_to(penalties, (term_count, term_size)), 0) + _BASE_PENALTY
    coefficients = np.append(np.zeros(term_count * term_size), special.logit(y.mean()))

    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = special.expit(design @ coefficients)
        weighted_design = design * np.sqrt(probabilities * (1 - probabilities))[:, np.newaxis]
        information = scipy.linalg.cho_factor(weighted_design.T @ weighted_design + np.diag(ridge))
        gradient = design.T @ (y - probabilities) - ridge * coefficients
        step = scipy.linalg.cho_solve(information, gradient)
        step_size = np.abs(step).max()
        coefficients += step / max(1, step_size)
        if step_size < _NEWTON_TOLERANCE:
            break

    covariance = scipy.linalg.cho_solve(information, np.eye(len(coefficients)))[:-1, :-1]
    covariance = covariance.reshape(term_count, term_size, term_count, term_size)
    return coefficients[:-1].reshape(term_count, term_size), np.einsum("iaib->iab", covariance)


def _fit_additive_model(
    basis: NDArray, y: NDArray, *, linear_shrinkage: float = 0, select_terms: bool = False
) -> NDArray:
    """Fit a logistic additive model, and return each latent's Wald chi-square.

    The penalty is on curvature, and its strength is estimated by Fellner-Schall updates.
    `linear_shrinkage` extends it to the linear components. `select_terms` gives each linear
    component a penalty of its own, which can remove the term altogether.
    """
    is_linear = _DEGREES == 1
    curvature = ((_DEGREES - 1) * _DEGREES * (_DEGREES + 1) * (_DEGREES + 2) / 24.0) ** 2
    curvature[is_linear] = linear_shrinkage
    smoothing = 100.0
    linear_penalties = np.full((basis.shape[1], 1), float(select_terms))

    for _ in range(_PENALTY_UPDATE_COUNT):
        penalties = smoothing * curvature + linear_penalties * is_linear
        coefficients, covariances = _fit_logistic(basis, y, penalties)
        effective_dof = 1 - penalties * np.einsum("iaa->ia", covariances)
        roughness = np.sum(curvature * coefficients**2)
        smoothing = min(_MAX_PENALTY, effective_dof[:, curvature > 0].sum() / roughness)
        if select_terms:
            linear_penalties = effective_dof[:, is_linear] / coefficients[:, is_linear] ** 2
            linear_penalties = np.minimum(_MAX_PENALTY, linear_penalties)

    whitened = np.linalg.solve(covariances, coefficients[..., np.newaxis]).squeeze(axis=-1)
    return np.sum(coefficients * whitened, axis=1)


def interpolate_latents(probe: LatentProbe, starts: NDArray, *, path_count: int) -> pd.DataFrame:
    """Move each top latent from 4.5 to -4.5, and measure the [s] for as long as it lasts.

    Parameters
    ----------
    probe : LatentProbe
    starts : ndarray of shape (n_starts, n_latents)
        Candidate starting points. As in the paper, a path starts from one that has [s] at the
        latent's strong end.
    path_count : int
        Maximum number of paths for each latent.

    Returns
    -------
    steps : DataFrame with one row per step that has [s]
        The columns of `measure`, and `latent`, `path` (an index into `starts`), `value` (of the
        latent) and `position`, which runs from 0 at the strong end to 1 at the last [s].
        Paths of fewer than three steps are dropped.
    """
    start_indices = {
        latent: _select_starts(probe, starts, latent, path_count) for latent in probe.top_latents
    }
    paths = np.concatenate(list(start_indices.values()))
    latents = np.repeat(list(start_indices), [len(indices) for indices in start_indices.values()])

    # Each step is one batch of all the paths that still have [s].
    tables = []
    for magnitude in INTERPOLATION_MAGNITUDES:
        values = probe.signs[latents] * magnitude
        points = starts[paths]
        points[np.arange(len(paths)), latents] = values
        table = measurement.measure(probe.generator(points), known_stop=True)
        tables.append(table.assign(latent=latents, path=paths, value=values)[table.has_s])
        paths = paths[table.has_s]
        latents = latents[table.has_s]
        if len(paths) == 0:
            break

    steps = pd.concat(tables, ignore_index=True)
    steps = steps.astype(dict.fromkeys(measurement.FRICATION_COLUMNS, float))
    by_path = steps.groupby(["latent", "path"])
    path_lengths = by_path.value.transform("size")
    steps["position"] = by_path.cumcount() / (path_lengths - 1)
    return steps[path_lengths >= MIN_PATH_LENGTH]


def _select_starts(probe: LatentProbe, starts: NDArray, latent: int, count: int) -> NDArray:
    """Find the first `count` starts with [s] at the strong end, generating no more than that."""
    pushed = probe.push_latents(starts, latent, INTERPOLATION_MAGNITUDES.max())
    selected: list[int] = []
    untested = np.arange(len(starts))
    while len(selected) < count and len(untested):
        batch, untested = np.split(untested, [count - len(selected)])
        selected.extend(batch[probe.detect_s(pushed[batch])])
    return np.array(selected, int)


def fit_intensity_trend(steps: pd.DataFrame) -> Estimate:
    """Fit a beta regression of the intensity ratio on a smooth of position, and on the path.

    Parameters
    ----------
    steps : DataFrame
        The rows of `interpolate_latents` for one latent.

    Returns
    -------
    change : Estimate
        The change in the ratio from the strong end to the weak end, with errors clustered by
        path. It is NaN if the paths are too few or too short.
    """
    steps = steps.dropna(subset="intensity_ratio")
    path_count = steps.path.nunique()
    if path_count < MIN_PATH_COUNT:
        return Estimate(np.nan)

    # Without the first B-spline, the smooth is 0 at position 0, and its last coefficient at 1.
    splines = BSpline.design_matrix(steps.position.to_numpy(), _SPLINE_KNOTS, _SPLINE_DEGREE)
    smooth_columns = splines.toarray()[:, 1:]
    path_columns = pd.get_dummies(steps.path, dtype=float).to_numpy()
    design = np.hstack([smooth_columns, path_columns])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return Estimate(np.nan)

    model = BetaModel(steps.intensity_ratio.to_numpy(), design)
    clusters = {"groups": steps.path.to_numpy()}
    try:
        with warnings.catch_warnings(action="ignore"):  # trial precisions can overflow
            fit = model.fit(disp=False, method="newton", cov_type="cluster", cov_kwds=clusters)
    except np.linalg.LinAlgError:  # a ratio that never varies has an infinite precision
        return Estimate(np.nan)

    smooth_size = smooth_columns.shape[1]
    smooth_coefficients, path_intercepts, _ = np.split(fit.params, [smooth_size, design.shape[1]])
    start_logit = path_intercepts.mean()
    end_logit = start_logit + smooth_coefficients[-1]
    margin = stats.t.ppf(1 - SIGNIFICANCE_LEVEL / 2, path_count - 1) * fit.bse[smooth_size - 1]
    end_ratios = special.expit(end_logit + np.array([0, -margin, margin]))
    return Estimate(*(end_ratios - special.expit(start_logit)).tolist())


def compare_trajectories(steps: pd.DataFrame) -> pd.DataFrame:
    """Test each pair of latents for a difference in the trajectory of each spectral moment.

    A trajectory is a parabola over position. Errors are clustered by the start of the path.

    Parameters
    ----------
    steps : DataFrame
        The result of `interpolate_latents`. Latents with fewer than five paths are excluded.

    Returns
    -------
    p_values : DataFrame with one row per pair and one column per moment
        Corrected for all the tests by Holm's method.
    """
    steps = steps[steps.groupby("latent").path.transform("nunique") >= MIN_PATH_COUNT]
    indicators = pd.get_dummies(steps.latent, dtype=float)
    pairs = list(combinations(indicators.columns, 2))
    pair_names = pd.Index([f"z{first} and z{second}" for first, second in pairs])
    p_values = pd.DataFrame(np.nan, pair_names, list(SPECTRAL_MOMENTS))
    if not pairs:
        return p_values

    # Each latent has its own block of polynomial columns, which its selector matrix picks out.
    powers = np.vander(steps.position, _TRAJECTORY_TERM_COUNT)
    design = np.hstack([indicators[[latent]].to_numpy() * powers for latent in indicators])
    blocks = np.split(np.eye(design.shape[1]), indicators.shape[1])
    selectors = dict(zip(indicators.columns, blocks, strict=True))

    clusters = {"groups": steps.path.to_numpy()}
    for moment in SPECTRAL_MOMENTS:
        model = OLS(steps[moment].to_numpy(), design)
        fit = model.fit(cov_type="cluster", cov_kwds=clusters, use_t=True)
        p_values[moment] = [
            fit.f_test(selectors[first] - selectors[second]).pvalue for first, second in pairs
        ]

    _, corrected, *_ = multipletests(p_values.to_numpy(float).ravel(), method="holm")
    return pd.DataFrame(corrected.reshape(p_values.shape), p_values.index, p_values.columns)
