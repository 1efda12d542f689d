"""Verdicts on a paper's claims, with the controls that make them fair. See docs/audit.md.

A *result* is one `Estimate`, or a sequence or mapping of them for a claim with several parts.
A *rule* maps a result to a verdict, and its `str` states the condition in words.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isnan
from typing import Any, Literal, NamedTuple

from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate

MIN_TRAINING_COUNT = 3

Verdict = Literal["supported", "not supported", "inconclusive", "not tested"]
Rule = Callable[[Any], Verdict]

_CONTROL_OUTCOMES = {
    "supported": "which passes",
    "not supported": "which fails",
    "inconclusive": "which does not clearly pass",
    "not tested": "which has no interval",
}


class VerdictResult(NamedTuple):
    """A verdict and its justification.

    Attributes
    ----------
    verdict : {"supported", "not supported", "inconclusive", "not tested"}
    reason : str
        Why the verdict is "inconclusive" or "not tested". Empty otherwise.
    controls : tuple of str
        One sentence for each control and baseline.
    substitute : str
        What was tested in place of the paper's method, if anything.
    """

    verdict: Verdict
    reason: str = ""
    controls: tuple[str, ...] = ()
    substitute: str = ""


@dataclass(frozen=True)
class RangeRule:
    """Require the interval of every part of a result to lie strictly between two limits.

    Attributes
    ----------
    low, high : float
        The exclusive limits, which are infinite by default.
    """

    low: float = -inf
    high: float = inf

    def __call__(self, result: Any) -> Verdict:
        """Apply the rule.

        Parameters
        ----------
        result : Estimate, or a list or dict of Estimate

        Returns
        -------
        verdict : {"supported", "not supported", "inconclusive", "not tested"}
        """
        if not isinstance(result, Estimate):
            return EachRule((self,))(result)
        if isnan(result.low):
            return "not tested"
        if self.low < result.low and result.high < self.high:
            return "supported"
        if result.high <= self.low or result.low >= self.high:
            return "not supported"
        return "inconclusive"

    def __str__(self) -> str:
        if self.high == inf:
            return f"above {self.low:g}"
        if self.low == -inf:
            return f"below {self.high:g}"
        return f"between {self.low:g} and {self.high:g}"


@dataclass(frozen=True)
class EachRule:
    """Require every part of a result to pass its own rule, or one shared rule.

    Attributes
    ----------
    rules : tuple of callable
        One rule per part, or a single rule for all parts.
    """

    rules: tuple[Rule, ...]

    def __call__(self, result: Any) -> Verdict:
        """Apply the rule.

        Parameters
        ----------
        result : Estimate, or a list or dict of Estimate

        Returns
        -------
        verdict : {"supported", "not supported", "inconclusive", "not tested"}
        """
        parts = list_parts(result)
        rules = self.rules * len(parts) if len(self.rules) == 1 else self.rules
        if len(rules) != len(parts):
            raise InputError(f"each() has {len(rules)} rules, but result has {len(parts)} parts.")
        verdicts = [rule(part) for rule, part in zip(rules, parts, strict=True)]
        return _combine_verdicts(verdicts, required_count=len(parts))

    def __str__(self) -> str:
        *leading, last = map(str, self.rules)
        return f"{', '.join(leading)} and {last}, respectively" if leading else last


@dataclass(frozen=True)
class AtLeastRule:
    """Require `count` parts of a result to pass `rule`.

    Attributes
    ----------
    count : int
        Minimum number of parts that must pass.
    rule : callable
        Maps one part to a verdict.
    """

    count: int
    rule: Rule

    def __call__(self, result: Any) -> Verdict:
        """Apply the rule.

        Parameters
        ----------
        result : Estimate, or a list or dict of Estimate

        Returns
        -------
        verdict : {"supported", "not supported", "inconclusive", "not tested"}
        """
        verdicts = [self.rule(part) for part in list_parts(result)]
        return _combine_verdicts(verdicts, required_count=self.count)

    def __str__(self) -> str:
        return f"{self.rule}, in at least {self.count} of the parts"


def between(low: float, high: float) -> RangeRule:
    """Create the rule that an interval lies between two limits.

    The verdict is "supported" if the whole interval is inside the range, "not supported" if none
    of it is, and "inconclusive" otherwise. Every part of a result must pass.

    Parameters
    ----------
    low, high : float
        Exclusive limits, in the unit of the result.

    Returns
    -------
    rule : RangeRule
    """
    return RangeRule(low, high)


def above(threshold: float) -> RangeRule:
    """Create the rule that an interval lies above a threshold. See `between`.

    Parameters
    ----------
    threshold : float
        Exclusive lower limit, in the unit of the result.

    Returns
    -------
    rule : RangeRule
    """
    return RangeRule(low=threshold)


def below(threshold: float) -> RangeRule:
    """Create the rule that an interval lies below a threshold. See `between`.

    Parameters
    ----------
    threshold : float
        Exclusive upper limit, in the unit of the result.

    Returns
    -------
    rule : RangeRule
    """
    return RangeRule(high=threshold)


def each(*rules: Rule) -> EachRule:
    """Create a rule for a result whose parts must all pass.

    Parameters
    ----------
    *rules : callable
        One rule for each part, in order, or a single rule for all parts.

    Returns
    -------
    rule : EachRule
    """
    return EachRule(rules)


def at_least(count: int, rule: Rule) -> AtLeastRule:
    """Create a rule for a result of which only some parts must pass.

    Parameters
    ----------
    count : int
        Minimum number of parts that pass.
    rule : callable
        The rule for one part.

    Returns
    -------
    rule : AtLeastRule
    """
    return AtLeastRule(count, rule)


def untested(reason: str) -> VerdictResult:
    """Return the verdict on a claim that the data cannot test.

    Parameters
    ----------
    reason : str
        A clause that follows "not tested, because".

    Returns
    -------
    verdict_result : VerdictResult
    """
    return VerdictResult("not tested", reason)


def judge(
    result: Any,
    rule: Rule,
    *,
    trainings: int | None,
    positive: Mapping[str, Any] | None = None,
    negative: Mapping[str, Any] | None = None,
    baseline: Mapping[str, Estimate] | None = None,
    substitute: str = "",
    changed: str = "",
) -> VerdictResult:
    """Apply a rule to a result and to its controls.

    A verdict that misses one of the requirements below is "inconclusive".

    Parameters
    ----------
    result : Estimate, or sequence or mapping of Estimate
        The observed result.
    rule : callable
        From `above`, `below`, `between`, `each` or `at_least`.
    trainings : int or None
        Number of training runs that the interval covers; a verdict requires 3.
        None if the method has no random training.
    positive : mapping of str to result, optional
        Results on data with a synthetic effect, or of another method.
        "Not supported" requires one of them to pass.
    negative : mapping of str to result, optional
        Results of an untrained network, or on shuffled labels.
        "Supported" requires one that has an interval, and none may pass.
    baseline : mapping of str to Estimate, optional
        The method's paired difference from each trivial baseline.
        Every interval must lie above 0.
    substitute : str, default=""
        What was tested in place of the paper's method. The verdict is labelled with it.
    changed : str, default=""
        How the parameters change the paper's question. If given, the claim is "not tested".

    Returns
    -------
    verdict_result : VerdictResult
    """
    if changed:
        return untested(changed)
    positive = positive or {}
    negative = negative or {}
    baseline = baseline or {}

    verdict = rule(result)
    reasons = [
        f"the method does not clearly beat {name}"
        for name, difference in baseline.items()
        if not difference.low > 0
    ]
    if reason := _check_controls(verdict, rule, positive, negative):
        reasons.append(reason)
    if not has_enough_trainings(trainings):
        reasons.append(f"a verdict needs {MIN_TRAINING_COUNT} trainings, and this has {trainings}")
    if reasons:
        verdict = "inconclusive"

    sentences = [f"This verdict is on our substitute, {substitute}."] if substitute else []
    sentences += _describe_controls("Positive", positive, rule)
    sentences += _describe_controls("Negative", negative, rule)
    for name, difference in baseline.items():
        outcome = "beats" if difference.low > 0 else "does not clearly beat"
        sentences.append(f"The method {outcome} {name}: its lead is {difference}.")
    if trainings:
        noun = "training" if trainings == 1 else "trainings"
        sentences.append(f"The interval covers {trainings} {noun}.")
    return VerdictResult(verdict, "; ".join(reasons), tuple(sentences), substitute)


def has_enough_trainings(training_count: int | None) -> bool:
    """Return whether `training_count` allows a verdict. None means no random training."""
    return training_count is None or training_count >= MIN_TRAINING_COUNT


def list_parts(result: Any) -> list[Any]:
    """List the parts of a result. A single estimate has one part."""
    if isinstance(result, Estimate):
        return [result]
    return list(result.values() if isinstance(result, Mapping) else result)


def format_result(result: Any, format_spec: str = "") -> str:
    """Format every estimate of a result, each after its name if the result is a mapping."""
    if isinstance(result, Mapping):
        parts = [f"{name} {format_result(part, format_spec)}" for name, part in result.items()]
        return ", ".join(parts)
    if isinstance(result, list | tuple):
        return ", ".join(format_result(part, format_spec) for part in result)
    return format(result, format_spec)


def _combine_verdicts(verdicts: Sequence[Verdict], *, required_count: int) -> Verdict:
    """Combine the verdicts on a result's parts, of which `required_count` must be supported."""
    if set(verdicts) <= {"not tested"}:
        return "not tested"
    if verdicts.count("supported") >= required_count:
        return "supported"
    possible_count = len(verdicts) - verdicts.count("not supported")
    if possible_count < required_count <= len(verdicts):
        return "not supported"
    return "inconclusive"


def _check_controls(
    verdict: Verdict, rule: Rule, positive: Mapping[str, Any], negative: Mapping[str, Any]
) -> str:
    """Return why the interval and the controls do not justify `verdict`, or an empty string."""
    if verdict == "not tested":
        return "there is too little data for an interval"
    if verdict == "inconclusive":
        return "the interval allows both answers"
    if verdict == "not supported":
        if any(rule(control) == "supported" for control in positive.values()):
            return ""
        return "our result misses the bar, but no positive control shows it can be reached"

    for name, control in negative.items():
        if rule(control) == "supported":
            return f"our result passes, but so does a negative control ({name})"
    if all(rule(control) == "not tested" for control in negative.values()):
        return "our result passes, but no negative control shows that it could fail"
    return ""


def _describe_controls(kind: str, controls: Mapping[str, Any], rule: Rule) -> list[str]:
    """Write one sentence for each control, with its result and whether it passes `rule`."""
    return [
        f"{kind} control, {name}: {format_result(result)}, {_CONTROL_OUTCOMES[rule(result)]}."
        for name, result in controls.items()
    ]
