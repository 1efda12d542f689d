"""The word-level cross-validation, the paired gains, and the statistics of the claims."""

import numpy as np
import pandas as pd
import pytest

from speechlab.corpora import Recordings
from speechlab.defects import experiment
from speechlab.evaluation import audit
from speechlab.evaluation.predictions import Predictions


def make_predictions(recalls, speaker_count=100):
    """Return predictions with exactly these recalls, and `speaker_count` speakers in each class."""
    class_count = len(recalls)
    classes = list("abcd"[:class_count])
    y = np.repeat(np.arange(class_count), speaker_count)
    is_wrong = np.tile(np.arange(speaker_count), class_count) >= speaker_count * np.take(recalls, y)
    answers = (y + is_wrong) % class_count
    probabilities = 0.4 * np.eye(class_count)[answers] + 0.6 / class_count
    subjects = pd.DataFrame({"speaker": np.arange(len(y)), "label": np.take(classes, y)})
    return Predictions(subjects, classes, probabilities[np.newaxis])


def test_cross_validate_words_records_every_word_of_every_repeat(rng):
    rows = [
        {"name": f"{index}", "speaker": f"{index}", "label": "ab"[index % 2], "signal": signal}
        for index, signal in enumerate(rng.standard_normal((12, 1600), np.float32))
    ]
    evaluator = audit.Audit(Recordings.from_simulation(rows), folds=3)
    recording_ids = np.repeat(evaluator.table.index, 2)
    word_values = rng.random(24)
    run_scales = iter([1, 1, 1, 0.5, 0.5, 0.5])

    def learner(training_values, y, speaker_ids):
        scale = next(run_scales)

        def classifier(values):
            assert not np.isin(values, training_values).any()
            return np.column_stack([scale * values, 1 - scale * values])

        epoch_count = 3 if scale == 1 else 5
        classifier.history = [
            {"training": 1 / epoch, "validation": 0.6 + abs(epoch - 2)}
            for epoch in range(1, epoch_count + 1)
        ]
        return classifier

    result = experiment.cross_validate_words(
        evaluator, learner, word_values, recording_ids, repeats=2
    )

    word_probabilities = result.word_predictions.probabilities
    np.testing.assert_array_equal(word_probabilities[..., 0], [word_values, word_values / 2])
    expected = evaluator.pool_predictions(word_probabilities, recording_ids)
    np.testing.assert_array_equal(result.speaker_predictions.probabilities, expected.probabilities)
    assert result.median_epoch_count == 4
    summary = result.format_convergence(max_epochs=5)
    assert "3 of 6 runs" in summary
    assert "0.50 on the training speakers and 0.60 on the validation" in summary


def test_tabulate_gains_reports_gain_only_with_paired_interval_above_zero():
    baselines = {
        "age": make_predictions([0.5, 0.5]),
        "duration": make_predictions([0.6, 0.6]),
        "all covariates": make_predictions([0.75, 0.75]),
    }
    models = {
        "weak": make_predictions([0.5, 0.5]),
        "similar": make_predictions([0.8, 0.72]),
        "strong": make_predictions([0.95, 0.95]),
    }

    gains = experiment.tabulate_gains(models, baselines)

    outcomes = gains.outcome.xs("balanced accuracy").unstack("model")
    assert outcomes.to_dict("index") == {
        "duration": {"weak": "worse", "similar": "gain", "strong": "gain"},
        "all covariates": {"weak": "worse", "similar": "no gain", "strong": "gain"},
    }
    assert gains.difference["AUC", "duration", "strong"].value == pytest.approx(0.35)
    aucs = {name: model.score("auc") for name, model in (models | baselines).items()}
    finding = experiment.format_gains(gains, pd.DataFrame({"AUC": aucs}))
    assert "from all covariates is 0.75" in finding
    assert "similar 0.76 (no gain" in finding


def test_recall_gap_can_pass_and_fail_with_minimum_speaker_count():
    equal = make_predictions([0.75, 0.75, 0.75])
    unequal = experiment.estimate_recall_gap(make_predictions([0.9, 0.9, 0.3]))

    assert experiment.describe_small_class(equal) == ""
    assert experiment.estimate_recall_gap(equal).high < 0.15 < unequal.low
    assert unequal.value == pytest.approx(0.4)


def test_recall_gap_cannot_pass_with_28_speakers():
    equal = make_predictions([0.5, 0.5, 0.5], speaker_count=28)

    assert experiment.estimate_recall_gap(equal).high > 0.15
    assert "28 speakers" in experiment.describe_small_class(equal)


def test_scale_logits_changes_confidence_but_no_answer():
    predictions = make_predictions([0.7, 0.7])

    scaled = experiment.scale_logits(predictions, 2)

    assert scaled.score("confidence").value == pytest.approx(0.49 / (0.49 + 0.09))
    assert scaled.score("balanced_accuracy") == predictions.score("balanced_accuracy")
