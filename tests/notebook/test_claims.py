from types import SimpleNamespace

import pytest

from speechlab.errors import InputError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.verdicts import above
from speechlab.notebook.claims import ClaimEvaluator, ClaimText, load_claims

HIGH = Estimate(0.9, 0.8, 1)
LOW = Estimate(0.1, 0, 0.2)


def create_evaluator(template="{result:.1f}", **settings):
    text = ClaimText("It works", "0.95", "The AUC", template, "the data has no labels")
    evaluator = ClaimEvaluator({"T1": text})
    evaluator.configure({"T1": above(0.5)}, **{"training_count": 3} | settings)
    return evaluator


def fail_if_called():
    pytest.fail("a lazy control was called although no verdict is possible")


def test_configure_shows_rule_table(capsys):
    create_evaluator()
    output = capsys.readouterr().out
    assert all(text in output for text in ("T1", "It works", "The AUC", "above 0.5"))


def test_configure_requires_rule_for_every_claim():
    with pytest.raises(InputError, match=r"rules has the claims \['T2'\]"):
        create_evaluator().configure({"T2": above(0)}, training_count=3)


def test_evaluate_requires_configure():
    with pytest.raises(InputError, match="configure_claims"):
        ClaimEvaluator(create_evaluator().texts).evaluate("T1", observed=HIGH)


def test_evaluate_applies_statistic_to_observed_and_controls():
    def create_predictions(estimate):
        return SimpleNamespace(score={"sensitivity": estimate, "specificity": HIGH}.get)

    entry = create_evaluator("{0:.1f} of {count}", substitute="a toy").evaluate(
        "T1",
        observed=create_predictions(HIGH),
        statistic=["sensitivity", "specificity"],
        negative={"shuffled labels": lambda: create_predictions(LOW)},
        values={"count": lambda: 7},
    )

    assert entry == {
        "id": "T1",
        "statement": "It works",
        "paper": "0.95",
        "ours": "0.9 (0.8 to 1.0) of 7",
        "verdict": "supported",
        "reason": "",
        "controls": (
            "This verdict is on our substitute, a toy.",
            f"Negative control, shuffled labels: {LOW}, {HIGH}, which fails.",
            "The interval covers 3 trainings.",
        ),
        "substitute": "a toy",
        "direction": "",
        "size": "",
        "rule": "The AUC. Supported if its 95% interval is above 0.5",
        "rule_change": "",
    }


def test_evaluate_shows_direction_size_and_rule(capsys):
    text = ClaimText("It works", "0.7", "The AUC", "{0}", paper_value=0.7, rule_change="It moved.")
    evaluator = ClaimEvaluator({"T1": text})
    evaluator.configure({"T1": above(0.5)}, training_count=3)

    entry = evaluator.evaluate("T1", observed=LOW, null_value=0.5)

    assert (entry["direction"], entry["size"]) == ("reversed", "smaller")
    output = capsys.readouterr().out
    assert "Direction: reversed. Size: smaller." in output
    assert "is above 0.5. It moved." in output


@pytest.mark.parametrize(
    ("arguments", "expected_verdict", "expected_reason"),
    [
        ({"observed": None}, "not tested", "the data has no labels"),
        ({"no_verdict_reason": "the data is simulated"}, "not tested", "the data is simulated"),
        ({"changed": "the SNR differs"}, "not tested", "the SNR differs"),
        ({"training_count": 2}, "inconclusive", "needs 3 trainings"),
    ],
)
def test_evaluate_skips_lazy_controls_without_verdict(arguments, expected_verdict, expected_reason):
    controls = {"positive": {"a": fail_if_called}, "negative": {"b": fail_if_called}}

    entry = create_evaluator().evaluate("T1", **{"observed": HIGH} | controls | arguments)

    assert entry["verdict"] == expected_verdict
    assert expected_reason in entry["reason"]
    assert bool(entry["direction"]) == (expected_verdict != "not tested")
    assert bool(entry["ours"]) == ("observed" not in arguments)


def test_evaluate_overrides_settings_for_one_claim_only():
    evaluator = create_evaluator(baseline={"chance": lambda: LOW})
    arguments = {"observed": HIGH, "negative": {"shuffled labels": LOW}}

    assert evaluator.evaluate("T1", **arguments, baseline=None)["verdict"] == "supported"
    assert evaluator.evaluate("T1", **arguments)["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("template", "observed", "expected"),
    [
        ("{0:.2f dB|better/worse}", Estimate(-2.85, -3.2, -2.5), "worse by 2.85 dB (2.50 to 3.20)"),
        ("{0:.2f|up/down}", Estimate(0.002, -0.06, 0.06), "up by less than 0.01 (-0.06 to 0.06)"),
        ("{1:.1f|higher/lower}", [LOW, HIGH], "higher by 0.9 (0.8 to 1.0)"),
        ("{result:.0%}", {"a": LOW, "b": HIGH}, "a 10% (0% to 20%), b 90% (80% to 100%)"),
    ],
)
def test_evaluate_fills_template(template, observed, expected):
    assert create_evaluator(template).evaluate("T1", observed=observed)["ours"] == expected


def test_load_claims_reads_study_file():
    assert load_claims("lpc")["L2"].statement.startswith("FRLS with two past samples")
    assert load_claims("toy") == {}
