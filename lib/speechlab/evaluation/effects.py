"""The direction and size of an effect, compared with a paper's. See docs/audit.md."""

from dataclasses import dataclass
from typing import Literal

from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.verdicts import Rule, Verdict, above, below

Direction = Literal["reproduced", "reversed", "not reproduced", "undetermined"]
Size = Literal["as published", "smaller", "larger", "undetermined", "not stated"]

_NO_DIFFERENCE_DIRECTIONS: dict[Verdict, Direction] = {
    "supported": "reproduced",
    "not supported": "not reproduced",
}


@dataclass(frozen=True)
class PublishedEffect:
    """What a paper reports for one quantity.

    Attributes
    ----------
    null_value : float, default=0
        The quantity's value if there is no effect, such as the accuracy of chance.
    paper_value : float or None, default=None
        The paper's value, or None if it gives none.
    sign : {1, -1, 0}, default=1
        Whether the paper puts the quantity above `null_value`, below it, or at it.
    """

    null_value: float = 0
    paper_value: float | None = None
    sign: int = 1

    def __post_init__(self) -> None:
        if self.sign not in (1, -1, 0):
            raise InputError(f"sign={self.sign!r} must be 1, -1 or 0.")

    def compare_direction(self, estimate: Estimate, rule: Rule) -> Direction:
        """Return on which side of `null_value` the interval of `estimate` lies.

        No interval shows that a difference is exactly zero, so with ``sign=0`` the limits of the
        claim's `rule` decide.
        """
        if self.sign == 0:
            return _NO_DIFFERENCE_DIRECTIONS.get(rule(estimate), "undetermined")
        is_above = above(self.null_value)(estimate) == "supported"
        is_below = below(self.null_value)(estimate) == "supported"
        if not (is_above or is_below):
            return "undetermined"
        return "reproduced" if is_above == (self.sign > 0) else "reversed"

    def compare_size(self, estimate: Estimate) -> Size:
        """Return whether the interval of `estimate` contains `paper_value`, or on which side it is.

        An interval that contains both the paper's effect and no effect gives "undetermined".
        """
        if self.paper_value is None:
            return "not stated"
        if estimate.low <= self.paper_value <= estimate.high:
            allows_no_effect = estimate.low <= self.null_value <= estimate.high
            return "undetermined" if self.sign and allows_no_effect else "as published"

        our_effect = estimate.value - self.null_value
        paper_effect = self.paper_value - self.null_value
        if self.sign == 0:
            return "larger" if abs(our_effect) > abs(paper_effect) else "smaller"
        return "larger" if self.sign * our_effect > self.sign * paper_effect else "smaller"
