import numpy as np
import pandas as pd
import pytest

from speechlab.evaluation import intervals
from speechlab.evaluation.predictions import Predictions


@pytest.mark.parametrize(("rare_count", "has_interval"), [(4, False), (5, True)])
def test_interval_requires_five_groups_in_each_subset(rng, rare_count, has_interval):
    groups = np.arange(40)
    values = rng.random(40)
    is_rare = groups < rare_count
    subjects = pd.DataFrame({"speaker": groups, "label": np.where(is_rare, "yes", "no")})
    probabilities = np.column_stack([1 - values, values])[np.newaxis]
    for estimate in (
        intervals.estimate_difference(values, is_rare, groups),
        intervals.mean(np.where(is_rare, values, np.nan), groups),
        Predictions(subjects, ["no", "yes"], probabilities).score("auc"),
    ):
        assert np.isfinite(estimate.value)
        assert np.isfinite(estimate.low) == has_interval


def test_mean_has_no_interval_for_two_groups():
    assert np.isnan(intervals.mean([1, 2, 3, 4], list("aabb")).low)
