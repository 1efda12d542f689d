"""Gaps in an audio stream's timestamps, which a player renders as silence."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Codec priming and timestamp jitter stay below this duration. It is also FFmpeg's threshold.
MIN_GAP_S = 0.1
# A gap counts only if at least this many frames confirm the new timestamps.
MIN_FRAMES_AFTER_GAP = 4
# Timestamps that fall this far behind the samples have restarted, as in concatenated files.
MIN_RESTART_S = 1.0


class Gap(NamedTuple):
    """Silence of ``duration_s`` that belongs after ``position_s`` seconds of decoded samples."""

    position_s: float
    duration_s: float


def find_gaps(
    timestamps_s: ArrayLike, positions_s: ArrayLike, *, max_gap_s: float = np.inf
) -> list[Gap]:
    """Find where a stream starts late or drops out.

    Parameters
    ----------
    timestamps_s : array-like of shape (n_frames,)
        Presentation time of each frame, from the start of the container.
    positions_s : array-like of shape (n_frames,)
        Total duration of the samples that were decoded before each frame.
    max_gap_s : float, default=inf
        A longer jump is a discontinuity of the clock, and not a gap.

    Returns
    -------
    gaps : list of Gap
    """
    positions_s = np.asarray(positions_s, float)
    lags_s = np.asarray(timestamps_s, float) - positions_s
    if len(lags_s) == 0 or lags_s.max() - min(lags_s.min(), 0) < MIN_GAP_S:
        return []

    is_restart = lags_s[1:] < np.minimum.accumulate(lags_s)[:-1] - MIN_RESTART_S
    sections = np.split(np.arange(len(lags_s)), np.flatnonzero(is_restart) + 1)

    gaps = []
    for section in sections:
        # A late timestamp is jitter, and not a gap, if a later frame is on time again.
        persistent_lags_s = np.minimum.accumulate(lags_s[section][::-1])[::-1]
        covered_lag_s = 0.0 if section[0] == 0 else persistent_lags_s[0]
        confirmed_frames = section[: max(1, len(section) - MIN_FRAMES_AFTER_GAP + 1)]
        for frame, lag_s in zip(confirmed_frames, persistent_lags_s, strict=False):
            duration_s = float(lag_s - covered_lag_s)
            if duration_s < MIN_GAP_S:
                continue
            covered_lag_s = lag_s
            if duration_s <= max_gap_s:
                gaps.append(Gap(float(positions_s[frame]), duration_s))
    return gaps


def insert_gaps(signal: NDArray, rate: int, gaps: list[Gap]) -> NDArray:
    """Insert silence for each gap into a mono ``signal`` at ``rate`` Hz.

    The silence lies at the signal's mean, because zeros would click in a signal with a DC offset.
    """
    if not gaps:
        return signal
    dc_offset = signal.mean()
    segments = np.split(signal, [round(gap.position_s * rate) for gap in gaps])
    parts = [segments[0]]
    for gap, segment in zip(gaps, segments[1:], strict=True):
        parts.append(np.full(round(gap.duration_s * rate), dc_offset, signal.dtype))
        parts.append(segment)
    return np.concatenate(parts)


def insert_gaps_in_chunks(
    chunks: Iterable[NDArray], rate: int, gaps: list[Gap]
) -> Iterator[NDArray]:
    """Insert zeros for each gap into consecutive (n_channels, n_samples) chunks at `rate` Hz."""
    pending_gaps = deque(gaps)
    position = 0
    for chunk in chunks:
        while pending_gaps:
            split_index = round(pending_gaps[0].position_s * rate) - position
            if split_index > chunk.shape[1]:
                break
            yield chunk[:, :split_index]
            gap_length = round(pending_gaps.popleft().duration_s * rate)
            # A broadcast view takes no memory, however long the gap.
            yield np.broadcast_to(np.zeros(1, chunk.dtype), (len(chunk), gap_length))
            chunk = chunk[:, split_index:]
            position += split_index
        yield chunk
        position += chunk.shape[1]
