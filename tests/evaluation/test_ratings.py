import numpy as np
import pandas as pd
import pytest
from scipy import stats

from speechlab.evaluation import ratings


def test_is_rating_requires_three_numbers(make_cohort):
    assert ratings.is_rating(make_cohort(["1", "2", "3.5"]))
    assert not ratings.is_rating(make_cohort(["1", "2", "2"]))
    assert not ratings.is_rating(make_cohort(["mild", "moderate", "severe"]))


def test_ratings_split_by_speaker_and_control_for_confounder(make_recordings, rng):
    speaker_ids = np.repeat(np.arange(50), 3)
    age = rng.normal(size=50)[speaker_ids]
    speaker_features = rng.normal(size=(50, 30))[speaker_ids]
    y = np.round(8 + age + rng.normal(0, 0.5, 50)[speaker_ids])
    signals = rng.normal(0, 0.1, (150, 1000))
    recordings = make_recordings(signals, y.astype(str), speaker=speaker_ids, age=age)
    study = ratings.Ratings(recordings, folds=4, repeats=2)
    index = recordings.table.index
    assert study.by_person(ratings.ridge(), pd.DataFrame(speaker_features, index)).score().low < 0

    X = pd.DataFrame(age + rng.normal(0, 0.4, 150), index)
    predictions = study.by_person(ratings.ridge(), X)
    for metric, reference in (("pearson", stats.pearsonr), ("spearman", stats.spearmanr)):
        expected = np.mean([reference(repeat, y).statistic for repeat in predictions.predicted])
        assert predictions.score(metric).value == pytest.approx(expected)
    assert predictions.score().low > 0.6

    partial_correlation = predictions.compute_partial_correlation(study.covariates)
    assert partial_correlation.low < 0 < partial_correlation.high
    (warning,) = study.warnings(predictions)
    assert warning.kind == "age"
    assert f"{partial_correlation:.2f}" in warning.text
    assert study.covariates_alone()["age"].score("mae").high < 0.7
