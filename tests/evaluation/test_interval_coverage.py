"""The intervals that verdicts rest on have their nominal coverage."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from speechlab.evaluation import intervals
from speechlab.evaluation.predictions import Predictions


def create_predictions(y_true, scores):
    subjects = pd.DataFrame({"speaker": range(len(y_true)), "label": y_true.astype(int)})
    scores = np.atleast_2d(scores).astype(float)
    return Predictions(subjects, [0, 1], np.stack([1 - scores, scores], axis=-1))


def create_predictions_with_errors(error_count):
    y_true = np.arange(28) % 2 == 0
    return create_predictions(y_true, y_true ^ (np.arange(28) < error_count))


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "auc", "f1", "sensitivity"])
def test_lower_bound_decreases_with_error_count(metric):
    lower_bounds = [create_predictions_with_errors(count).score(metric).low for count in range(8)]
    assert lower_bounds == sorted(lower_bounds, reverse=True)
    assert 0.8 < lower_bounds[0] < 0.96


def test_paired_difference_of_one_speaker_includes_zero():
    perfect = create_predictions_with_errors(0)
    assert perfect.compute_difference(create_predictions_with_errors(1), "accuracy").low < 0


@pytest.mark.parametrize("trial_count", [10, 28, 76])
def test_proportion_exact_coverage(trial_count):
    success_counts = range(trial_count + 1)
    estimates = [intervals.proportion(np.arange(trial_count) < count) for count in success_counts]
    lower_bounds = [estimate.low for estimate in estimates]
    assert lower_bounds == sorted(lower_bounds)

    coverage = [
        binom.pmf(success_counts, trial_count, probability)
        @ [estimate.low <= probability <= estimate.high for estimate in estimates]
        for probability in np.linspace(0.02, 0.98, 49)
    ]
    assert min(coverage) > 0.88  # Any interval for a count has a dip in coverage somewhere.
    assert 0.95 < np.mean(coverage) < 0.99


@pytest.mark.parametrize(
    ("speaker_count", "training_count", "seed_deviation"), [(8, 1, 0), (40, 1, 0), (40, 3, 1)]
)
def test_mean_coverage_over_speakers_and_seeds(rng, speaker_count, training_count, seed_deviation):
    groups = np.repeat(np.arange(speaker_count), 4)
    is_covered = []
    for _ in range(300):
        speaker_effects = rng.normal(size=speaker_count)[groups]
        seed_effects = rng.normal(0, seed_deviation, (training_count, 1))
        estimate = intervals.mean(speaker_effects + seed_effects, groups)
        is_covered.append(estimate.low < 0 < estimate.high)
    assert 0.91 < np.mean(is_covered) < 0.99


def test_auc_coverage(rng):
    y_true = np.arange(50) < 12
    # Class means that are 1.812 standard deviations apart give a true AUC of 0.9.
    estimates = [
        create_predictions(y_true, rng.normal(1.812 * y_true)).score("auc") for _ in range(200)
    ]
    assert np.mean([estimate.low < 0.9 < estimate.high for estimate in estimates]) > 0.92


def test_estimate_across_runs_matches_student_interval():
    assert format(intervals.estimate_across_runs([1, 2, 3]), ".1f") == "2.0 (-0.5 to 4.5)"
