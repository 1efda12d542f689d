"""Checkpoints, from which an interrupted training resumes and a finished one is reused."""

import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from speechlab.errors import InputError
from speechlab.progress import format_duration, log_message, show_progress
from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.storage.cache import get_cache_directory
from speechlab.storage.fingerprints import hash_data
from speechlab.storage.source_hashes import hash_module

History = list[dict[str, float]]

MAX_CACHE_BYTES = 4 << 30
MIN_FORECAST_S = 120  # a training with more time left than this logs its expected duration
_TIMING_WINDOW_S = 5  # time that steps are measured for before the forecast


class TimeLimitError(TimeoutError):
    """A training reached its deadline. Its checkpoint is saved, so the same call resumes it."""


@dataclass(frozen=True)
class CheckpointPolicy:
    """Where and when a training saves its state.

    Parameters
    ----------
    use_cache : bool, default=False
        Store the result, and reuse a stored one. `set_reuse` turns this on for every training.
    directory : Path, optional
        Directory of the checkpoints. The default is in the cache.
    interval_s : float, default=30
        Time between checkpoints, in seconds.
    deadline : float, optional
        Value of `time.monotonic` after which the training saves and raises `TimeLimitError`.
    use_log_lines : bool, default=False
        Log the speed and the time left at each checkpoint, instead of showing a progress bar.
    """

    use_cache: bool = False
    directory: Path | None = None
    interval_s: float = 30
    deadline: float | None = None
    use_log_lines: bool = False


DEFAULT_POLICY = CheckpointPolicy()


@dataclass
class ReuseState:
    """What this process has taken from and added to the checkpoints."""

    is_enabled: bool = False
    reused_seconds: dict[Path, float] = field(default_factory=dict)  # training time, by file
    saved_results: set[Path] = field(default_factory=set)
    saved_progress: set[Path] = field(default_factory=set)  # of unfinished trainings


reuse_state = ReuseState()


def set_reuse(is_enabled: bool) -> None:
    """Store and reuse every finished training, or stop doing so, and reset `reuse_state`.

    The least recently used checkpoints beyond `MAX_CACHE_BYTES` are deleted.
    """
    vars(reuse_state).update(vars(ReuseState(is_enabled)))
    with suppress(FileNotFoundError):  # another process may be deleting the same files
        stats = {path: path.stat() for path in _get_default_directory().rglob("*.npz")}
        total_bytes = 0
        for path in sorted(stats, key=lambda path: stats[path].st_mtime, reverse=True):
            total_bytes += stats[path].st_size
            if total_bytes > MAX_CACHE_BYTES:
                path.unlink()


