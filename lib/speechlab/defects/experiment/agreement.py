"""Agreement of the pronunciation assessment with speechocean762's expert ratings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab import corpora
from speechlab.audio import Signal
from speechlab.corpora import Recordings, speechocean
from speechlab.defects import datasets
from speechlab.defects.assessment import (
    AssessmentTables,
    assess,
    assess_recordings,
    assess_with_gop,
)
from speechlab.defects.experiment.scores import select_unseen_by_assessor
from speechlab.evaluation import intervals, ratings
from speechlab.evaluation.intervals import Estimate

_EXAMPLE_SCORE_QUANTILE = 0.125  # low enough to show an error, but not the worst reading
_WORD_KEY = ["recording", "word_index"]


def select_example_reading(
    recordings: Recordings, assessments: AssessmentTables | None
) -> tuple[Signal, str, str]:
    """Select a short reading with errors to point out.

    Parameters
    ----------
    recordings : Recordings
    assessments : AssessmentTables or None
        Without them, or if the recordings are simulated, the reading is a simulated substitution.

    Returns
    -------
    signal : ndarray of shape (n_samples,)
    text : str
    description : str
        What to call the reading in a caption.
    """
    if assessments is None or recordings.simulated:
        _, _, signal = datasets.simulate_substitution(seed=0)
        return signal, datasets.EXAMPLE_TEXT, "a simulated reading that has IY for every EH"
    table = select_unseen_by_assessor(recordings, assessments).table
    short_names = table.index[table.duration <= table.duration.median()]
    ranked_scores = assessments.sentences.total[short_names].sort_values(kind="stable")
    name = ranked_scores.index[int(_EXAMPLE_SCORE_QUANTILE * len(ranked_scores))]
    description = "one reading"
    if datasets.has_expert_ratings(recordings):
        description = "a sentence by a child learning English"
    return recordings.signal(name), table.text[name], description


def transfer_ratings(
    values: Sequence[float], source_phones: Sequence[str], target_phones: Sequence[str]
) -> NDArray:
    """Map a value for each phone from one pronunciation of a word to another.

    A target phone without a counterpart gets NaN.
    """
    transferred = np.full(len(target_phones), np.nan)
    opcodes = SequenceMatcher(None, source_phones, target_phones).get_opcodes()
    for _, source_start, source_end, target_start, target_end in opcodes:
        if source_start < source_end:
            target_count = target_end - target_start
            source_indices = np.linspace(source_start, source_end - 1, target_count, dtype=int)
            transferred[target_start:target_end] = np.take(values, source_indices)
    return transferred


def join_expert_ratings(assessments: AssessmentTables, recordings: Recordings) -> pd.DataFrame:
    """Pair each of speechocean's expert ratings with the predicted one.

    The result is indexed by recording, and has the columns ``level`` (phones, words, sentences or
    fluency), ``reference``, ``predicted``, ``speaker`` and ``age``. A word that was judged unread
    has NaN for its prediction, as do its phones.
    """
    rated_recordings = recordings.subset(assessments.sentences.index)
    words, phones = speechocean.ratings(rated_recordings)
    word_scores = assessments.words.set_index("word_index", append=True).score
    words = words.join(word_scores, on=_WORD_KEY).set_index("recording")
    phones = phones.assign(score=_transfer_phone_scores(assessments.phones, phones))
    phones = phones.set_index("recording")

    pairs_by_level = {
        "phones": (phones.accuracy, phones.score),
        "words": (words.total, words.score),
        "sentences": (rated_recordings.table.total, assessments.sentences.total),
        "fluency": (rated_recordings.table.fluency, assessments.sentences.fluency),
    }
    return pd.concat(
        recordings.table.loc[reference.index, ["speaker", "age"]].assign(
            level=level, reference=reference.to_numpy(), predicted=predicted.to_numpy()
        )
        for level, (reference, predicted) in pairs_by_level.items()
    )


def correlate_with_experts(pairs: pd.DataFrame) -> pd.Series:
    """Return Pearson's r for `join_expert_ratings`, by group (everyone, children) and level."""
    return pd.Series(
        {
            key: ratings.estimate_correlation(rows.predicted, rows.reference, rows.speaker)
            for key, rows in _split_pairs(pairs).items()
        }
    )


