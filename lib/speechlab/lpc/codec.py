"""A closed-loop, backward-adaptive speech coder, which measures a predictor's worth in bits.

Encoder and decoder both predict from the decoded samples, so only the quantized errors are sent.
The coder is an experiment: it counts the bits, and writes no file.
"""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import stdtr

from speechlab.errors import InputError
from speechlab.lpc import adaptive_filter, basis, long_term_predictor, pitch_predictor
from speechlab.lpc.predictors import Model, validate_signal

RATE = 8000
MIN_STEP = 1e-15
MIN_KBIT_PER_S = 1
MAX_KBIT_PER_S = 128

# It is below one half, so that an error near a decision boundary gets the cheaper symbol.
ROUNDING_OFFSET = 0.42
# The next two were selected on LibriSpeech, which the study does not test on.
FORGETTING = 0.995
_MAGNITUDE_DECAYS = (0.65, 0.975)  # of the two running means of the symbols' magnitude
_MIN_SYMBOL_SCALE = 0.12  # so that a run of zeros does not make another zero certain
_DEGREES_OF_FREEDOM = 4

# `encode_at` searches this range for the natural logarithm of the step.
_LOG_STEP_RANGE = (-25, 3)
_LOG_STEP_TOLERANCE = 0.01


@dataclass(frozen=True)
class EncodedSignal:
    """The output of the encoder.

    Attributes
    ----------
    symbols : ndarray of shape (n_samples,), dtype int64
        The quantized prediction errors, in steps.
    decoded : ndarray of shape (n_samples,)
        The signal that the decoder reconstructs from `symbols`.
    """

    symbols: NDArray
    decoded: NDArray

    @property
    def kbit_per_s(self) -> float:
        """The average bit rate of an ideal arithmetic coder, at 8 kHz."""
        return float(count_bits(self.symbols).mean() * RATE / 1000)


def encode(signal: ArrayLike, model: Model | None, step: float) -> EncodedSignal:
    """Encode a signal with a fixed quantizer step.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
        At 8 kHz, with a peak of about 1.
    model : Model or None
        The predictor. With None, every prediction is 0.
    step : float
        The quantizer's step, in the unit of `signal`.

    Returns
    -------
    encoded : EncodedSignal
    """
    signal = validate_signal(np.array(signal, float), "signal")
    if len(signal) == 0:
        raise InputError("signal is empty.")
    symbols = np.zeros(len(signal), np.int64)
    decoded = _run_coder(signal, symbols, model, step)
    return EncodedSignal(symbols, decoded)


def encode_at(signal: ArrayLike, model: Model | None, kbit_per_s: float) -> EncodedSignal:
    """Encode a signal with the quantizer step that gives an average bit rate.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
        At 8 kHz, with a peak of about 1.
    model : Model or None
        The predictor. With None, every prediction is 0.
    kbit_per_s : float
        The bit rate, from 1 to 128. The step is found to within about 1%.

    Returns
    -------
    encoded : EncodedSignal

    Raises
    ------
    InputError
        If no step gives this bit rate, as for silence or a peak far above 1.
    """
    if not MIN_KBIT_PER_S <= kbit_per_s <= MAX_KBIT_PER_S:
        raise InputError(
            f"kbit_per_s={kbit_per_s} must be from {MIN_KBIT_PER_S} to {MAX_KBIT_PER_S}."
        )

    @cache
    def compute_bit_rate(log_step: float) -> float:
        return encode(signal, model, np.exp(log_step)).kbit_per_s

    max_bit_rate, min_bit_rate = (compute_bit_rate(float(limit)) for limit in _LOG_STEP_RANGE)
    if not min_bit_rate <= kbit_per_s <= max_bit_rate:
        peak = np.abs(np.asarray(signal, float)).max()
        raise InputError(
            f"kbit_per_s={kbit_per_s} cannot be reached: signal takes {min_bit_rate:.1f} to "
            f"{max_bit_rate:.1f} kbit/s. It must be mostly non-silent, with a peak of about 1; "
            f"its peak is {peak:g}."
        )
    log_step = brentq(
        lambda log_step: compute_bit_rate(log_step) - kbit_per_s,
        *_LOG_STEP_RANGE,
        xtol=_LOG_STEP_TOLERANCE,
    )
    return encode(signal, model, np.exp(log_step))


