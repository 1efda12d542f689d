"""Every predictor of the study behind one interface: a choice of inputs, fitted by RLS."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechlab.errors import InputError
from speechlab.lpc import basis, long_term_predictor, pitch_predictor
from speechlab.lpc.adaptive_filter import RLS, RLSResult

# Inputs are computed in blocks of about this many values, to bound the memory use.
_BLOCK_VALUE_COUNT = 2**17
_MIN_BLOCK_LENGTH = 256


@dataclass(frozen=True)
class Model:
    """The inputs of a predictor.

    ``Model(10)`` is LPC, ``Model(2, 3)`` is the paper's fuzzy RLS (FRLS), and
    ``Model(10, analogy=True)`` is LPC with our long-term predictor (LTP).

    Parameters
    ----------
    order : int
        Number of past samples.
    memberships : int, default=0
        Number of membership functions per past sample, or 0 for a linear model.
    analogy : bool, default=False
        Whether to add the long-term (pitch) predictor, whose delays suit 8 kHz.
    pitch_taps : bool, default=False
        Whether to add a conventional three-tap pitch predictor over the same delays.
    """

    order: int
    memberships: int = 0
    analogy: bool = False
    pitch_taps: bool = False

    def __post_init__(self) -> None:
        if self.order < 1:
            raise InputError(f"order={self.order} must be at least 1.")
        if self.memberships and self.analogy:
            raise InputError(
                f"memberships={self.memberships} cannot be combined with analogy=True."
            )
        if self.pitch_taps and (self.memberships or self.analogy):
            raise InputError(
                f"pitch_taps=True cannot be combined with memberships={self.memberships} "
                f"and analogy={self.analogy}."
            )
        if self.memberships:
            basis.validate_rule_count(self.order, self.memberships)

    @property
    def size(self) -> int:
        """The number of weights."""
        if self.memberships:
            return self.memberships**self.order
        if self.analogy:
            return self.order + long_term_predictor.get_tap_count(self.order)
        if self.pitch_taps:
            return self.order + pitch_predictor.TAP_COUNT
        return self.order

    def __str__(self) -> str:
        if self.memberships:
            return f"FRLS p={self.order} M={self.memberships}"
        if self.analogy:
            return f"LPC {self.order} + LTP"
        if self.pitch_taps:
            return f"LPC {self.order} + 3 pitch taps"
        return f"LPC {self.order}"


class Predictor:
    """An adaptive predictor that keeps its state between blocks of a signal.

    Parameters
    ----------
    model : Model
    forgetting : float, default=0.999
        The forgetting factor per sample, from 1e-12 to 1.
    span : tuple of (float, float), default=(-1, 1)
        The range that a fuzzy model's membership functions cover.

    Attributes
    ----------
    filter : RLS
        The adaptive filter, with the current weights.
    """

    def __init__(
        self, model: Model, *, forgetting: float = 0.999, span: tuple[float, float] = (-1, 1)
    ) -> None:
        self.model = model
        self.span = span
        self.filter = RLS(model.size, forgetting=forgetting)
        self._input_stream = _InputStream(model, span)

    def feed(self, signal: ArrayLike, *, target: ArrayLike | None = None) -> RLSResult:
        """Predict the next block of a signal, and adapt to it sample by sample.

        Parameters
        ----------
        signal : array-like of shape (n_samples,)
            The signal whose past samples are the inputs.
        target : array-like of shape (n_samples,), optional
            The signal to predict, such as the clean version of a noisy `signal`.
            By default, `signal` itself.

        Returns
        -------
        result : RLSResult
            Consecutive blocks give the same errors as the whole signal.
        """
        signal = validate_signal(signal, "signal")
        target = signal if target is None else validate_signal(target, "target")
        if target.shape != signal.shape:
            raise InputError(f"target.shape={target.shape} must equal signal.shape={signal.shape}.")

        prior_error = np.empty(len(signal))
        posterior_error = np.empty(len(signal))
        for block, inputs in self._input_stream.iterate_blocks(signal):
            result = self.filter.update(inputs, target[block])
            prior_error[block] = result.prior_error
            posterior_error[block] = result.posterior_error
        return RLSResult(prior_error, posterior_error, self.filter.weights)

    def predict_frozen(self, signal: ArrayLike) -> NDArray:
        """Predict a new signal with the current weights, without adapting them.

        Parameters
        ----------
        signal : array-like of shape (n_samples,)

        Returns
        -------
        prediction : ndarray of shape (n_samples,)
        """
        signal = validate_signal(signal, "signal")
        weights = self.filter.weights
        prediction = np.empty(len(signal))
        for block, inputs in _InputStream(self.model, self.span).iterate_blocks(signal):
            prediction[block] = inputs @ weights
        return prediction


def predict(
    signal: NDArray, model: Model, *, forgetting: float = 0.999, target: NDArray | None = None
) -> RLSResult:
    """Run a new `Predictor` over a whole signal, with memberships that span the signal's range.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        The signal whose past samples are the inputs. Its peak should be about 1.
    model : Model
    forgetting : float, default=0.999
        The forgetting factor per sample, from 1e-12 to 1.
    target : ndarray of shape (n_samples,), optional
        The signal to predict. By default, `signal` itself.

    Returns
    -------
    result : RLSResult
    """
    span = (np.min(signal, initial=0), np.max(signal, initial=0))
    return Predictor(model, forgetting=forgetting, span=span).feed(signal, target=target)


def validate_signal(signal: ArrayLike, name: str) -> NDArray:
    """Convert the parameter `name` to an array, and raise InputError unless mono and finite."""
    signal = np.asarray(signal)
    if signal.ndim != 1:
        raise InputError(f"{name}.shape={signal.shape} must be (n_samples,).")
    if not np.isfinite(signal).all():
        raise InputError(f"{name} contains values that are not finite.")
    return signal


class _InputStream:
    """Convert consecutive parts of one signal to a model's inputs."""

    def __init__(self, model: Model, span: tuple[float, float]) -> None:
        self._model = model
        self._span = span
        history_length = model.order
        if model.analogy or model.pitch_taps:
            history_length = long_term_predictor.get_history_length(model.order)
        self._history = np.zeros(history_length)
        self._distances = np.zeros(long_term_predictor.DELAY_COUNT)
        self._pitch_sums = np.zeros((2, long_term_predictor.DELAY_COUNT))

    def iterate_blocks(self, signal: NDArray) -> Iterator[tuple[slice, NDArray]]:
        """Yield each block's slice of `signal`, and its inputs (block_length, model.size)."""
        block_length = max(_MIN_BLOCK_LENGTH, _BLOCK_VALUE_COUNT // self._model.size)
        for start in range(0, len(signal), block_length):
            block = slice(start, start + block_length)
            yield block, self._compute_inputs(signal[block])

    def _compute_inputs(self, samples: NDArray) -> NDArray:
        """Compute the inputs for the next `samples`, and append those to the history."""
        model = self._model
        history_length = len(self._history)
        extended = np.concatenate([self._history, samples])
        self._history = extended[-history_length:]

        lags = basis.lag_matrix(extended, model.order)[history_length:]
        if model.memberships:
            return basis.fuzzy_basis(lags, model.memberships, span=self._span)
        if model.analogy:
            tap_count = long_term_predictor.get_tap_count(model.order)
            taps = long_term_predictor.compute_taps(extended, len(lags), tap_count, self._distances)
            return np.hstack([lags, taps])
        if model.pitch_taps:
            taps = pitch_predictor.compute_taps(extended, len(lags), self._pitch_sums)
            return np.hstack([lags, taps])
        return np.ascontiguousarray(lags)
