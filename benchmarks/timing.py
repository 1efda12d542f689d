"""Timers, inputs and output that the benchmarks share."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechlab.phonetics.sentences import simulate_readings


def measure_once_s(function: Callable[[], Any]) -> float:
    """Return the wall-clock time of one call, in seconds."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_best_s(function: Callable[[], Any], repeat_count: int = 5) -> float:
    """Return the shortest wall-clock time of several calls in seconds, after one warm-up call."""
    function()
    return min(measure_once_s(function) for _ in range(repeat_count))


def synthesize_fresh_speech(seconds: float, rate: int = 16_000) -> NDArray:
    """Synthesize speech from a random seed, so that nothing can have been tuned to it."""
    seed = int(np.random.default_rng().integers(2**31))
    recordings = simulate_readings(voice_count=4, sentence_count=6, seed=seed)
    return np.resize(np.concatenate(list(recordings.signals(rate))), round(seconds * rate))


def report_timing(task: str, seconds: float, peers: dict[str, float] | None = None) -> None:
    """Print a Markdown row with speechlab's time, and each peer's time and its ratio to that."""
    comparisons = [
        f"{name} {peer_s:.3g} s ({peer_s / seconds:.1f}x)" for name, peer_s in (peers or {}).items()
    ]
    print(f"| {task} | {seconds:.3g} s | {'; '.join(comparisons)} |", flush=True)
