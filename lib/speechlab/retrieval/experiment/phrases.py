"""The tests of phrase search on sentences that several speakers read."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.progress import show_progress
from speechlab.retrieval import datasets
from speechlab.retrieval.datasets import CLEAN
from speechlab.retrieval.experiment import baselines
from speechlab.retrieval.experiment.scores import (
    SEARCH_DEPTH,
    QueryScores,
    collect_scores,
    compute_average_precision,
)
from speechlab.retrieval.experiment.sentences import SentenceBenchmark
from speechlab.retrieval.phrase_search.dtw import CodeDatabase
from speechlab.retrieval.phrase_search.hasher import FrameCodes, Hasher, load_pretrained_hasher
from speechlab.retrieval.sentence_encoder import SentenceEncoder, load_pretrained_encoder

_CHECK_THRESHOLD = 0.75  # mAP


class PhraseBenchmark:
    """Phrase search on a test set, in which a query is always in another voice than its matches.

    Each speaker's sentences are concatenated, and hashed without knowledge of the boundaries.

    Parameters
    ----------
    recordings : Recordings
    hasher : Hasher, optional
        By default, the compact hasher.
    """

    def __init__(self, recordings: Recordings, hasher: Hasher | None = None) -> None:
        self.hasher = hasher or load_pretrained_hasher()
        self.recordings = recordings
        self._table = assign_speakers(recordings.table)
        self._frame_codes: dict[Any, FrameCodes] = {}
        self._end_times_s: dict[Any, pd.Series] = {}
        for speaker, rows in show_progress(self._table.groupby("speaker"), "Hashing"):
            signals = [recordings.signal(name) for name in rows.index]
            concatenated = np.concatenate(signals)
            self._frame_codes[speaker] = self.hasher.encode_recording(concatenated)
            end_times_s = np.cumsum([len(signal) for signal in signals]) / RATE
            self._end_times_s[speaker] = pd.Series(end_times_s, rows.index)

    def score_hasher(self, queries: Mapping[str, Signal | str]) -> QueryScores:
        """Search the other speakers' concatenated recordings with the phrase hasher.

        A match is relevant if its midpoint lies in the query's sentence, once per reading.

        Parameters
        ----------
        queries : mapping of str to ndarray or str
            Excerpts at 16 kHz or typed words, by the name of the recording that they are from.

        Returns
        -------
        scores : QueryScores
            ``mAP``; ``found``, the fraction of the relevant readings that are reported as found;
            and ``false alarm``, whether any other match is, as if the phrase were absent.
        """
        hasher = self.hasher
        scores = {}
        for speaker, rows in self._table.loc[list(queries)].groupby("speaker"):
            other_speakers = [other for other in self._frame_codes if other != speaker]
            database = CodeDatabase([self._frame_codes[other] for other in other_speakers], hasher)
            reading_counts = self._table.label[self._table.speaker != speaker].value_counts()
            for name, label in rows.label[rows.label.isin(reading_counts.index)].items():
                query = queries[name]
                codes = (
                    hasher.encode_text(query)
                    if isinstance(query, str)
                    else hasher.encode_query(query)
                )
                matches = database.search(codes, SEARCH_DEPTH + reading_counts[label])
                match_names = self._find_recordings(matches, other_speakers)
                is_same_sentence = (self._table.label[match_names] == label).to_numpy()
                is_relevant = is_same_sentence & ~match_names.duplicated()
                scores[name] = [
                    compute_average_precision(is_relevant, reading_counts[label]),
                    matches.found[is_relevant].sum() / reading_counts[label],
                    float(matches.found[~is_same_sentence].any()),
                ]
        return collect_scores(scores, ["mAP", "found", "false alarm"], self._table)

    def score_mfcc_dtw(self, queries: Mapping[str, Signal]) -> QueryScores:
        """Rank the other speakers' recordings by subsequence DTW on MFCCs, the baseline.

        Parameters
        ----------
        queries : mapping of str to ndarray
            Excerpts at 16 kHz, by the name of the recording that they are from.

        Returns
        -------
        scores : QueryScores
        """
        mfccs = list(map(baselines.compute_phrase_mfccs, self.recordings.signals()))
        distances = (
            baselines.compute_phrase_distances(baselines.compute_phrase_mfccs(query), mfccs)
            for query in queries.values()
        )
        return self._score_distances(queries, distances)

    def score_sentence_codes(
        self, queries: Mapping[str, Signal], encoder: SentenceEncoder, codes: NDArray
    ) -> QueryScores:
        """Rank the other speakers' recordings by their utterance-level codes.

        Parameters
        ----------
        queries : mapping of str to ndarray
            Excerpts at 16 kHz, by the name of the recording that they are from.
        encoder : SentenceEncoder
        codes : ndarray of shape (n_recordings, 96)
            The encoder's codes of the test set.

        Returns
        -------
        scores : QueryScores
        """
        query_codes = encoder.encode(queries.values())
        distances = (np.bitwise_count(codes ^ code).sum(axis=1) for code in query_codes)
        return self._score_distances(queries, distances)

    def _score_distances(self, names: Iterable[str], distances: Iterable[NDArray]) -> QueryScores:
        """Score the (n_recordings,) distances of each query, given the recording it is from."""
        table = self._table
        scores = {}
        for name, query_distances in zip(names, distances, strict=True):
            is_other_speaker = (table.speaker != table.speaker[name]).to_numpy()
            is_same_sentence = (table.label[is_other_speaker] == table.label[name]).to_numpy()
            is_relevant = is_same_sentence[query_distances[is_other_speaker].argsort()]
            if is_relevant.any():
                scores[name] = [compute_average_precision(is_relevant, is_relevant.sum())]
        return collect_scores(scores, ["mAP"], table)

    def _find_recordings(self, matches: pd.DataFrame, speakers: list[Any]) -> pd.Index:
        """Return the name of the recording that holds each match's midpoint."""
        names = []
        midpoints_s = (matches.start_s + matches.end_s) / 2
        for position, midpoint_s in zip(matches.recording, midpoints_s, strict=True):
            end_times_s = self._end_times_s[speakers[position]]
            index = min(end_times_s.searchsorted(midpoint_s), len(end_times_s) - 1)
            names.append(end_times_s.index[index])
        return pd.Index(names)


