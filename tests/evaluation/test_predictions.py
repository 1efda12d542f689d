import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics

from speechlab.errors import InputError
from speechlab.evaluation.predictions import Predictions, compute_weighted_auc


def make_predictions(y_true, probabilities):
    subjects = pd.DataFrame({"speaker": range(len(y_true)), "label": y_true})
    return Predictions(subjects, list(range(probabilities.shape[1])), probabilities[np.newaxis])


def make_random_predictions(rng, class_count):
    y_true = np.arange(90) % 7 % class_count
    return make_predictions(y_true, rng.dirichlet(np.ones(class_count), 90))


@given(st.integers(0, 999))
def test_compute_weighted_auc_matches_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    is_positive = np.arange(30) < 9
    scores = rng.integers(5, size=30) / 4
    weights = rng.random(30)
    expected = metrics.roc_auc_score(is_positive, scores, sample_weight=weights)
    assert compute_weighted_auc(is_positive, scores, weights[np.newaxis]) == pytest.approx(expected)


@pytest.mark.parametrize("class_count", [2, 4])
def test_score_matches_scikit_learn(rng, class_count):
    predictions = make_random_predictions(rng, class_count)
    y_true = predictions.y_true
    (probabilities,) = predictions.probabilities
    y_pred = probabilities.argmax(axis=1)
    average = "binary" if class_count == 2 else "macro"
    y_score = probabilities[:, 1] if class_count == 2 else probabilities
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
        "sensitivity": metrics.recall_score(y_true, y_pred, average=average),
        "precision": metrics.precision_score(y_true, y_pred, average=average),
        "f1": metrics.f1_score(y_true, y_pred, average=average),
        "auc": metrics.roc_auc_score(y_true, y_score, multi_class="ovr"),
    }
    if class_count == 2:
        expected["specificity"] = metrics.recall_score(y_true, y_pred, pos_label=0)
    actual = {metric: predictions.score(metric).value for metric in expected}
    assert actual == pytest.approx(expected, abs=1e-6)
    np.testing.assert_array_equal(
        predictions.compute_confusion_matrix(), metrics.confusion_matrix(y_true, y_pred)
    )


def test_score_with_label_is_one_versus_rest(rng):
    predictions = make_random_predictions(rng, 3)
    is_positive = predictions.y_true == 2
    is_predicted = predictions.probabilities[0].argmax(axis=1) == 2
    sensitivity = predictions.score("sensitivity", label=2)
    specificity = predictions.score("specificity", label=2)
    assert sensitivity.value == pytest.approx(metrics.recall_score(is_positive, is_predicted))
    assert specificity.value == pytest.approx(metrics.recall_score(~is_positive, ~is_predicted))
    assert specificity.low < specificity.value < specificity.high


@pytest.mark.parametrize("metric", ["AUC", "recall 7"])
def test_score_lists_valid_metrics(rng, metric):
    with pytest.raises(InputError, match=f"{metric}.*auc.*recall 1"):
        make_random_predictions(rng, 2).score(metric)


def test_paired_methods_reject_different_speakers(rng):
    predictions = make_random_predictions(rng, 2)
    first_half = predictions.subset(np.arange(90) < 45)
    second_half = predictions.subset(np.arange(90) >= 45)
    with pytest.raises(InputError, match="same speakers"):
        first_half.compute_difference(second_half, "auc")
    with pytest.raises(InputError, match="same speakers"):
        first_half.fuse(second_half)


@pytest.mark.parametrize("decimals", [0, 6], ids=["ties", "no ties"])
def test_compute_roc_curve_matches_scikit_learn_and_covers_truth(rng, decimals):
    y_true = np.arange(200) % 2
    scores = rng.normal(y_true).round(decimals)
    curve = make_predictions(y_true, np.column_stack([-scores, scores])).compute_roc_curve()
    assert curve.iloc[0, :2].tolist() == [0, 0]
    assert curve.iloc[-1, :2].tolist() == [1, 1]

    curve = curve.iloc[1:]
    false_positive_rates, true_positive_rates, _ = metrics.roc_curve(y_true, scores)
    # At a vertical step, rounding decides which end of it is interpolated.
    lower = np.interp(curve.false_positive_rate - 1e-9, false_positive_rates, true_positive_rates)
    upper = np.interp(curve.false_positive_rate + 1e-9, false_positive_rates, true_positive_rates)
    assert curve.true_positive_rate.between(lower - 1e-6, upper + 1e-6).all()

    population_rates = pd.Series(norm.cdf(1 + norm.ppf(curve.false_positive_rate)), curve.index)
    assert population_rates.between(curve.low, curve.high).mean() > 0.9
    assert (curve.high - curve.low).median() < 0.3


def test_compute_roc_curve_requires_label_for_several_classes(rng):
    predictions = make_random_predictions(rng, 3)
    with pytest.raises(InputError, match="label=None"):
        predictions.compute_roc_curve()
    curve = predictions.compute_roc_curve(label=2)
    area = metrics.auc(curve.false_positive_rate, curve.true_positive_rate)
    assert area == pytest.approx(predictions.score("auc", label=2).value, abs=0.01)
