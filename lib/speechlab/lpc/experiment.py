"""The notebook's measurements: error levels, comparisons of predictors, and rate-distortion."""

import io
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import av
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from speechlab import audio
from speechlab.audio.spectra import compute_stft
from speechlab.errors import InputError
from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.lpc import basis, codec
from speechlab.lpc.adaptive_filter import RLSResult, rls
from speechlab.lpc.predictors import Model, Predictor, predict
from speechlab.progress import show_progress

PRIOR_ERROR = "a priori error"
POSTERIOR_ERROR = "a posteriori error"
RECONSTRUCTION_ERROR = "reconstruction error"
ERROR_KINDS = (PRIOR_ERROR, POSTERIOR_ERROR, RECONSTRUCTION_ERROR)

LEARNING_CURVE_BLOCK_LENGTH = 80  # samples
G726_BIT_RATES = (16, 24, 32, 40)  # kbit/s
PAPER_FRLS_LEVEL_DB = -350

_MIN_ERROR_POWER = 1e-40  # An error of exactly zero counts as -400 dB.
_SEGMENT_LENGTH = 160  # samples
_SEGMENT_SNR_RANGE_DB = (-10, 35)
_SPECTROGRAM_FRAME_LENGTH = 256
_SPECTROGRAM_HOP_LENGTH = 128
_SPECTROGRAM_FLOOR = 1e-6  # relative to the target's peak power
_G726_AMPLITUDE = 2**13  # far from both overload and 16-bit rounding


class _PaperLevel(NamedTuple):
    """The level of one learning curve in the paper's figures 3 and 4."""

    model: Model
    snr_db: float | None
    level_db: float

    def __str__(self) -> str:
        return f"{self.model}, {'clean' if self.snr_db is None else 'noisy'}"


_PAPER_LEVELS = (
    _PaperLevel(Model(2), snr_db=None, level_db=-30),
    _PaperLevel(Model(10), snr_db=None, level_db=-30),
    _PaperLevel(Model(2, 3), snr_db=None, level_db=PAPER_FRLS_LEVEL_DB),
    _PaperLevel(Model(2), snr_db=10, level_db=-30),
    _PaperLevel(Model(10), snr_db=10, level_db=-30),
    _PaperLevel(Model(2, 3), snr_db=10, level_db=-40),
    _PaperLevel(Model(2, 6), snr_db=10, level_db=-60),
)


@dataclass(frozen=True)
class CustomModel:
    """A predictor with your own basis, which `score_models` accepts in place of a `Model`.

    Parameters
    ----------
    name : str
        Its label in tables.
    order : int
        Number of past samples.
    compute_inputs : callable
        Maps lags of shape (n_samples, order) to RLS inputs of shape (n_samples, n_inputs).
    """

    name: str
    order: int
    compute_inputs: Callable[[NDArray], NDArray]

    def __str__(self) -> str:
        return self.name


AnyModel = Model | CustomModel