def score_whole_recordings(
    recordings: Recordings, hasher: Hasher | None = None, *, count: int, seed: int
) -> QueryScores:
    """Search the other speakers' recordings with the phrase hasher, using whole ones as queries.

    Parameters
    ----------
    recordings : Recordings
    hasher : Hasher, optional
        By default, the compact hasher.
    count : int
        Maximum number of queries.
    seed : int
        Seed of the choice of queries.

    Returns
    -------
    scores : QueryScores
    """
    hasher = hasher or load_pretrained_hasher()
    table = assign_speakers(recordings.table)
    frame_codes = {name: hasher.encode_recording(recordings.signal(name)) for name in table.index}
    query_table = table.loc[recordings.sample(count, seed=seed).table.index]
    scores = {}
    for speaker, rows in query_table.groupby("speaker"):
        other_labels = table.label[table.speaker != speaker]
        database = CodeDatabase([frame_codes[name] for name in other_labels.index], hasher)
        for name, label in rows.label[rows.label.isin(other_labels)].items():
            relevant_count = (other_labels == label).sum()
            query = hasher.encode_query(recordings.signal(name))
            ranking = database.search(query, SEARCH_DEPTH + relevant_count).recording.unique()
            is_relevant = other_labels.iloc[ranking] == label
            scores[name] = [compute_average_precision(is_relevant, relevant_count)]
    return collect_scores(scores, ["mAP"], table)


def assign_speakers(table: pd.DataFrame) -> pd.DataFrame:
    """If `table` has no speakers, assign the n-th reading of every sentence to speaker n."""
    if "speaker" in table:
        return table
    return table.assign(speaker=table.groupby("label").cumcount())


def check_pretrained_models() -> dict[str, tuple[bool, bool]]:
    """Test the sentence encoder and the phrase hasher on a fixed simulation.

    Returns
    -------
    outcomes : dict of str to (bool, bool)
        For each task: whether our model passes, and whether a simpler method passes too.
    """
    recordings = datasets.simulate_sentences(voice_count=3, sentence_count=10, seed=0)
    encoder = load_pretrained_encoder()
    codes = encoder.encode(recordings.signals())
    sentences = SentenceBenchmark(recordings, [], seed=0)
    phrases = PhraseBenchmark(recordings)
    queries = datasets.sample_spoken_queries(recordings, 0.6, count=30, seed=0)

    def exceeds_threshold(scores: QueryScores) -> bool:
        return scores.score().value > _CHECK_THRESHOLD

    return {
        "the same sentence in other voices": (
            exceeds_threshold(sentences.score_codes([codes])),
            exceeds_threshold(sentences.score_random_projection()[CLEAN]),
        ),
        "where a phrase of 0.6 s is spoken": (
            exceeds_threshold(phrases.score_hasher(queries)),
            exceeds_threshold(phrases.score_sentence_codes(queries, encoder, codes)),
        ),
    }