class Checkpoint:
    """The saved state of one training.

    A loop that takes its randomness from the step index or from the variables ends with the same
    weights whether or not it was interrupted.

    Parameters
    ----------
    key : object
        Everything that determines the result: data, architecture, seed, and `hash_code` of the
        code that trains. It names the files.
    variables : sequence of keras.Variable
        The result of the training.
    temporary_variables : sequence of keras.Variable, default=()
        Further state that is needed only to resume, such as the optimizer's.
    policy : CheckpointPolicy
        Where and when to save.

    Attributes
    ----------
    history : list of dict
        Metrics that the loop appends. They are saved with the variables.
    """

    def __init__(
        self,
        key: object,
        variables: Sequence[Any],
        temporary_variables: Sequence[Any] = (),
        policy: CheckpointPolicy = DEFAULT_POLICY,
    ) -> None:
        directory = policy.directory or _get_default_directory()
        name = hash_data((key, hash_module(__name__)))[:32]
        self.progress_path = directory / f"{name}.npz"
        self.result_path = directory / f"{name}-result.npz"
        self.history: History = []
        self._result_variables = variables
        self._all_variables = [*variables, *temporary_variables]
        self._policy = policy
        self._use_cache = policy.use_cache or reuse_state.is_enabled
        self._start_time = time.monotonic()

    @property
    def elapsed_s(self) -> float:
        """Wall-clock time of this training, including the time before any resumption."""
        return time.monotonic() - self._start_time

    def restore_result(self) -> bool:
        """Load the result of an identical finished training, and return whether there was one."""
        if not self._use_cache:
            return False
        return self._restore(self.result_path, self._result_variables) is not None

    def iterate_steps(self, step_count: int, description: str, device: str) -> Iterator[int]:
        """Restore any saved progress, then yield the remaining step indices, saving regularly."""
        first_step = self._restore(self.progress_path, self._all_variables) or 0
        if first_step:
            log_message(
                f"{description}: resuming from a checkpoint, "
                f"with {first_step} of {step_count} done."
            )
        steps: Iterable[int] = range(first_step, step_count)
        if not self._policy.use_log_lines:
            steps = show_progress(steps, description)

        timer = _StepTimer(step_count, description, device)
        save_time = time.monotonic()
        for step in steps:
            yield step
            done_count = step + 1
            timer.record_step(done_count)
            if done_count == step_count:
                return
            now = time.monotonic()
            is_overdue = self._policy.deadline is not None and now >= self._policy.deadline
            if is_overdue or now - save_time >= self._policy.interval_s:
                self._save(self.progress_path, self._all_variables, done_count)
                reuse_state.saved_progress.add(self.progress_path)
                save_time = time.monotonic()
                if self._policy.use_log_lines:
                    timer.log_forecast(done_count)
            if is_overdue:
                raise TimeLimitError(
                    f"{description}: stopped at the time limit, "
                    f"with {done_count} of {step_count} done."
                )

    def save_result(self) -> None:
        """Mark the training as finished: store its result if caching, and delete its progress."""
        if self._use_cache:
            self._save(self.result_path, self._result_variables, 0)
            reuse_state.saved_results.add(self.result_path)
        self.progress_path.unlink(missing_ok=True)
        reuse_state.saved_progress.discard(self.progress_path)

    def _save(self, path: Path, variables: Sequence[Any], done_count: int) -> None:
        metadata = {"step": done_count, "log": self.history, "seconds": self.elapsed_s}
        save_arrays(path, variables, metadata, kind="checkpoint")

    def _restore(self, path: Path, variables: Sequence[Any]) -> int | None:
        """Load `path` and return its step count, or None if it is absent or damaged."""
        try:
            arrays, metadata = load_arrays(path, kind="checkpoint")
        except InputError:
            return None
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(array)
        self.history = metadata["log"]
        seconds = metadata.get("seconds", 0)
        self._start_time -= seconds
        reuse_state.reused_seconds[path] = seconds
        path.touch()
        return metadata["step"]


class _StepTimer:
    """Measure the steps of a training, and log its expected duration once if it is long."""

    def __init__(self, step_count: int, description: str, device: str) -> None:
        self._step_count = step_count
        self._description = description
        self._device = device
        self._durations_s: list[float] = []
        self._previous_time = time.monotonic()
        self._has_forecast = False

    def record_step(self, done_count: int) -> None:
        now = time.monotonic()
        self._durations_s.append(now - self._previous_time)
        self._previous_time = now
        if self._has_forecast:
            return
        # Enough steps to outnumber those that also compile.
        min_step_count = 4 if self._step_count > 100 else 2
        if len(self._durations_s) < min_step_count:
            return
        if sum(self._durations_s[1:]) > _TIMING_WINDOW_S:
            self._has_forecast = True
            if self._get_step_s() * (self._step_count - done_count) > MIN_FORECAST_S:
                self.log_forecast(done_count)

    def log_forecast(self, done_count: int) -> None:
        step_s = self._get_step_s()
        remaining = format_duration(step_s * (self._step_count - done_count))
        log_message(
            f"{self._description}: {done_count} of {self._step_count} done, at {step_s:.3g} s "
            f"each on the {self._device}. Up to about {remaining} left."
        )

    def _get_step_s(self) -> float:
        """Return the median duration of a step, without the first, which compiles."""
        return statistics.median(self._durations_s[1:] or self._durations_s)


def _get_default_directory() -> Path:
    return get_cache_directory() / "checkpoints"
