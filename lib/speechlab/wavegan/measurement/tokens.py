"""One stop in a recording, and its interval in a TextGrid."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

from speechlab.phonetics.textgrids import Interval

BOUNDARY_TOLERANCE_S = 0.03  # by which an aligner's boundary may miss
MAX_RELEASE_DISTANCE_S = 0.1  # between a corrected release and its stop


@dataclass(frozen=True)
class Token:
    """One stop, whose bounds among the phones are `start_s` and `end_s`.

    The field names are documented columns of the command's table.
    """

    start_s: float
    end_s: float
    word: str = ""
    stop: str = ""
    position: str = ""  # "initial", "after s" or "medial"
    release_s: float = nan
    vot_ms: float = nan
    reason: str = ""  # why there is no VOT
    corrected: bool = False
    confidence: float = nan  # that an automatic VOT is within 10 ms


def parse_interval(interval: Interval) -> tuple[float, float]:
    """Return the release in s and the VOT in ms. A label "neg..." or "-..." means prevoicing."""
    start_s, end_s, label = interval
    if label.lower().startswith(("neg", "-")):
        return end_s, 1000 * (start_s - end_s)
    return start_s, 1000 * (end_s - start_s)


def format_interval(token: Token) -> Interval:
    """Return the interval between the token's release and its voicing."""
    voicing_s = token.release_s + token.vot_ms / 1000
    if token.vot_ms < 0:
        return voicing_s, token.release_s, "neg"
    return token.release_s, voicing_s, "pos"


def find_nearest_token(tokens: Sequence[Token], release_s: float) -> int | None:
    """Return the index of the token that a release belongs to, or None if none is near.

    `tokens` must be in time order.
    """
    next_index = bisect(tokens, release_s, key=lambda token: token.start_s)
    distances_s = {
        index: max(tokens[index].start_s - release_s, release_s - tokens[index].end_s)
        for index in range(max(0, next_index - 1), min(len(tokens), next_index + 1))
    }
    if not distances_s or min(distances_s.values()) >= MAX_RELEASE_DISTANCE_S:
        return None
    return min(distances_s, key=distances_s.__getitem__)
