"""Cross-validation of a word classifier, with each word's prediction and each run's losses."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from speechlab.evaluation import audit
from speechlab.evaluation.cross_validation import Predictor, select_rows
from speechlab.evaluation.learners import Learner
from speechlab.evaluation.predictions import Predictions


@dataclass(frozen=True)
class WordEvaluation:
    """The results of cross-validating a classifier of words by speaker.

    Attributes
    ----------
    speaker_predictions : Predictions
        Probabilities for held-out speakers, averaged over their words and recordings.
    word_predictions : Predictions
        Probabilities for each word of the held-out speakers.
    losses : DataFrame
        The ``training`` and ``validation`` loss in nats, indexed by ``run`` and ``epoch``. A run is
        one fold of one repeat. It is empty for a learner without epochs.
    """

    speaker_predictions: Predictions
    word_predictions: Predictions
    losses: pd.DataFrame

    @property
    def median_epoch_count(self) -> int:
        """The median number of epochs of a run, rounded down."""
        return int(self.losses.groupby("run").size().median())

    def format_convergence(self, max_epochs: int) -> str:
        """State how many runs early stopping ended, and the losses of the weights that were kept.

        Parameters
        ----------
        max_epochs : int
            The maximum number of epochs of a run.

        Returns
        -------
        str
        """
        epoch_counts = self.losses.groupby("run").size()
        stopped_count = (epoch_counts < max_epochs).sum()
        text = (
            f"Early stopping ended {stopped_count} of {len(epoch_counts)} runs before the limit of "
            f"{max_epochs} epochs."
        )
        best_losses = self.losses.loc[find_best_epochs(self.losses)]
        if len(best_losses):
            chance_loss = np.log(len(self.word_predictions.classes))
            text += (
                f" At the epochs that are kept, the mean loss is {best_losses.training.mean():.2f} "
                f"on the training speakers and {best_losses.validation.mean():.2f} on the "
                f"validation speakers. Chance is {chance_loss:.2f}."
            )
        return text


def cross_validate_words(
    evaluator: audit.Audit,
    learner: Learner,
    X: NDArray | pd.DataFrame,
    recording_ids: NDArray,
    *,
    repeats: int,
) -> WordEvaluation:
    """Run ``evaluator.by_person``, and record each word's probabilities and any training history.

    Parameters
    ----------
    evaluator : Audit
    learner : callable
        Such as a ``CNNLearner``, whose classifiers have a ``history``.
    X : ndarray or DataFrame of shape (n_words, ...)
        The learner's inputs.
    recording_ids : ndarray of shape (n_words,)
        Name of each word's recording.
    repeats : int
        Number of cross-validations.

    Returns
    -------
    evaluation : WordEvaluation
    """
    word_count = len(X)
    word_probabilities = np.empty((repeats, word_count, len(evaluator.classes)))
    prediction_counts = np.zeros(word_count, int)  # each repeat tests each word once
    loss_rows = []
    run_count = 0

    def fit(train_indices: NDArray, y: NDArray, speaker_ids: NDArray) -> Predictor:
        nonlocal run_count
        run_count += 1
        classifier = learner(select_rows(X, train_indices), y, speaker_ids)
        for epoch, epoch_losses in enumerate(getattr(classifier, "history", []), start=1):
            loss_rows.append({"run": run_count, "epoch": epoch, **epoch_losses})

        def predict(test_indices: NDArray) -> NDArray:
            probabilities = classifier(select_rows(X, test_indices))
            word_probabilities[prediction_counts[test_indices], test_indices] = probabilities
            prediction_counts[test_indices] += 1
            return probabilities

        return predict

    speaker_predictions = evaluator.by_person(
        fit, np.arange(word_count), recording_ids, repeats=repeats
    )
    words = evaluator.table.loc[recording_ids].reset_index(drop=True)
    losses = pd.DataFrame(loss_rows, columns=["run", "epoch", "training", "validation"])
    return WordEvaluation(
        speaker_predictions,
        Predictions(words, evaluator.classes, word_probabilities),
        losses.set_index(["run", "epoch"]),
    )


def find_best_epochs(losses: pd.DataFrame) -> list[tuple[int, int]]:
    """Return the (run, epoch) of the lowest validation loss of each run that has one."""
    return list(losses.validation.dropna().groupby("run").idxmin())


def scale_logits(predictions: Predictions, factor: float) -> Predictions:
    """Multiply the logits by `factor`, which changes the probabilities but no answer.

    Parameters
    ----------
    predictions : Predictions
    factor : float
        The inverse of the softmax temperature. Above 1, it raises the winning probability.

    Returns
    -------
    predictions : Predictions
    """
    with np.errstate(divide="ignore"):
        logits = np.log(predictions.probabilities)
    return replace(predictions, probabilities=softmax(factor * logits, axis=-1))
