import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from speechlab.evaluation import learners
from speechlab.evaluation.confounders import adjustment


@pytest.fixture
def confounded(rng):
    """Positives come in the middle of the period, and are mostly men."""
    covariates = pd.DataFrame(
        {"date": rng.uniform(-2, 2, 1500), "sex": rng.choice(["female", "male"], 1500)}
    )
    propensities = expit(2 - 2 * covariates.date**2 - 1.5 * (covariates.sex == "female"))
    return covariates, (rng.random(1500) < propensities).to_numpy(int)


def test_overlap_weights_balance_nonlinear_confounder(confounded):
    covariates, y = confounded
    variables = np.column_stack([covariates.date**2, covariates.sex == "male"])

    def compute_differences(weights):
        means = [np.average(variables, 0, weights * (y == label)) for label in (0, 1)]
        return np.abs(means[1] - means[0])

    assert (compute_differences(np.ones(len(y))) > 0.1).all()
    assert (compute_differences(adjustment.compute_overlap_weights(covariates, y)) < 0.03).all()


def test_adjusted_difference_agrees_with_statsmodels(confounded, rng):
    covariates, y = confounded
    values = 0.5 * y + 3 * (covariates.sex == "male") + rng.standard_normal(len(y))
    fit = smf.ols("values ~ y + sex", covariates.assign(values=values, y=y)).fit(cov_type="HC1")

    result = adjustment.estimate_adjusted_difference(values, y, range(len(y)), covariates[["sex"]])

    assert result.value == pytest.approx(fit.params.y, abs=1e-5)
    np.testing.assert_allclose([result.low, result.high], fit.conf_int().loc["y"], atol=0.02)


def test_adjusted_difference_removes_nonlinear_confounder(confounded, rng):
    covariates, y = confounded
    values = covariates.date**2 + 0.5 * rng.standard_normal(len(y))
    covariates.loc[:4, "date"] = np.nan

    def estimate(columns):
        return adjustment.estimate_adjusted_difference(values, y, range(1500), covariates[columns])

    assert estimate([]).high < -1
    assert estimate(["date", "sex"]).value == pytest.approx(0, abs=0.1)


def test_adjusted_difference_is_nan_if_covariate_determines_label():
    y = np.arange(20) % 2
    sites = pd.DataFrame({"site": np.array(["a", "b"])[y]})
    assert np.isnan(adjustment.estimate_adjusted_difference(y, y, range(20), sites).value)


def test_balancing_and_selection_ignore_shortcut(confounded, rng):
    covariates, y = confounded
    X = pd.DataFrame({"shortcut": covariates.date**2, "cue": 0.7 * y + rng.standard_normal(1500)})
    data = (X, y, np.arange(len(y)))
    candidates = {name: learners.logistic(columns=[name]) for name in X}

    def select(confounders):
        selector = learners.LearnerSelector(candidates, confounders=confounders)
        selector(*data)
        return selector.selected_names

    def compute_weight_ratio(learner):
        shortcut_weight, cue_weight, _ = np.abs(learner(*data).weights[:, 1])
        return shortcut_weight / cue_weight

    assert (select(None), select(covariates)) == (["shortcut"], ["cue"])
    assert compute_weight_ratio(learners.logistic()) > 2
    assert compute_weight_ratio(learners.balance_confounders(learners.logistic(), covariates)) < 0.2
