"""A paper's claims in a notebook: the table of rules first, then one call for each claim.

The texts are in the study's ``claims.yaml``, which maps each claim's id to the fields of
`ClaimText`. The statistics are in `speechlab.evaluation.verdicts`.
"""

import math
import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

import pandas as pd
import yaml

from speechlab.errors import InputError
from speechlab.evaluation import verdicts
from speechlab.evaluation.effects import PublishedEffect
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.verdicts import Rule, VerdictResult
from speechlab.notebook import display
from speechlab.notebook.wording import format_difference

Statistic = Callable[[Any], Any] | str | Sequence[str] | None

# The format specification of a paired difference, such as ".1f dB|better/worse".
_DIFFERENCE_SPEC = re.compile(r"\.(?P<digits>\d)f ?(?P<unit>[^|]*)\|(?P<words>.+/.+)")


@dataclass(frozen=True)
class ClaimText:
    """One entry of a study's ``claims.yaml``.

    Attributes
    ----------
    statement : str
        The claim, in one sentence without a full stop.
    paper : str
        The paper's own figure.
    quantity : str
        What the rule is applied to, for the table of rules.
    ours : str
        A `str.format` template for our figure. ``{0}``, ``{1}``, ... are the parts of the result,
        ``{result}`` lists them all, and other names come from `values`. A specification such as
        ``{0:.1f dB|better/worse}`` puts a paired difference in words; its unit is optional.
    not_tested : str
        Why the claim is not tested when there is no observed result.
    null_value, paper_value, sign : float, float or None, int
        What the paper reports for `quantity`. See `speechlab.evaluation.effects.PublishedEffect`.
    rule_change : str
        A sentence on how the rule was changed after a result was seen, if it was.
    """

    statement: str
    paper: str
    quantity: str
    ours: str
    not_tested: str = "the data lacks what the claim needs"
    null_value: float = 0
    paper_value: float | None = None
    sign: int = 1
    rule_change: str = ""


@dataclass(frozen=True)
class _ClaimSettings:
    """The arguments of `verdicts.judge` that a notebook's claims usually share."""

    training_count: int | None
    baseline: Mapping[str, Any] | None
    substitute: str
    changed: str


