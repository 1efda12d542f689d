"""Process-wide set-up that makes a notebook's results reproducible and its output clean."""

import os
import warnings
from importlib import import_module
from typing import Any

import filelock
import threadpoolctl

from speechlab.errors import InputError
from speechlab.parameters.environment import (
    NUMBA_THREADS_VARIABLE,
    THREADS_VARIABLE,
    make_thread_environment,
)
from speechlab.storage.cache import get_cache_directory


def compile_librosa() -> None:
    """Import librosa's compiled modules in one process at a time.

    numba caches each compiled function in two files. If two new processes each write one of them,
    every later call crashes. Studies run in parallel, so a fresh install would often end up so.
    """
    get_cache_directory().mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(get_cache_directory() / "librosa.lock"):
        for module_name in ("librosa.util.utils", "librosa.core.audio", "librosa.core.pitch"):
            import_module(module_name)


def limit_threads() -> int:
    """Limit the numerical libraries to `SPEECHLAB_THREADS` threads, and return that number.

    The order of a parallel sum depends on the number of threads, and so do trained weights. The
    default is 1, as under `speechlab run`. TensorFlow reads its limit at its first operation.
    """
    text = os.environ.get(THREADS_VARIABLE) or "1"
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"{THREADS_VARIABLE}={text!r} must be an integer > 0.")
    thread_count = int(text)
    environment = make_thread_environment(thread_count)
    del environment[NUMBA_THREADS_VARIABLE]  # numba rejects a change once its threads have started
    os.environ.update(environment)
    threadpoolctl.threadpool_limits(thread_count)
    return thread_count


def hide_warning_paths() -> None:
    """Format warnings without the source file, whose path discloses the user's home directory."""

    def format_warning(message: object, category: type[Warning], *_: Any, **__: Any) -> str:
        return f"{category.__name__}: {message}\n"

    warnings.formatwarning = format_warning