@dataclass(frozen=True)
class Scores:
    """The scores of several predictors on several recordings, from `score_models`.

    Attributes
    ----------
    table : DataFrame
        One row per ``recording``, ``model`` and ``forgetting`` factor. The columns ``gain``,
        ``level`` and ``distance`` measure the a priori error in dB. With the prefix
        ``posterior_`` they measure the a posteriori error.
    speakers : Series
        The speaker of each recording. Intervals resample speakers.
    """

    table: pd.DataFrame
    speakers: pd.Series

    def select_forgetting(self, forgetting: float) -> Self:
        """Keep the scores at one forgetting factor.

        Parameters
        ----------
        forgetting : float
            One of the factors that were scored.

        Returns
        -------
        scores : Scores
        """
        return replace(self, table=self.table[self.table.forgetting == forgetting])

    def tune_forgetting(self, *, fallback: float) -> Self:
        """Keep, for each speaker and model, the factor with the best gain on the other speakers.

        Parameters
        ----------
        fallback : float
            If there is only one speaker, the factor nearest to this is kept.

        Returns
        -------
        scores : Scores
            With one row per recording and model.
        """
        row_speakers = self.table.recording.map(self.speakers)
        if row_speakers.nunique() == 1:
            nearest_row = (self.table.forgetting - fallback).abs().idxmin()
            return self.select_forgetting(self.table.forgetting[nearest_row])

        selected_rows = []
        for speaker, test_rows in self.table.groupby(row_speakers):
            tuning_rows = self.table[row_speakers != speaker]
            mean_gains = tuning_rows.groupby(["model", "forgetting"]).gain.mean()
            best_factors = mean_gains.unstack().idxmax(axis="columns")
            is_best = test_rows.forgetting == test_rows.model.map(best_factors)
            selected_rows.append(test_rows[is_best])
        return replace(self, table=pd.concat(selected_rows))

    def tabulate(self, score: str = "gain") -> pd.DataFrame:
        """Arrange one score by recording and model.

        Call `select_forgetting` or `tune_forgetting` first.

        Parameters
        ----------
        score : str, default="gain"
            A column of `table`.

        Returns
        -------
        table : DataFrame of shape (n_recordings, n_models)
        """
        if self.table.duplicated(["recording", "model"]).any():
            raise InputError(
                "The scores have several forgetting factors. "
                "Call select_forgetting or tune_forgetting first."
            )
        table = self.table.pivot(index="recording", columns="model", values=score)
        return table.loc[self.speakers.index, self.table.model.unique()]

    def estimate_means(self, score: str = "gain") -> pd.Series:
        """Estimate each model's mean score.

        Parameters
        ----------
        score : str, default="gain"
            A column of `table`.

        Returns
        -------
        means : Series of Estimate
            In dB, by the model's name.
        """
        return estimate_column_means(self.tabulate(score), self.speakers)

    def estimate_difference(
        self, model: AnyModel, baseline: AnyModel, score: str = "gain"
    ) -> Estimate:
        """Estimate the paired difference between two models.

        Parameters
        ----------
        model, baseline : Model or CustomModel
        score : str, default="gain"
            A column of `table`.

        Returns
        -------
        difference : Estimate
            The score of `model` minus that of `baseline`, in dB.
        """
        table = self.tabulate(score)
        return intervals.mean(table[str(model)] - table[str(baseline)], self.speakers)

    def estimate_best_margin(
        self, model: AnyModel, baseline: AnyModel, score: str = "level"
    ) -> Estimate:
        """Estimate by how many dB the `score` of `model` is below that of `baseline`.

        The kind of error (a priori or a posteriori) and the forgetting factor are those that give
        the largest mean margin, so the estimate is biased in favor of `model`.

        Parameters
        ----------
        model, baseline : Model or CustomModel
        score : {"level", "distance"}, default="level"

        Returns
        -------
        margin : Estimate
        """
        levels = self.table.pivot(
            index="recording", columns=["model", "forgetting"], values=[score, f"posterior_{score}"]
        ).loc[self.speakers.index]
        baseline_levels = levels.xs(str(baseline), axis="columns", level="model")
        model_levels = levels.xs(str(model), axis="columns", level="model")
        margins = baseline_levels - model_levels
        return intervals.mean(margins[margins.mean().idxmax()], self.speakers)


def compute_errors(target: NDArray, result: RLSResult) -> dict[str, NDArray]:
    """Compute the a priori, a posteriori and reconstruction error of a predictor.

    Only the first is a prediction error. The other two use the sample that is predicted.

    Parameters
    ----------
    target : ndarray of shape (n_samples,)
    result : RLSResult

    Returns
    -------
    errors : dict of str to ndarray of shape (n_samples,)
    """
    prediction = target - result.prior_error
    reconstruction = prediction + result.prior_error
    return {
        PRIOR_ERROR: result.prior_error,
        POSTERIOR_ERROR: result.posterior_error,
        RECONSTRUCTION_ERROR: target - reconstruction,
    }


def compute_learning_curve(error: NDArray) -> NDArray:
    """Compute the mean squared `error` (n_samples,) in dB, in blocks of 80 samples."""
    blocks = audio.frame_signal(error**2, LEARNING_CURVE_BLOCK_LENGTH, LEARNING_CURVE_BLOCK_LENGTH)
    return audio.power_to_db(blocks.mean(axis=1), floor=_MIN_ERROR_POWER)


def compute_level(error: NDArray) -> float:
    """Compute the error level: the median of the mean squared error of 80-sample blocks.

    Parameters
    ----------
    error : ndarray of shape (n_samples,)

    Returns
    -------
    level_db : float
        Relative to an amplitude of 1.
    """
    return float(np.median(compute_learning_curve(error)))