class _ResultFormatter(string.Formatter):
    """Fill in the `ours` template of a `ClaimText`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if match := _DIFFERENCE_SPEC.fullmatch(format_spec):
            digits = int(match["digits"])
            return format_difference(value, match["unit"], digits=digits, words=match["words"])
        return verdicts.format_result(value, format_spec)


def load_claims(study: str) -> dict[str, ClaimText]:
    """Read a study's ``claims.yaml``, without importing the study.

    Parameters
    ----------
    study : str
        The name of the study's package, such as "cough".

    Returns
    -------
    texts : dict of str to ClaimText
        By claim id. Empty if the study has no such file.
    """
    path = resources.files("speechlab") / study / "claims.yaml"
    if not path.is_file():
        return {}
    entries = yaml.safe_load(path.read_text(encoding="utf-8"))
    return {claim_id: ClaimText(**fields) for claim_id, fields in entries.items()}


class ClaimEvaluator:
    """Show and judge the claims of one notebook.

    A notebook calls it through `Run.configure_claims` and `Run.evaluate_claim`.

    Parameters
    ----------
    texts : mapping of str to ClaimText
        By claim id, from `load_claims`.
    """

    def __init__(self, texts: Mapping[str, ClaimText]) -> None:
        self.texts = texts
        self._rules: dict[str, Rule] = {}
        self._settings = _ClaimSettings(None, None, "", "")

    def configure(
        self,
        rules: Mapping[str, Rule],
        *,
        training_count: int | None,
        baseline: Mapping[str, Any] | None = None,
        substitute: str = "",
        changed: str = "",
    ) -> None:
        """Set the rule of every claim, and show the rules as a table.

        The keyword arguments apply to every claim that does not override them.

        Parameters
        ----------
        rules : mapping of str to rule
            By claim id, from `above`, `below`, `between`, `each` or `at_least`.
        training_count : int or None
            Number of training runs that the intervals cover; a verdict requires 3.
            None if the method has no random training.
        baseline : mapping of str to Estimate or callable, optional
            The method's paired difference from each trivial baseline, or a function that returns
            it. A verdict requires every interval to lie above 0.
        substitute : str, default=""
            What is tested in place of the paper's method.
        changed : str, default=""
            How the parameters change the paper's question. If given, our figure is reported and
            the claim is "not tested".
        """
        if set(rules) != set(self.texts):
            raise InputError(
                f"rules has the claims {sorted(rules)}, but the study has {sorted(self.texts)}."
            )
        self._rules = dict(rules)
        self._settings = _ClaimSettings(training_count, baseline, substitute, changed)
        rows = {
            claim_id: [text.statement, text.quantity, str(rules[claim_id])]
            for claim_id, text in self.texts.items()
        }
        columns = ["claim", "quantity", "supported if its 95% interval is"]
        table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
        display.show_table(table, caption="The rule for each claim.")

    def evaluate(
        self,
        claim_id: str,
        *,
        observed: Any,
        statistic: Statistic = None,
        positive: Mapping[str, Any] | None = None,
        negative: Mapping[str, Any] | None = None,
        values: Mapping[str, Any] | None = None,
        null_value: float | None = None,
        paper_value: float | None = None,
        no_verdict_reason: str = "",
        **overrides: Any,
    ) -> dict[str, Any]:
        """Apply one statistic and the claim's rule to a result and its controls, and show it.

        Parameters
        ----------
        claim_id : str
            A key of the study's ``claims.yaml``.
        observed : object or None
            What `statistic` is applied to. None gives "not tested", and calls nothing.
        statistic : callable, str or sequence of str, optional
            A function from `observed`, or a control, to a result: an `Estimate`, or a sequence or
            mapping of them. A name stands for ``observed.score(name)``. By default `observed`
            and the controls are results already.
        positive, negative : mapping of str to object or callable, optional
            The controls, by name. A callable returns its control, and is called only if a verdict
            is possible, so an expensive control costs nothing otherwise.
        values : mapping of str to object or callable, optional
            Further fields of the claim's `ours` template. A callable returns its value.
        null_value, paper_value : float, optional
            Computed values that replace those of ``claims.yaml``.
        no_verdict_reason : str, default=""
            Why this run gives no verdicts, such as "the data is simulated". `Run` sets it.
        **overrides
            `training_count`, `baseline`, `substitute` or `changed`, for this claim alone.

        Returns
        -------
        entry : dict
            The claim's entry in ``results.json``.
        """
        if claim_id not in self._rules:
            raise InputError(
                f"claim_id={claim_id!r} has no rule. Run the cell that calls "
                f"`run.configure_claims` first; the study's claims are {sorted(self.texts)}."
            )
        text = self.texts[claim_id]
        rule = self._rules[claim_id]
        settings = replace(self._settings, **overrides)

        if observed is None:
            return report_claim(claim_id, text, "", verdicts.untested(text.not_tested))

        result = _compute_statistic(statistic, observed)
        fields = {"result": result, **_resolve_callables(values)}
        our_figure = _ResultFormatter().vformat(text.ours, verdicts.list_parts(result), fields)
        if reason := no_verdict_reason or settings.changed:
            return report_claim(claim_id, text, our_figure, verdicts.untested(reason))

        def compute_controls(controls: Mapping[str, Any] | None) -> dict[str, Any]:
            if controls and not verdicts.has_enough_trainings(settings.training_count):
                controls = {name: value for name, value in controls.items() if not callable(value)}
            return {
                name: _compute_statistic(statistic, control)
                for name, control in _resolve_callables(controls).items()
            }

        verdict_result = verdicts.judge(
            result,
            rule,
            trainings=settings.training_count,
            positive=compute_controls(positive),
            negative=compute_controls(negative),
            baseline=_resolve_callables(settings.baseline),
            substitute=settings.substitute,
        )
        effect = PublishedEffect(
            null_value=text.null_value if null_value is None else null_value,
            paper_value=text.paper_value if paper_value is None else paper_value,
            sign=text.sign,
        )
        return report_claim(
            claim_id,
            text,
            our_figure,
            verdict_result,
            rule=f"{text.quantity.rstrip('.')}. Supported if its 95% interval is {rule}",
            **_compare_effect(result, effect, rule),
        )


def report_claim(
    claim_id: str,
    text: ClaimText,
    our_figure: str,
    verdict_result: VerdictResult,
    *,
    rule: str = "",
    direction: str = "",
    size: str = "",
) -> dict[str, Any]:
    """Show a claim's verdict, figures, rule and controls, and return its entry in the results."""
    outcome: str = verdict_result.verdict
    if verdict_result.reason:
        outcome += f", because {verdict_result.reason}"
    figures = f"Paper: {text.paper}."
    if our_figure:
        figures += f" Ours: {our_figure}."
    if direction:
        figures += f" Direction: {direction}. Size: {size}."
    paragraphs = [f"{claim_id}. {text.statement}: {outcome}.", figures]
    rule_change = text.rule_change if rule else ""
    if rule:
        paragraphs.append(f"Rule: {rule}. {rule_change}".strip())
    display.show_text(*paragraphs, *verdict_result.controls, claim=claim_id)

    # These keys are the stored format, whatever the attributes are called.
    return {
        "id": claim_id,
        "statement": text.statement,
        "paper": text.paper,
        "ours": our_figure,
        "verdict": verdict_result.verdict,
        "reason": verdict_result.reason,
        "controls": verdict_result.controls,
        "substitute": verdict_result.substitute,
        "direction": direction,
        "size": size,
        "rule": rule,
        "rule_change": rule_change,
    }


def _compare_effect(result: Any, effect: PublishedEffect, rule: Rule) -> dict[str, str]:
    """Return the direction and size of a result that is one interval, and otherwise nothing."""
    if not isinstance(result, Estimate) or math.isnan(result.low):
        return {}
    return {
        "direction": effect.compare_direction(result, rule),
        "size": effect.compare_size(result),
    }


def _compute_statistic(statistic: Statistic, observed: Any) -> Any:
    """Reduce `observed` to an estimate, or to a sequence or mapping of them."""
    if statistic is None:
        return observed
    if callable(statistic):
        return statistic(observed)
    if isinstance(statistic, str):
        return observed.score(statistic)
    return [observed.score(metric) for metric in statistic]


def _resolve_callables(mapping: Mapping[str, Any] | None) -> dict[str, Any]:
    """Replace each callable value of `mapping` with what it returns."""
    return {name: value() if callable(value) else value for name, value in (mapping or {}).items()}
