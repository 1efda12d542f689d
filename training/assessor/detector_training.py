"""Training of the substitution detector, and of the check that a recording matches its text."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from assessor.held_out import PhoneExamples
from assessor.regressor_training import compute_feature_statistics
from speechlab.defects.assessment import regressor
from speechlab.defects.assessment.substitutions import SubstitutionDetector

FALSE_SUBSTITUTION_RATE = 0.03  # of correct phones
FALSE_MISMATCH_RATE = 0.03  # of true readings

_HIDDEN_WIDTH = 48
_EPOCH_COUNT = 15
_L2_PENALTY = 0.01
_COUNT_SMOOTHING = 20  # limits the weights of a phone that has few examples of one class


def train_substitution_detector(
    phone_examples: Sequence[PhoneExamples], seed: int = 0
) -> SubstitutionDetector:
    """Train the detector, and set its bias to flag FALSE_SUBSTITUTION_RATE of correct phones."""
    features, phone_ids, is_replaced = map(np.concatenate, zip(*phone_examples, strict=True))
    means, stds = compute_feature_statistics(features)

    # The two classes weigh the same for each phone of the text. Otherwise a rare phone such as TH,
    # which is often a changed one, would be flagged whatever was said.
    rows = pd.DataFrame({"phone_id": phone_ids, "is_replaced": is_replaced})
    phone_counts = rows.groupby("phone_id").phone_id.transform("size")
    class_counts = rows.groupby(["phone_id", "is_replaced"]).phone_id.transform("size")
    sample_weights = phone_counts / (2 * class_counts + _COUNT_SMOOTHING)

    classifier = MLPClassifier(
        _HIDDEN_WIDTH, alpha=_L2_PENALTY, max_iter=_EPOCH_COUNT, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(regressor.standardize(features, means, stds), is_replaced, sample_weights)
    hidden_kernel, output_kernel = classifier.coefs_
    hidden_bias, output_bias = classifier.intercepts_
    detector = SubstitutionDetector(
        means, stds, hidden_kernel, hidden_bias, output_kernel, output_bias
    )
    correct_logits = detector.predict(features[np.newaxis, ~is_replaced])
    threshold = np.quantile(correct_logits, 1 - FALSE_SUBSTITUTION_RATE)
    return detector._replace(output_bias=output_bias - threshold)


def fit_match_weights(
    true_text_features: Sequence[NDArray], false_text_features: Sequence[NDArray]
) -> NDArray:
    """Fit the check of the text, and set its intercept to give FALSE_MISMATCH_RATE."""
    positives = np.array(true_text_features)
    negatives = np.array(false_text_features)
    y = np.repeat([1, 0], [len(positives), len(negatives)])
    classifier = LogisticRegression(C=10, max_iter=1000).fit(np.vstack([positives, negatives]), y)
    (coefficients,) = classifier.coef_
    return np.append(coefficients, -np.quantile(positives @ coefficients, FALSE_MISMATCH_RATE))