def compute_gain(target: NDArray, error: NDArray) -> float:
    """Compute the prediction gain or SNR: the power of a signal over that of its error.

    Parameters
    ----------
    target, error : ndarray of shape (n_samples,)

    Returns
    -------
    gain_db : float
    """
    target_db = audio.power_to_db(np.mean(target**2))
    error_db = audio.power_to_db(np.mean(error**2), floor=_MIN_ERROR_POWER)
    return float(target_db - error_db)


def compute_segmental_snr(target: NDArray, error: NDArray) -> float:
    """Compute the mean SNR in dB of 160-sample segments, each clipped to -10 to 35 dB."""
    segments = audio.frame_signal(np.stack([target, error]) ** 2, _SEGMENT_LENGTH, _SEGMENT_LENGTH)
    target_db, error_db = audio.power_to_db(segments.mean(axis=-1))
    return float(np.clip(target_db - error_db, *_SEGMENT_SNR_RANGE_DB).mean())


def compute_spectral_distance(target: NDArray, estimate: NDArray) -> float:
    """Compute the RMS difference in dB of two signals' spectrograms, in the target's top 60 dB."""
    window = np.hanning(_SPECTROGRAM_FRAME_LENGTH)
    stft = compute_stft(np.stack([target, estimate]), window, _SPECTROGRAM_HOP_LENGTH)
    target_power, estimate_power = np.abs(stft) ** 2
    floor = _SPECTROGRAM_FLOOR * target_power.max()
    target_db = audio.power_to_db(target_power, floor=floor)
    estimate_db = audio.power_to_db(estimate_power, floor=floor)
    return float(np.sqrt(np.mean((target_db - estimate_db) ** 2)))


def tabulate_levels(target: NDArray, results: Mapping[Any, RLSResult]) -> pd.DataFrame:
    """Tabulate the level of each kind of error.

    Parameters
    ----------
    target : ndarray of shape (n_samples,)
    results : mapping to RLSResult
        The keys become the row labels.

    Returns
    -------
    levels : DataFrame
        In dB, with a column for each error of `compute_errors`.
    """
    errors = {label: compute_errors(target, result) for label, result in results.items()}
    return pd.DataFrame(errors).map(compute_level).T


def sweep_paper_conditions(
    signal: NDArray, factors: Sequence[float], *, seed: int
) -> dict[str, pd.DataFrame]:
    """Run each model and noise condition of the paper's figures at each forgetting factor.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    factors : sequence of float
    seed : int
        Seed for the noise.

    Returns
    -------
    levels : dict of str to DataFrame
        For each condition, such as "LPC 10, clean", `tabulate_levels` with a row per factor.
    """
    levels = {}
    for condition in _PAPER_LEVELS:
        input_signal = signal
        if condition.snr_db is not None:
            input_signal = audio.add_noise(signal, condition.snr_db, np.random.default_rng(seed))
        results = {
            factor: predict(input_signal, condition.model, forgetting=factor, target=signal)
            for factor in factors
        }
        levels[str(condition)] = tabulate_levels(signal, results)
    return levels


