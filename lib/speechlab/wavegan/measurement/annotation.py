"""The segment boundaries of one word onset."""

from dataclasses import dataclass
from math import nan

MIN_STOP_DURATION_MS = 32  # closure and VOT together


@dataclass(frozen=True)
class Annotation:
    """Segment boundaries, in ms from the start of the clip.

    A boundary is NaN if its segment is absent or cannot be located. The field names are
    documented columns of `measure`.
    """

    shape: str = "other"  # "#TV", "#sTV", "#sV", "#TTV" or "other"
    s_start_ms: float = nan
    s_end_ms: float = nan
    closure_ms: float = nan
    release_ms: float = nan
    voicing_ms: float = nan  # precedes the release if the stop is prevoiced
    vowel_end_ms: float = nan
    vowel_start_ms: float = nan
    reason: str = ""  # why there is no VOT
    confidence: float = nan  # the probability that an automatic VOT is within 10 ms

    @property
    def vot_ms(self) -> float:
        """The voice onset time, which is negative if the stop is prevoiced."""
        return float(self.voicing_ms - self.release_ms)
