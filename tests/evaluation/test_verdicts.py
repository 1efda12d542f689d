import pytest

from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.verdicts import above, at_least, below, between, each, judge

HIGH = Estimate(0.9, 0.8, 1)
MIDDLE = Estimate(0.5, 0.4, 0.6)
LOW = Estimate(0.1, 0, 0.2)
NO_INTERVAL = Estimate(0.9)
VALID_CONTROLS = {"trainings": 3, "positive": {"synthetic": HIGH}, "negative": {"shuffled": LOW}}


@pytest.mark.parametrize(
    ("rule", "result", "expected"),
    [
        (above(0.5), HIGH, "supported"),
        (above(0.5), MIDDLE, "inconclusive"),
        (above(0.5), LOW, "not supported"),
        (above(0.5), NO_INTERVAL, "not tested"),
        (between(0.3, 0.7), HIGH, "not supported"),
        (between(0.3, 0.7), MIDDLE, "supported"),
        (between(0.3, 0.7), LOW, "not supported"),
        (each(above(0.5), below(0.5)), [HIGH, LOW], "supported"),
        (each(above(0.5)), [], "not tested"),
        (at_least(1, above(0.5)), [HIGH, MIDDLE, LOW], "supported"),
        (at_least(2, above(0.5)), [HIGH, MIDDLE, LOW], "inconclusive"),
        (at_least(3, above(0.5)), [HIGH, MIDDLE, LOW], "not supported"),
    ],
)
def test_rule_returns_expected_verdict(rule, result, expected):
    assert rule(result) == expected


@pytest.mark.parametrize(
    ("second_part", "expected"),
    [
        (HIGH, "supported"),
        (MIDDLE, "inconclusive"),
        (LOW, "not supported"),
        (NO_INTERVAL, "inconclusive"),
    ],
)
def test_single_rule_applies_to_every_part(second_part, expected):
    assert each(above(0.5))([HIGH, second_part]) == expected
    assert above(0.5)([HIGH, second_part]) == expected
    assert above(0.5)({"first": HIGH, "second": second_part}) == expected


def test_each_rejects_wrong_part_count():
    with pytest.raises(InputError, match="2 rules, but result has 3 parts"):
        each(above(0), below(0))([HIGH, HIGH, HIGH])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (above(0.92), "above 0.92"),
        (below(0), "below 0"),
        (each(above(5)), "above 5"),
        (each(above(0), between(-1, 1)), "above 0 and between -1 and 1, respectively"),
        (at_least(2, above(0)), "above 0, in at least 2 of the parts"),
    ],
)
def test_rule_str_states_condition(rule, expected):
    assert str(rule) == expected


@pytest.mark.parametrize(
    ("result", "overrides", "expected_verdict", "expected_reason"),
    [
        (HIGH, {}, "supported", ""),
        (LOW, {"trainings": None, "negative": {}}, "not supported", ""),
        (MIDDLE, {}, "inconclusive", "both answers"),
        (NO_INTERVAL, {}, "inconclusive", "too little data"),
        (HIGH, {"negative": {}}, "inconclusive", "no negative control"),
        (HIGH, {"negative": {"tiny": Estimate(0.1)}}, "inconclusive", "no negative control"),
        (HIGH, {"negative": {"a": LOW, "untrained": HIGH}}, "inconclusive", "(untrained)"),
        (LOW, {"positive": {"other": MIDDLE}}, "inconclusive", "no positive control"),
        (LOW, {"baseline": {"chance": LOW}}, "inconclusive", "does not clearly beat chance"),
        (HIGH, {"baseline": {"chance": NO_INTERVAL}}, "inconclusive", "does not clearly beat"),
        (HIGH, {"baseline": {"chance": MIDDLE}}, "supported", ""),
        (HIGH, {"trainings": 2}, "inconclusive", "3 trainings"),
        (HIGH, {"changed": "the noise is at 0 dB"}, "not tested", "0 dB"),
    ],
)
def test_judge_requires_controls(result, overrides, expected_verdict, expected_reason):
    verdict_result = judge(result, above(0.5), **VALID_CONTROLS | overrides)

    assert verdict_result.verdict == expected_verdict
    assert expected_reason in verdict_result.reason
    assert bool(expected_reason) == bool(verdict_result.reason)


def test_judge_describes_controls_and_substitute():
    assert judge(HIGH, above(0.5), **VALID_CONTROLS, substitute="a small network").controls == (
        "This verdict is on our substitute, a small network.",
        "Positive control, synthetic: 0.900 (0.800 to 1.000), which passes.",
        "Negative control, shuffled: 0.100 (0.000 to 0.200), which fails.",
        "The interval covers 3 trainings.",
    )