def decode(symbols: ArrayLike, model: Model | None, step: float) -> NDArray:
    """Reconstruct a signal from its symbols alone.

    The predictor uses floating point, so decoding is reliable only on the machine that encoded.

    Parameters
    ----------
    symbols : array-like of shape (n_samples,)
        From `encode`.
    model : Model or None
        The encoder's predictor.
    step : float
        The encoder's quantizer step.

    Returns
    -------
    decoded : ndarray of shape (n_samples,)
    """
    symbols = validate_signal(symbols, "symbols").astype(np.int64)
    return _run_coder(np.empty(0), symbols, model, step)


def count_bits(symbols: ArrayLike) -> NDArray:
    """Compute the cost of each symbol to an arithmetic coder that knows only the earlier ones.

    The distribution is Student's t with four degrees of freedom, integrated over each step. Its
    scale follows the magnitude of the recent symbols.

    Parameters
    ----------
    symbols : array-like of shape (n_samples,)

    Returns
    -------
    bit_counts : ndarray of shape (n_samples,)
        Infinite for a symbol whose probability rounds to zero.
    """
    magnitudes = np.abs(np.asarray(symbols, float))
    running_means = [
        lfilter([0, 1 - decay], [1, -decay], magnitudes) for decay in _MAGNITUDE_DECAYS
    ]
    scale = np.mean(running_means, axis=0) + _MIN_SYMBOL_SCALE

    # The distribution is symmetric, and its lower tail is the more accurate in floating point.
    upper_cdf = stdtr(_DEGREES_OF_FREEDOM, (0.5 - magnitudes) / scale)
    lower_cdf = stdtr(_DEGREES_OF_FREEDOM, (-0.5 - magnitudes) / scale)
    with np.errstate(divide="ignore"):
        return -np.log2(upper_cdf - lower_cdf)


def _run_coder(signal: NDArray, symbols: NDArray, model: Model | None, step: float) -> NDArray:
    """Create the adaptive filter for `model`, and call `_run_closed_loop`."""
    if not MIN_STEP <= step < np.inf:
        raise InputError(f"step={step} must be finite and at least {MIN_STEP}.")
    # Without a model, the filter has one input, which is always zero.
    order = model.order if model else 0
    rls = adaptive_filter.RLS(model.size if model else 1, forgetting=FORGETTING)
    return _run_closed_loop(
        signal,
        symbols,
        float(step),
        order,
        model.memberships if model else 0,
        long_term_predictor.get_tap_count(order) if model and model.analogy else 0,
        bool(model and model.pitch_taps),
        long_term_predictor.get_history_length(order),
        rls.state,
        rls.initial_variance,
    )


@numba.njit(cache=True, nogil=True)
def _run_closed_loop(
    signal: NDArray,
    symbols: NDArray,
    step: float,
    order: int,
    memberships: int,
    tap_count: int,
    has_pitch_taps: bool,
    history_length: int,
    state: adaptive_filter.FilterState,
    initial_variance: float,
) -> NDArray:
    """Return the decoded signal. Unless `signal` is empty, also encode it into `symbols`."""
    size = len(state.covariance)
    weights = state.weights
    decoded = np.zeros(history_length + len(symbols))
    distances = np.zeros(long_term_predictor.DELAY_COUNT)
    pitch_sums = np.zeros((2, long_term_predictor.DELAY_COUNT))
    lags = np.zeros((1, order))
    inputs = np.zeros((1, size))
    unused_error = np.empty(1)

    for sample_index in range(len(symbols)):
        position = history_length + sample_index

        # Compute the inputs from the decoded samples.
        for k in range(order):
            lags[0, k] = decoded[position - 1 - k]
            inputs[0, k] = lags[0, k]
        if memberships:
            inputs = basis.compute_firing_strengths(lags, memberships, -1.0, 1.0)
        elif tap_count:
            taps = long_term_predictor.compute_taps(
                decoded[: position + 1], 1, tap_count, distances
            )
            for k in range(tap_count):
                inputs[0, order + k] = taps[0, k]
        elif has_pitch_taps:
            taps = pitch_predictor.compute_taps(decoded[: position + 1], 1, pitch_sums)
            for k in range(pitch_predictor.TAP_COUNT):
                inputs[0, order + k] = taps[0, k]

        prediction = 0.0
        for k in range(size):
            prediction += weights[k] * inputs[0, k]
        if len(signal):
            scaled_error = (signal[sample_index] - prediction) / step
            magnitude = np.floor(abs(scaled_error) + ROUNDING_OFFSET)
            symbols[sample_index] = np.sign(scaled_error) * magnitude
        decoded[position] = prediction + step * symbols[sample_index]

        # Adapt to the decoded sample, which the decoder also has.
        target = decoded[position : position + 1]
        adaptive_filter.update_state(
            state, inputs, target, FORGETTING, initial_variance, unused_error, unused_error
        )
    return decoded[history_length:]
