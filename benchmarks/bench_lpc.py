"""Time RLS against padasip, pyroomacoustics and statsmodels, and the coder against G.726."""

from functools import partial

import numpy as np
import padasip
import pyroomacoustics
import statsmodels.api as sm
from numpy.typing import NDArray

from speechlab import lpc
from speechlab.lpc import codec, datasets, experiment
from timing import measure_best_s, measure_once_s, report_timing, synthesize_fresh_speech

# The defaults of `lpc.rls`.
FORGETTING = 0.999
REGULARIZATION = 0.01

LTP_MODEL = lpc.Model(10, analogy=True)


def run_padasip(inputs: NDArray, target: NDArray) -> NDArray:
    """Return the a priori error of padasip's filter."""
    peer = padasip.filters.FilterRLS(inputs.shape[1], mu=FORGETTING, eps=REGULARIZATION, w="zeros")
    _, prior_error, _ = peer.run(target, inputs)
    return prior_error


def run_pyroomacoustics(inputs: NDArray, target: NDArray) -> None:
    """Run a filter with as many inputs. It builds its own lags from the first column."""
    peer = pyroomacoustics.adaptive.RLS(inputs.shape[1], lmbd=FORGETTING, delta=REGULARIZATION)
    for sample, target_value in zip(inputs[:, 0], target, strict=True):
        peer.update(sample, target_value)


def check_agreement() -> None:
    """Check that our filter and padasip's compute the same errors."""
    rng = np.random.default_rng()
    inputs = rng.standard_normal((5000, 10))
    target = rng.standard_normal(5000)
    expected = run_padasip(inputs, target)
    np.testing.assert_allclose(lpc.rls(inputs, target).prior_error, expected, atol=1e-8)


def benchmark_rls(description: str, inputs: NDArray, target: NDArray, *, full_rank: bool) -> None:
    """Time each filter. statsmodels has no forgetting, and needs inputs of full rank."""
    peer_times_s = {
        "padasip": measure_best_s(lambda: run_padasip(inputs, target), 2),
        "pyroomacoustics": measure_best_s(lambda: run_pyroomacoustics(inputs, target), 2),
    }
    if full_rank:
        peer_times_s["statsmodels"] = measure_best_s(
            lambda: sm.RecursiveLS(target, inputs).fit(), 1
        )
    time_s = measure_best_s(lambda: lpc.rls(inputs, target), 9)
    report_timing(f"RLS, {description}, {len(target):,} samples", time_s, peer_times_s)


def benchmark_coder(signal: NDArray, duration_s: int) -> None:
    """Time both coders on the first `duration_s` seconds of `signal`."""
    excerpt = datasets.extract_excerpt(signal, duration_s * codec.RATE)
    time_s = measure_best_s(lambda: codec.encode(excerpt, LTP_MODEL, step=0.02).kbit_per_s, 1)
    peer_time_s = measure_best_s(lambda: experiment.transcode_g726(excerpt, 32), 1)
    report_timing(
        f"Code {duration_s} s and count the bits", time_s, {"FFmpeg's G.726": peer_time_s}
    )


def main() -> None:
    check_agreement()
    for duration_s in (0.75, 10):
        signal = synthesize_fresh_speech(duration_s, codec.RATE).astype(float)
        lags = np.ascontiguousarray(lpc.lag_matrix(signal, 10))
        benchmark_rls("10 lags", lags, signal, full_rank=True)
        firing_strengths = lpc.fuzzy_basis(lpc.lag_matrix(signal, 2), memberships=6)
        benchmark_rls("36 fuzzy rules", firing_strengths, signal, full_rank=False)

    long_signal = synthesize_fresh_speech(3600, codec.RATE)
    for model in (lpc.Model(10), lpc.Model(2, 6), LTP_MODEL):
        lpc.predict(long_signal[: codec.RATE], model)  # Compile outside the measurement.
        report_timing(
            f"{model}, one hour at 8 kHz", measure_once_s(partial(lpc.predict, long_signal, model))
        )
    for duration_s in (3, 600):
        benchmark_coder(long_signal, duration_s)


if __name__ == "__main__":
    main()