@dataclass(frozen=True)
class ExpertAgreement:
    """How well `assess` agrees with the experts on speechocean's test speakers.

    Attributes
    ----------
    pairs : DataFrame
        The ``reference``, the ``predicted`` and the ``gop`` rating of every phone, word and
        sentence, by ``level``.
    correlations : DataFrame of Estimate
        Pearson's r by group and level: of `assess`, of plain GOP, and their paired difference.
    sentence_count, refused_count, mismatch_count : int
        Number of test sentences, of those that have no score, and of those that `assess` marks as
        possibly of another text.
    """

    pairs: pd.DataFrame
    correlations: pd.DataFrame
    sentence_count: int
    refused_count: int
    mismatch_count: int

    def collect_metrics(self) -> dict[str, Estimate]:
        """Name the correlations for results.json, as in ``assess_children_words_r``.

        Returns
        -------
        metrics : dict of str to Estimate
        """
        metrics = {}
        for (group_name, level), row in self.correlations.iterrows():
            name = level if group_name == "everyone" else f"{group_name}_{level}"
            metrics[f"assess_{name}_r"] = row["assess"]
            metrics[f"gop_{name}_r"] = row["plain GOP"]
            metrics[f"assess_{name}_r_gain"] = row["gain over GOP"]
        return metrics

    def format_finding(self) -> str:
        """Summarize the correlations in sentences.

        Returns
        -------
        str
        """
        correlations = self.correlations["assess"]
        everyone = correlations["everyone"]
        _, gop, gain = self.correlations.loc["everyone", "phones"]
        comparison = "so we gain" if gain.low > 0 else "and we find no gain, at a difference of"
        return (
            "Our method rates each sound, word and sentence. For held-out learners of English, its "
            f"correlation with experts is {everyone['phones']:.2f} for phones, "
            f"{everyone['words']:.2f} for words and {everyone['sentences']:.2f} for sentences. For "
            f"children's sentences alone it is {correlations['children', 'sentences']:.2f}. Plain "
            f"GOP reaches {gop:.2f} for phones, {comparison} {gain:.2f}."
        )


def list_test_readings(data: str) -> Recordings:
    """List every recording of speechocean's test speakers.

    Parameters
    ----------
    data : str
        The corpus's name or directory.

    Returns
    -------
    recordings : Recordings
    """
    return replace(corpora.listing(data).select_held_out(), skipped=[])


def evaluate_agreement(data: str) -> ExpertAgreement:
    """Compare `assess` and plain GOP with the experts, on all of speechocean's test speakers.

    The check for speech is off, so that the few recordings without audible speech count too.

    Parameters
    ----------
    data : str
        The corpus's name or directory.

    Returns
    -------
    agreement : ExpertAgreement
    """
    test = list_test_readings(data)
    sentence_count = len(test)
    assessments = assess_recordings(test, partial(assess, check=False))
    gop_pairs = join_expert_ratings(assess_recordings(test, assess_with_gop), test)
    pairs = join_expert_ratings(assessments, test).assign(gop=gop_pairs.predicted.to_numpy())

    correlations = {}
    for key, rows in _split_pairs(pairs).items():
        resampled, resampled_gop = ratings.resample_correlations(
            [rows.predicted, rows.gop], rows.reference, rows.speaker
        )
        correlations[key] = {
            "assess": intervals.estimate(resampled),
            "plain GOP": intervals.estimate(resampled_gop),
            "gain over GOP": intervals.estimate(resampled - resampled_gop),
        }
    mismatch_count = sum(~assessments.readings.matches_text)
    return ExpertAgreement(
        pairs, pd.DataFrame(correlations).T, sentence_count, len(test.skipped), mismatch_count
    )


def _split_pairs(pairs: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    """Return the rows of each group (everyone, children) and level."""
    groups = {"everyone": pairs, "children": pairs[pairs.age <= datasets.MAX_CHILD_AGE]}
    return {
        (group_name, level): group_pairs[group_pairs.level == level]
        for group_name, group_pairs in groups.items()
        for level in pairs.level.unique()
    }


def _transfer_phone_scores(predicted: pd.DataFrame, reference: pd.DataFrame) -> NDArray:
    """Return the predicted score of each `reference` phone, whose pronunciation may differ."""
    scores = predicted.score.to_numpy()
    labels = predicted.phone.to_numpy()
    positions_by_word = predicted.groupby(_WORD_KEY).indices
    transferred_scores = []
    for word_key, reference_phones in reference.groupby(_WORD_KEY, sort=False).phone:
        positions = positions_by_word.get(word_key, [])
        transferred_scores.append(
            transfer_ratings(scores[positions], list(labels[positions]), list(reference_phones))
        )
    return np.concatenate(transferred_scores)
