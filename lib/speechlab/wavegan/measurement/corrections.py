"""Comparison of a `vot` tier with the automatic annotations that were written into it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from math import isnan, nan
from typing import NamedTuple

from speechlab.phonetics import textgrids
from speechlab.phonetics.textgrids import Interval
from speechlab.wavegan.measurement.tokens import (
    Token,
    find_nearest_token,
    format_interval,
    parse_interval,
)

MIN_CORRECTION_S = 1e-5  # a smaller change is a TextGrid's rounding
TIME_DECIMALS = 5  # at which two runs' stops are compared
MAX_CORRECTION_GAP_S = 0.02  # between an automatic interval and a typical correction of it
MIN_MATCHING_FRACTION = 0.25  # of a tier's intervals, if it annotates the same recording


class Original(NamedTuple):
    """An automatic annotation as it was written. TextGrids store these fields in this order."""

    start_s: float  # of the interval, which is truncated if it overlaps the previous one
    end_s: float
    stop_start_s: float
    release_s: float
    vot_ms: float
    confidence: float

    @property
    def interval(self) -> Interval:
        return self.start_s, self.end_s, "neg" if self.vot_ms < 0 else "pos"


def list_originals(tokens: Sequence[Token], duration_s: float) -> list[Original]:
    """List the annotations that fit into one tier, in which intervals cannot overlap."""
    originals = []
    position_s = 0.0
    measured = [token for token in tokens if not isnan(token.vot_ms)]
    for token in sorted(measured, key=format_interval):
        start_s, end_s, _ = textgrids.clip_interval(format_interval(token), position_s, duration_s)
        if start_s < end_s:
            values = (token.start_s, token.release_s, token.vot_ms, token.confidence)
            originals.append(Original(start_s, end_s, *values))
            position_s = end_s
    return originals


def apply_intervals(
    tokens: Sequence[Token], intervals: Sequence[Interval], originals: Sequence[Original]
) -> list[Token]:
    """Update tokens to match a `vot` tier.

    Parameters
    ----------
    tokens : sequence of Token
        The stops in time order, which may differ from those of the run that wrote the tier.
    intervals : sequence of (start_s, end_s, label)
        The tier as it is now.
    originals : sequence of Original
        The tier as it was written.

    Returns
    -------
    tokens : list of Token
        An interval that is near no stop becomes a new token. A stop that never had an interval
        keeps its values.
    """
    indices_by_start = {
        round(token.start_s, TIME_DECIMALS): index for index, token in enumerate(tokens)
    }

    def find_token(original: Original) -> int | None:
        index = indices_by_start.get(round(original.stop_start_s, TIME_DECIMALS))
        return find_nearest_token(tokens, original.release_s) if index is None else index

    annotated = []
    annotated_indices = set()
    for interval in intervals:
        start_s, end_s, _ = interval
        release_s, vot_ms = parse_interval(interval)
        original = _find_original(originals, start_s, end_s)

        if original and _is_unedited(interval, original):
            index = find_token(original)
            values = (original.release_s, original.vot_ms, False, original.confidence)
        else:
            index = find_token(original) if original else find_nearest_token(tokens, release_s)
            values = (release_s, round(vot_ms, 3), True, nan)
        token = Token(start_s, end_s) if index is None else tokens[index]
        annotated.append(_set_values(token, *values))
        annotated_indices.add(index)

    original_indices = set(map(find_token, originals))
    unannotated = [
        _set_values(token, nan, nan, True, nan) if index in original_indices else token
        for index, token in enumerate(tokens)
        if index not in annotated_indices
    ]
    return unannotated + annotated


def count_matches(intervals: Sequence[Interval], originals: Sequence[Original]) -> tuple[int, int]:
    """Count the intervals that equal one of `originals`, and those that are at least near one."""
    unedited_count = 0
    near_count = 0
    for interval in intervals:
        start_s, end_s, _ = interval
        margin_s = MAX_CORRECTION_GAP_S
        if original := _find_original(originals, start_s - margin_s, end_s + margin_s):
            unedited_count += _is_unedited(interval, original)
            near_count += 1
    return unedited_count, near_count


def match_originals(intervals: Sequence[Interval], originals: Sequence[Original]) -> bool:
    """Return whether `intervals` can be a corrected version of `originals`."""
    _, near_count = count_matches(intervals, originals)
    return near_count >= MIN_MATCHING_FRACTION * min(len(intervals), len(originals))


def _find_original(originals: Sequence[Original], start_s: float, end_s: float) -> Original | None:
    """Find the original that overlaps a time range most. `originals` are in time order."""
    first_index = bisect_right(originals, start_s, key=lambda original: original.end_s)
    end_index = bisect_left(originals, end_s, key=lambda original: original.start_s)
    return max(
        originals[first_index:end_index],
        key=lambda original: min(end_s, original.end_s) - max(start_s, original.start_s),
        default=None,
    )


def _is_unedited(interval: Interval, original: Original) -> bool:
    """Return whether `interval` has the times and the sign with which it was written."""
    release_s, vot_ms = parse_interval(interval)
    original_release_s, original_vot_ms = parse_interval(original.interval)
    change_s = abs(release_s - original_release_s) + abs(vot_ms - original_vot_ms) / 1000
    return change_s < MIN_CORRECTION_S


def _set_values(
    token: Token, release_s: float, vot_ms: float, corrected: bool, confidence: float
) -> Token:
    """Replace the token's measurements. A VOT of NaN means that its interval was removed."""
    return replace(
        token,
        release_s=release_s,
        vot_ms=vot_ms,
        reason="its mark was removed" if isnan(vot_ms) else "",
        corrected=corrected,
        confidence=confidence,
    )
