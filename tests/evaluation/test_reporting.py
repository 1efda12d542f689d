from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from speechlab.evaluation import reporting
from speechlab.evaluation.predictions import Predictions


def make_predictions(rng, classes):
    subjects = pd.DataFrame({"speaker": range(30), "label": np.resize(classes, 30)})
    return Predictions(subjects, classes, rng.dirichlet(np.ones(len(classes)), (2, 30)))


@pytest.fixture
def predictions(rng):
    return make_predictions(rng, ["healthy", "ill"])


def test_tabulate_scores_is_tidy_and_pivots_in_order(predictions):
    matched = predictions.subset(np.arange(30) < 20)
    cohorts = {
        "everyone": {("voice", "network"): predictions, ("age", "logistic"): predictions},
        "matched": {("voice", "network"): matched},
        "later period": {},
    }
    scores = reporting.tabulate_scores(cohorts, ["f1", "auc"])
    assert list(scores) == ["cohort", "input", "model", "metric", "value", "low", "high"]
    assert len(scores) == 6
    auc = matched.score("auc")
    expected_row = ["matched", "voice", "network", "auc", auc.value, auc.low, auc.high]
    assert scores.iloc[-1].tolist() == expected_row

    table = reporting.pivot_scores(scores[scores.metric == "auc"], columns="cohort")
    assert list(table.index) == ["voice, network", "age, logistic"]
    assert table.matched["voice, network"] == auc
    assert pd.isna(table.matched["age, logistic"])


def test_tabulate_class_scores_has_a_row_per_positive_class(predictions, rng):
    multiclass = make_predictions(rng, ["a", "b", "c"])
    table = reporting.tabulate_class_scores({"binary": predictions, "cnn": multiclass})
    assert list(table.index) == ["binary", "cnn, a", "cnn, b", "cnn, c"]
    assert table.specificity["binary"] == predictions.score("recall healthy")
    assert table.sensitivity["cnn, b"] == multiclass.score("recall b")


def test_tabulate_predictions_averages_repeats_and_omits_leakage(predictions):
    table = reporting.tabulate_predictions(
        {
            "cnn": predictions,
            "partial": predictions.subset(np.arange(30) >= 10),
            "segments": replace(predictions, has_speaker_leakage=True),
        }
    )
    expected = predictions.probabilities[..., 1].mean(axis=0)
    np.testing.assert_allclose(table["cnn p(ill)"], expected)
    np.testing.assert_allclose(table["partial p(ill)"].dropna(), expected[10:])
    np.testing.assert_array_equal(table["cnn prediction"] == "ill", expected > 0.5)
    assert table.label.tolist() == predictions.subjects.label.tolist()
    assert table.filter(like="segments").columns.empty


def test_summarize_measures_counts_each_speaker_once(make_cohort):
    recordings = make_cohort(["a"] * 7 + ["b"] * 2, speaker=list("ppp") + list("qrstuv"))
    jitter = [6, 6, 6, 1, 1, 1, 1, 3, np.nan]
    measures = pd.DataFrame({"jitter": jitter}, recordings.table.index)
    table = reporting.summarize_measures(measures, recordings)
    assert table.speakers.to_dict() == {"a": 5, "b": 2}
    assert [estimate.value for estimate in table.jitter] == [2, 3]
    assert table.jitter["a"].low < 2 < table.jitter["a"].high
    assert np.isnan(table.jitter["b"].low)
