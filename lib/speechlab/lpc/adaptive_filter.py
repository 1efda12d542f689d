"""Exponentially weighted recursive least squares (RLS): equation 8 of Cheah and Ahmad (2017).

The compiled recursion stores the covariance P as ``scale * covariance``, so that forgetting costs
one division per sample. Rows are padded to whole SIMD vectors, and inputs that are zero, as most
fuzzy rules are, are skipped.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

from speechlab.errors import InputError

MAX_INPUT_COUNT = 4096  # The covariance then takes 134 MB.
MIN_FORGETTING = 1e-12

# An input is idle once it has been zero for more than this many samples.
_IDLE_SAMPLE_COUNT = 32
# An idle input's variance is reset when it exceeds this multiple of its initial value.
_MAX_IDLE_GROWTH = 10.0
# The limit on a variance times the largest squared input norm, and the fraction of that limit to
# which a larger variance is reduced.
_MAX_NORMALIZED_VARIANCE = 1e10
_VARIANCE_REDUCTION = 0.01
# The filter restarts when an error exceeds this multiple of the largest target.
_MAX_ERROR_RATIO = 1e4
_MAX_GUARD_INTERVAL = 256.0  # samples
# Smaller covariances are set to zero, because their products would be slow subnormal numbers.
_MIN_COVARIANCE = 1e-150
# These two prevent a division by zero, at forgetting=1 and on silence.
_MIN_DECAY_RATE = 1e-9
_MIN_INPUT_POWER = 1e-100

_VECTOR_LENGTH = 8  # float64 values
_CACHE_LINE_BYTES = 64

# The indices of `FilterState.scalars`.
_SCALAR_COUNT = 5
_SCALE, _MAX_INPUT_POWER, _MAX_TARGET, _SAMPLE_INDEX, _GUARD_COUNT = range(_SCALAR_COUNT)


@dataclass(frozen=True)
class RLSResult:
    """The errors and final weights of an adaptive filter.

    Attributes
    ----------
    prior_error : ndarray of shape (n_samples,)
        The a priori error: the target minus its prediction, before the weights are updated.
    posterior_error : ndarray of shape (n_samples,)
        The a posteriori error, from the weights that have just been updated with the same sample.
    weights : ndarray of shape (n_inputs,)
        The weights after the last sample.
    """

    prior_error: NDArray
    posterior_error: NDArray
    weights: NDArray


class FilterState(NamedTuple):
    """The arrays that `update_state` modifies. `width` is `size` padded to whole SIMD vectors."""

    covariance: NDArray  # (size, width)
    weights: NDArray  # (width,)
    gain: NDArray  # (width,), a work buffer that is zero between samples
    last_active: NDArray  # (size,), the index of the last sample at which each input was nonzero
    scalars: NDArray


class RLS:
    """A recursive least squares filter that keeps its state between blocks of samples.

    While `guarded` is 0, the weights w after N samples minimize::

        sum_t forgetting^(N - t) (target_t - w . x_t)^2 + forgetting^N regularization |w|^2

    Parameters
    ----------
    size : int
        Number of inputs, from 1 to 4096.
    forgetting : float, default=0.999
        The forgetting factor per sample, from 1e-12 to 1.
    regularization : float, default=0.01
        The initial covariance is the identity divided by this. The default suits signals with a
        peak of about 1.
    """

    def __init__(
        self, size: int, *, forgetting: float = 0.999, regularization: float = 0.01
    ) -> None:
        if not 1 <= size <= MAX_INPUT_COUNT:
            raise InputError(f"size={size} must be from 1 to {MAX_INPUT_COUNT}.")
        if not MIN_FORGETTING <= forgetting <= 1:
            raise InputError(f"forgetting={forgetting} must be from {MIN_FORGETTING} to 1.")
        if not 0 < regularization < np.inf:
            raise InputError(f"regularization={regularization} must be positive and finite.")
        self.size = size
        self.forgetting = float(forgetting)
        self.initial_variance = 1 / regularization
        self.state = _create_state(size, self.initial_variance)

    @property
    def weights(self) -> NDArray:
        """A copy of the current weights, of shape (size,)."""
        return self.state.weights[: self.size].copy()

    @property
    def guarded(self) -> int:
        """The number of times that a variance was limited or the filter was restarted.

        Silence, constant input and unused fuzzy rules would otherwise overflow the covariance.
        """
        return int(self.state.scalars[_GUARD_COUNT])

    def update(self, inputs: ArrayLike, target: ArrayLike) -> RLSResult:
        """Adapt the weights to the next block of samples.

        Parameters
        ----------
        inputs : array-like of shape (n_samples, size)
        target : array-like of shape (n_samples,)

        Returns
        -------
        result : RLSResult
            Consecutive blocks give the same errors as the whole signal.

        Raises
        ------
        InputError
            If a shape is wrong or a value is not finite. The state is then unchanged.
        """
        inputs = np.ascontiguousarray(inputs, float)
        target = np.ascontiguousarray(target, float)
        if target.ndim != 1:
            raise InputError(f"target.shape={target.shape} must be (n_samples,).")
        if inputs.shape != (len(target), self.size):
            raise InputError(f"inputs.shape={inputs.shape} must be {(len(target), self.size)}.")

        previous_state = [array.copy() for array in self.state]
        prior_error = np.empty(len(target))
        posterior_error = np.empty(len(target))
        invalid_row = update_state(
            self.state,
            inputs,
            target,
            self.forgetting,
            self.initial_variance,
            prior_error,
            posterior_error,
        )
        if invalid_row >= 0:
            for array, previous_array in zip(self.state, previous_state, strict=True):
                array[:] = previous_array
            raise InputError(f"Row {invalid_row} of inputs or target is not finite.")
        return RLSResult(prior_error, posterior_error, self.weights)


def rls(
    inputs: ArrayLike, target: ArrayLike, *, forgetting: float = 0.999, regularization: float = 0.01
) -> RLSResult:
    """Run a new recursive least squares filter over a whole signal.

    Parameters
    ----------
    inputs : array-like of shape (n_samples, n_inputs)
        For example, from `lag_matrix` or `fuzzy_basis`.
    target : array-like of shape (n_samples,)
    forgetting : float, default=0.999
        The forgetting factor per sample, from 1e-12 to 1.
    regularization : float, default=0.01
        The initial covariance is the identity divided by this.

    Returns
    -------
    result : RLSResult
    """
    inputs = np.asarray(inputs)
    if inputs.ndim != 2:
        raise InputError(f"inputs.shape={inputs.shape} must be (n_samples, n_inputs).")
    adaptive_filter = RLS(inputs.shape[1], forgetting=forgetting, regularization=regularization)
    return adaptive_filter.update(inputs, target)


def _create_state(size: int, initial_variance: float) -> FilterState:
    """Allocate the state of a new filter with `size` inputs."""
    width = math.ceil(size / _VECTOR_LENGTH) * _VECTOR_LENGTH
    covariance = _allocate_aligned(size * width).reshape(size, width)
    np.fill_diagonal(covariance, initial_variance)
    scalars = np.zeros(_SCALAR_COUNT)
    scalars[_SCALE] = 1.0
    return FilterState(
        covariance,
        weights=_allocate_aligned(width),
        gain=_allocate_aligned(width),
        last_active=np.zeros(size, np.int64),
        scalars=scalars,
    )


def _allocate_aligned(length: int) -> NDArray:
    """Allocate `length` zeros at the start of a cache line, from where vectors load fastest."""
    buffer = np.zeros(length + _VECTOR_LENGTH)
    offset = (-buffer.ctypes.data % _CACHE_LINE_BYTES) // buffer.itemsize
    return buffer[offset : offset + length]


@intrinsic
def _add_scaled_vector(
    _context: Any, target: Any, target_start: Any, factor: Any, source: Any, source_start: Any
) -> Any:
    """Add `factor` times 8 values of `source` to 8 values of `target`, at flat indices.

    The compiler would surround so short a loop with checks that take longer than the arithmetic.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type = ir.VectorType(ir.DoubleType(), _VECTOR_LENGTH)
        target_type, _, _, source_type, _ = signature.args
        target_value, target_index, factor_value, source_value, source_index = arguments

        def get_vector_pointer(array_type: Any, array_value: Any, index: Any) -> Any:
            data = context.make_array(array_type)(context, builder, array_value).data
            return builder.bitcast(builder.gep(data, [index]), vector_type.as_pointer())

        factor_vector = ir.Constant(vector_type, None)
        for lane in range(_VECTOR_LENGTH):
            lane_index = ir.IntType(32)(lane)
            factor_vector = builder.insert_element(factor_vector, factor_value, lane_index)

        source_pointer = get_vector_pointer(source_type, source_value, source_index)
        target_pointer = get_vector_pointer(target_type, target_value, target_index)
        product = builder.fmul(
            factor_vector, builder.load(source_pointer, align=8), flags=["contract"]
        )
        total = builder.fadd(builder.load(target_pointer, align=8), product, flags=["contract"])
        builder.store(total, target_pointer, align=8)

    return numba.void(target, target_start, factor, source, source_start), generate_code


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def update_state(
    state: FilterState,
    inputs: NDArray,
    target: NDArray,
    forgetting: float,
    initial_variance: float,
    prior_error: NDArray,
    posterior_error: NDArray,
) -> int:
    """Run the recursion without validation, and write each row's errors to the last two arrays.

    Return the index of the first row that is not finite, or -1.
    """
    covariance, weights, gain, last_active, scalars = state
    size, width = covariance.shape
    scale = scalars[_SCALE]
    max_input_power = scalars[_MAX_INPUT_POWER]
    max_target = scalars[_MAX_TARGET]
    sample_index = int(scalars[_SAMPLE_INDEX])

    # Guard the covariance once per time constant of the forgetting.
    time_constant = 1.0 / (_MIN_DECAY_RATE - np.log(forgetting))
    guard_interval = max(1, int(min(_MAX_GUARD_INTERVAL, time_constant)))
    samples_until_guard = guard_interval - sample_index % guard_interval

    active_indices = np.empty(size + 1, np.uint64)
    for row in range(len(target)):
        # List the nonzero inputs, without a branch.
        active_count = 0
        for i in range(size):
            active_indices[active_count] = i
            active_count += inputs[row, i] != 0

        # Compute the a priori error e = target - w' x, and the unnormalized gain P x.
        error = target[row]
        input_power = 0.0
        for k in range(active_count):
            i = active_indices[k]
            value = inputs[row, i]
            error -= weights[i] * value
            input_power += value * value
            last_active[i] = sample_index
            for j in range(0, width, _VECTOR_LENGTH):
                _add_scaled_vector(gain, j, value, covariance, np.int64(i) * width + j)
        if not np.isfinite(error + input_power):
            return row

        quadratic_form = 0.0  # x' P x
        for k in range(active_count):
            quadratic_form += gain[active_indices[k]] * inputs[row, active_indices[k]]

        max_target = max(max_target, abs(target[row]))
        if quadratic_form >= 0 and abs(error) <= _MAX_ERROR_RATIO * max_target:
            # With d = forgetting + x' P x, update w += P x e / d and P -= P x x' P / d.
            # Dividing both factors by sqrt(d) keeps P exactly symmetric, and therefore stable.
            normalizer = 1 / np.sqrt(forgetting / scale + quadratic_form)
            for j in range(0, width, _VECTOR_LENGTH):
                _add_scaled_vector(weights, j, error * normalizer * normalizer, gain, j)
            for j in range(width):
                gain[j] *= normalizer
            for i in range(size):
                factor = -gain[i]
                for j in range(0, width, _VECTOR_LENGTH):
                    _add_scaled_vector(covariance, i * width + j, factor, gain, j)
            scale /= forgetting
        else:
            # P is no longer positive definite, or the weights have diverged.
            _reset_covariance(covariance, initial_variance / scale)
            weights[:] = 0
            scalars[_GUARD_COUNT] += 1

        # Clear the gain by subtracting it from itself, which is faster than a call to memset.
        for j in range(0, width, _VECTOR_LENGTH):
            _add_scaled_vector(gain, j, -1.0, gain, j)

        updated_error = target[row]
        for k in range(active_count):
            updated_error -= weights[active_indices[k]] * inputs[row, active_indices[k]]
        prior_error[row] = error
        posterior_error[row] = updated_error

        max_input_power = max(max_input_power, input_power)
        sample_index += 1
        samples_until_guard -= 1
        if samples_until_guard == 0:
            _apply_scale(covariance, scale)
            scale = 1.0
            scalars[_GUARD_COUNT] += _limit_variances(
                covariance, initial_variance, max_input_power, sample_index, last_active
            )
            samples_until_guard = guard_interval

    scalars[_SCALE] = scale
    scalars[_MAX_INPUT_POWER] = max_input_power
    scalars[_MAX_TARGET] = max_target
    scalars[_SAMPLE_INDEX] = sample_index
    return -1


