"""A disk cache for the audit's measurements of each recording."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
from numpy.typing import NDArray

from speechlab.corpora import Recordings
from speechlab.progress import show_progress
from speechlab.storage.cache import compute_sha256, get_cache_directory


def map_recordings(
    function: Callable[[NDArray, int], NDArray], recordings: Recordings, description: str
) -> list[NDArray]:
    """Compute ``function(signal, sample_rate)`` for each recording, at its own sample rate.

    Results are cached by the recording's samples and by the source of `function`'s module.
    """
    memory = joblib.Memory(get_cache_directory() / "audit", verbose=0)
    apply_cached = memory.cache(_apply, ignore=["function", "load_signal"])
    function_key = f"{function.__name__} {compute_sha256(Path(inspect.getfile(function)))}"
    rows = list(recordings.table[["audio_id", "sample_rate"]].itertuples())
    results = []
    for name, audio_id, sample_rate in show_progress(rows, description):
        load_signal = partial(recordings.signal, name, sample_rate)
        results.append(apply_cached(function, load_signal, sample_rate, (function_key, audio_id)))
    return results


def _apply(
    function: Callable[[NDArray, int], NDArray],
    load_signal: Callable[[], NDArray],
    sample_rate: int,
    cache_key: tuple[str, str],
) -> NDArray:
    """Apply `function` to the signal. `cache_key` stands for the two callables in the cache."""
    return function(load_signal(), sample_rate)
