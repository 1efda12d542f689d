"""Caches that avoid reading a file again while it is unchanged."""

import hashlib
import json
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from speechlab import audio
from speechlab.audio import Signal
from speechlab.storage.arrays import write_atomically
from speechlab.storage.cache import get_cache_directory

# Decoded audio held in memory: 70 minutes at 16 kHz.
MAX_CACHE_BYTES = 256 << 20
# A signal that would fill more of the cache than this is not cached.
_MAX_SIGNAL_FRACTION = 1 / 8
# The resolution of file timestamps, on file systems with and without fractions of a second.
_FINE_RESOLUTION_S = 0.02
_COARSE_RESOLUTION_S = 2.0
_NS_PER_S = 10**9
_KEY_LENGTH = 32

# The path, file signature and `fill_gaps` of a decoded signal.
_CacheKey = tuple[Path, str, bool]


def get_file_signature(path: str | Path) -> str:
    """Return a string that changes with the file, even if its size and mtime are restored."""
    try:
        stat = os.stat(path)
    except OSError:
        return "gone"  # The code that reads the file reports the cause.

    # A second write within the timestamp resolution would go unnoticed, so wait until it is over.
    has_fine_timestamps = stat.st_mtime_ns % _NS_PER_S or stat.st_ctime_ns % _NS_PER_S
    resolution_s = _FINE_RESOLUTION_S if has_fine_timestamps else _COARSE_RESOLUTION_S
    age_s = time.time() - max(stat.st_mtime, stat.st_ctime)
    if 0 <= age_s < resolution_s:
        time.sleep(resolution_s - age_s)
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


@contextmanager
def cache_file_results(
    function: Callable[[Path], Any], *namespace: object
) -> Iterator[Callable[[Path], Any]]:
    """Yield `function`, memoized by path and file signature in one JSON file per `namespace`."""
    key = hashlib.sha256(repr(namespace).encode()).hexdigest()[:_KEY_LENGTH]
    cache_path = get_cache_directory() / "files" / f"{key}.json"
    entries = {}
    with suppress(OSError, ValueError):
        entries = json.loads(cache_path.read_bytes())
    is_modified = False

    def get_result(path: Path) -> Any:
        nonlocal is_modified
        signature = get_file_signature(path)
        cached_signature, result = entries.get(str(path), (None, None))
        if cached_signature != signature:
            result = function(path)
            entries[str(path)] = [signature, result]
            is_modified = True
        return result

    try:
        yield get_result
    finally:
        if is_modified:
            # A cache that cannot be written costs only time.
            with suppress(OSError), write_atomically(cache_path) as temporary_path:
                temporary_path.write_text(json.dumps(entries))


class SignalCache:
    """A thread-safe cache of up to `MAX_CACHE_BYTES` of decoded audio."""

    def __init__(self) -> None:
        self._entries: dict[_CacheKey, tuple[Signal, int]] = {}
        self._keys: list[_CacheKey] = []
        self._byte_count = 0
        self._lock = threading.Lock()
        self._random = random.Random(0)

    def decode(self, path: Path, *, fill_gaps: bool = False) -> tuple[Signal, int]:
        """Return the signal and sample rate of `audio.decode`. The caller may modify the signal."""
        key = (path, get_file_signature(path), fill_gaps)
        signal, sample_rate = self._entries.get(key) or audio.decode(path, fill_gaps=fill_gaps)
        if signal.nbytes > _MAX_SIGNAL_FRACTION * MAX_CACHE_BYTES:
            return signal, sample_rate
        with self._lock:
            if key not in self._entries:
                self._entries[key] = (signal, sample_rate)
                self._keys.append(key)
                self._byte_count += signal.nbytes
            while self._byte_count > MAX_CACHE_BYTES:
                self._evict_random_entry()
        return signal.copy(), sample_rate

    def _evict_random_entry(self) -> None:
        """Evict at random: studies read cyclically, so the oldest entry is the next one needed."""
        key = self._keys.pop(self._random.randrange(len(self._keys)))
        signal, _ = self._entries.pop(key)
        self._byte_count -= signal.nbytes


signal_cache = SignalCache()