@numba.njit(cache=True)
def _reset_covariance(covariance: NDArray, variance: float) -> None:
    """Set `covariance` to `variance` times the identity."""
    size, width = covariance.shape
    for i in range(size):
        for j in range(width):
            covariance[i, j] = variance if i == j else 0.0


@numba.njit(cache=True)
def _apply_scale(covariance: NDArray, scale: float) -> None:
    """Multiply `covariance` by `scale` in place, and set negligible values to zero."""
    size, width = covariance.shape
    for i in range(size):
        for j in range(width):
            value = covariance[i, j] * scale
            covariance[i, j] = value if abs(value) > _MIN_COVARIANCE else 0.0


@numba.njit(cache=True, error_model="numpy")
def _limit_variances(
    covariance: NDArray,
    initial_variance: float,
    max_input_power: float,
    sample_index: int,
    last_active: NDArray,
) -> int:
    """Reduce each variance that forgetting has inflated (covariance windup), and count them.

    A reduction is equivalent to observing that weight i has its current value. The weights do not
    change, and every direction that the input excites keeps forgetting at the full rate.
    """
    size, width = covariance.shape
    max_variance = _MAX_NORMALIZED_VARIANCE / max(max_input_power, _MIN_INPUT_POWER)
    guard_count = 0
    for i in range(size):
        variance = covariance[i, i]
        if not variance > 0:
            _reset_covariance(covariance, min(initial_variance, max_variance))
            return guard_count + 1

        is_idle = sample_index - last_active[i] > _IDLE_SAMPLE_COUNT
        if is_idle and variance > _MAX_IDLE_GROWTH * initial_variance:
            retained_fraction = initial_variance / variance
        elif variance > max_variance:
            retained_fraction = _VARIANCE_REDUCTION * max_variance / variance
        else:
            continue

        row = covariance[i].copy()
        downdate = row * np.sqrt((1 - retained_fraction) / variance)
        for k in range(size):
            for j in range(width):
                covariance[k, j] -= downdate[k] * downdate[j]
        # Set row and column i directly, because the subtraction above cancels most of their digits.
        for k in range(size):
            covariance[i, k] = retained_fraction * row[k]
            covariance[k, i] = retained_fraction * row[k]
        guard_count += 1
    return guard_count