def find_nearest_levels(levels: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Find the level of each kind of error that is nearest to the paper's, at any factor.

    Parameters
    ----------
    levels : mapping of str to DataFrame
        From `sweep_paper_conditions`.

    Returns
    -------
    nearest_levels : DataFrame
        In dB, with a row per condition, the column "the paper", and a column per kind of error.
    """
    rows = {}
    for condition in _PAPER_LEVELS:
        row = {"the paper": float(condition.level_db)}
        for kind, curve in levels[str(condition)].items():
            nearest_factor = (curve - condition.level_db).abs().idxmin()
            row[kind] = curve[nearest_factor]
        rows[str(condition)] = row
    return pd.DataFrame(rows).T


def score_models(
    targets: Mapping[str, NDArray],
    models: Sequence[AnyModel],
    factors: Collection[float],
    *,
    speakers: pd.Series | None = None,
    inputs: Mapping[str, NDArray] | None = None,
    max_length: int | None = None,
) -> Scores:
    """Run every model with every forgetting factor on every recording.

    Parameters
    ----------
    targets : mapping of str to ndarray of shape (n_samples,)
        The signals to predict, by the recording's name.
    models : sequence of Model or CustomModel
    factors : collection of float
        The forgetting factors.
    speakers : Series, optional
        The speaker of each recording. By default, each recording is its own speaker.
    inputs : mapping of str to ndarray of shape (n_samples,), optional
        The signals whose past samples the models receive, such as noisy copies. By default, the
        targets. Spectral distances are computed only if this is given.
    max_length : int, optional
        Use only this many samples of each signal.

    Returns
    -------
    scores : Scores
    """
    settings = list(itertools.product(dict.fromkeys(models), sorted(set(factors))))
    rows = []
    for name in show_progress(targets, "Predicting"):
        target = targets[name][:max_length]
        input_signal = target if inputs is None else inputs[name][:max_length]
        for model, factor in settings:
            result = _run_model(model, input_signal, target, factor)
            row: dict[str, Any] = {"recording": name, "model": str(model), "forgetting": factor}
            for prefix, error in (("", result.prior_error), ("posterior_", result.posterior_error)):
                row[f"{prefix}gain"] = compute_gain(target, error)
                row[f"{prefix}level"] = compute_level(error)
                if inputs is not None:
                    row[f"{prefix}distance"] = compute_spectral_distance(target, target - error)
            rows.append(row)

    names = list(targets)
    speakers = pd.Series(names, names) if speakers is None else speakers.loc[names]
    return Scores(pd.DataFrame(rows), speakers)


def compute_batch_gains(signals: Mapping[str, NDArray], order: int) -> pd.Series:
    """Compute the prediction gain of one set of LPC weights per recording.

    Parameters
    ----------
    signals : mapping of str to ndarray of shape (n_samples,)
    order : int

    Returns
    -------
    gains : Series
        In dB, by the recording's name.
    """
    gains = {}
    for name, signal in signals.items():
        prediction = basis.lag_matrix(signal, order) @ basis.fit_batch_lpc(signal, order)
        gains[name] = compute_gain(signal, signal - prediction)
    return pd.Series(gains)


def compute_frozen_gains(
    targets: Mapping[str, NDArray],
    models: Sequence[Model],
    *,
    speakers: pd.Series,
    inputs: Mapping[str, NDArray],
) -> pd.DataFrame:
    """Compute each recording's gain with fixed weights, fitted to the other half of the speakers.

    Parameters
    ----------
    targets, models, speakers, inputs
        As in `score_models`.

    Returns
    -------
    gains : DataFrame of shape (n_recordings, n_models)
        In dB. They are NaN if there is only one speaker.
    """
    models = list(dict.fromkeys(models))
    gains = pd.DataFrame(np.nan, index=speakers.index, columns=list(map(str, models)))
    if speakers.nunique() < 2:
        return gains

    for train_indices, test_indices in GroupKFold(n_splits=2).split(speakers, groups=speakers):
        for model in models:
            predictor = Predictor(model, forgetting=1)
            for name in speakers.index[train_indices]:
                predictor.feed(inputs[name], target=targets[name])
            for name in speakers.index[test_indices]:
                error = targets[name] - predictor.predict_frozen(inputs[name])
                gains.loc[name, str(model)] = compute_gain(targets[name], error)
    return gains


def estimate_column_means(table: pd.DataFrame, speakers: pd.Series) -> pd.Series:
    """Estimate the mean of each column, with an interval from resampling speakers.

    Parameters
    ----------
    table : DataFrame
        One row per recording. NaN is ignored.
    speakers : Series
        The speaker of each recording, by name.

    Returns
    -------
    means : Series of Estimate
    """
    return table.apply(intervals.mean, groups=speakers.loc[table.index])


def transcode_g726(signal: NDArray, kbit_per_s: int) -> NDArray:
    """Encode and decode a signal with FFmpeg's G.726 (ADPCM) coder.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        At 8 kHz, with a peak of about 1.
    kbit_per_s : {16, 24, 32, 40}

    Returns
    -------
    decoded : ndarray of shape (n_samples,)
    """
    if kbit_per_s not in G726_BIT_RATES:
        raise InputError(f"kbit_per_s={kbit_per_s} must be one of {G726_BIT_RATES}.")
    samples = np.round(_G726_AMPLITUDE * signal).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(samples[np.newaxis], "s16", "mono")
    frame.sample_rate = codec.RATE

    buffer = io.BytesIO()
    with av.open(buffer, "w", "wav") as output:
        stream = output.add_stream("g726", codec.RATE, layout="mono", bit_rate=1000 * kbit_per_s)
        output.mux([*stream.encode(frame), *stream.encode()])
    with av.open(io.BytesIO(buffer.getvalue()), "r") as container:
        decoded = np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    return decoded[: len(signal)] / _G726_AMPLITUDE


def measure_rate_distortion(
    signals: Mapping[str, NDArray], models: Sequence[Model | None], steps: Sequence[float]
) -> pd.DataFrame:
    """Measure our coder with each predictor and quantizer step, and G.726 at each bit rate.

    Parameters
    ----------
    signals : mapping of str to ndarray of shape (n_samples,)
        At 8 kHz, with a peak of 1.
    models : sequence of Model or None
    steps : sequence of float

    Returns
    -------
    points : DataFrame
        With the columns ``recording``, ``coder``, ``setting`` (the step, or G.726's bit rate),
        ``kbit_per_s``, and ``SNR`` and ``segmental SNR`` in dB.
    """

    def measure_quality(signal: NDArray, decoded: NDArray) -> tuple[float, float]:
        error = signal - decoded
        return compute_gain(signal, error), compute_segmental_snr(signal, error)

    rows: list[tuple[Any, ...]] = []
    for name, signal in show_progress(signals.items(), "Coding"):
        for bit_rate in G726_BIT_RATES:
            quality = measure_quality(signal, transcode_g726(signal, bit_rate))
            rows.append((name, "G.726", bit_rate, bit_rate, *quality))
        for model, step in itertools.product(models, steps):
            encoded = codec.encode(signal, model, step)
            quality = measure_quality(signal, encoded.decoded)
            rows.append((name, str(model or "no predictor"), step, encoded.kbit_per_s, *quality))
    columns = ["recording", "coder", "setting", "kbit_per_s", "SNR", "segmental SNR"]
    return pd.DataFrame(rows, columns=columns)


def tabulate_coder_quality(
    points: pd.DataFrame, bit_rates: Sequence[float], speakers: pd.Series
) -> pd.DataFrame:
    """Interpolate each recording's rate-distortion curves at fixed bit rates, and average them.

    Parameters
    ----------
    points : DataFrame
        From `measure_rate_distortion`.
    bit_rates : sequence of float
        In kbit/s. A curve that does not reach a bit rate is omitted from that mean.
    speakers : Series
        The speaker of each recording, by name.

    Returns
    -------
    quality : DataFrame of Estimate
        In dB, with a row per coder and columns such as "SNR at 16 kbit/s".
    """
    columns = {}
    for bit_rate, score in itertools.product(bit_rates, ("SNR", "segmental SNR")):
        values = _interpolate_curves(points, bit_rate, score)
        columns[f"{score} at {bit_rate:g} kbit/s"] = estimate_column_means(values, speakers)
    return pd.DataFrame(columns)


def estimate_coder_difference(
    points: pd.DataFrame, model: Model, baseline: Model, bit_rate: float, speakers: pd.Series
) -> Estimate:
    """Estimate the paired difference in SNR between two predictors in the same coder.

    Parameters
    ----------
    points : DataFrame
        From `measure_rate_distortion`.
    model, baseline : Model
    bit_rate : float
        In kbit/s.
    speakers : Series
        The speaker of each recording, by name.

    Returns
    -------
    difference : Estimate
        The SNR with `model` minus that with `baseline`, in dB.
    """
    snrs = _interpolate_curves(points, bit_rate, "SNR")
    return intervals.mean(snrs[str(model)] - snrs[str(baseline)], speakers.loc[snrs.index])


def _interpolate_curves(points: pd.DataFrame, bit_rate: float, score: str) -> pd.DataFrame:
    """Tabulate `score` at `bit_rate`, with a row per recording and a column per coder."""
    curves = points.sort_values("kbit_per_s").groupby(["recording", "coder"])
    values = curves.apply(_interpolate_curve, bit_rate, score).unstack()
    return values.loc[points.recording.unique(), points.coder.unique()]


def _interpolate_curve(curve: pd.DataFrame, bit_rate: float, score: str) -> float:
    """Interpolate `score` at `bit_rate`, or return NaN outside the curve."""
    return float(np.interp(bit_rate, curve.kbit_per_s, curve[score], left=np.nan, right=np.nan))


def _run_model(model: AnyModel, signal: NDArray, target: NDArray, forgetting: float) -> RLSResult:
    """Predict `target` from the past samples of `signal`."""
    if isinstance(model, Model):
        return predict(signal, model, forgetting=forgetting, target=target)
    inputs = model.compute_inputs(basis.lag_matrix(signal, model.order))
    return rls(inputs, target, forgetting=forgetting)
