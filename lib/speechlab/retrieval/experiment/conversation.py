"""Spoken term detection in the telephone calls of Harper Valley Bank, scored call by call."""

from collections import Counter
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings, readers
from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.phonetics import lexicon, normalization
from speechlab.progress import show_progress
from speechlab.retrieval.experiment import baselines
from speechlab.retrieval.experiment.scores import QueryScores, compute_average_precision
from speechlab.retrieval.phrase_search import segmentation
from speechlab.retrieval.phrase_search.dtw import CodeDatabase
from speechlab.retrieval.phrase_search.hasher import Hasher

_WORD_COUNT = 20
_MIN_WORD_PHONES = 5
_MAX_CALL_FRACTION = 1 / 3  # a more common word is easy to find by chance
_EXAMPLES_PER_TERM = 3
_MATCHES_PER_CALL = 3  # the depth of a search, as a multiple of the number of calls


class TermQuery(NamedTuple):
    """A typed term, or a spoken example of it from one speaker's call."""

    term: str
    task: str  # "typed names", "typed words", "spoken names" or "spoken words"
    signal: Signal | None = None
    speaker: str | None = None


class ConversationBenchmark:
    """Search for single names and words. A call is relevant if its human transcript has the term.

    The names are the callers' first and last names. The words are the 20 most common others that
    have at least five phones and occur in at most a third of the calls. Each term is typed, and
    is cut from three random calls. A spoken example is searched among the other callers only.

    Each ``search_`` method returns a table with a row for each query and call, for `score_tasks`
    and `score_detections`.

    Parameters
    ----------
    calls : Recordings
        One split of harper-valley.
    seed : int
        Seed of the choice of examples.
    """

    def __init__(self, calls: Recordings, *, seed: int) -> None:
        calls.require_column("caller_name", "The test of conversation needs harper-valley.")
        self.calls = calls
        self._word_sets = [set(text.split()) for text in calls.table.text]
        self.queries = self._make_queries(np.random.default_rng(seed))

    def search_codes(self, hasher: Hasher) -> pd.DataFrame:
        """Rank the calls by their best match, for typed and spoken queries.

        Parameters
        ----------
        hasher : Hasher
            Encodes the calls and the queries.

        Returns
        -------
        results : pandas.DataFrame
            One row per query and call, with ``distance`` (the call's rank), ``found`` and
            ``probability``.
        """
        signals = map(self.calls.signal, show_progress(self.calls.table.index, "Hashing"))
        database = CodeDatabase(list(map(hasher.encode_recording, signals)), hasher)
        tables = {}
        for number, query in enumerate(show_progress(self.queries, "Searching")):
            if query.signal is None:
                readings = hasher.encode_text(query.term)
            else:
                readings = [hasher.encode_query(query.signal)]
            matches = database.search(readings, _MATCHES_PER_CALL * len(self.calls))
            best = matches.drop_duplicates("recording").set_index("recording")
            call_positions = range(len(self.calls))
            tables[number] = self._label_calls(
                query,
                distance=pd.Series(range(len(best)), best.index).reindex(
                    call_positions, fill_value=len(best)
                ),
                found=best.found.reindex(call_positions, fill_value=False),
                probability=best.probability.reindex(call_positions, fill_value=0),
            )
        return pd.concat(tables, names=["query", "call"])

    def search_mfccs(self) -> pd.DataFrame:
        """Rank the calls by subsequence DTW on MFCCs, for spoken queries.

        Returns
        -------
        results : pandas.DataFrame
            One row per query and call, with ``distance``.
        """
        mfccs = [
            baselines.compute_phrase_mfccs(segmentation.remove_silence(signal))
            for signal in self.calls.signals()
        ]
        tables = {}
        for number, query in enumerate(self.queries):
            if query.signal is not None:
                query_mfccs = baselines.compute_phrase_mfccs(query.signal)
                distances = baselines.compute_phrase_distances(query_mfccs, mfccs)
                tables[number] = self._label_calls(query, distance=distances)
        return pd.concat(tables, names=["query", "call"])

    def search_transcripts(self) -> pd.DataFrame:
        """Rank the calls by the most similar word that Whisper tiny transcribes, for typed queries.

        A call counts as found if its transcript has the term itself.

        Returns
        -------
        results : pandas.DataFrame
            One row per query and call, with ``distance`` and ``found``.
        """
        from speechlab.retrieval.experiment.transcription import transcribe_signal

        signals = map(self.calls.signal, show_progress(self.calls.table.index, "Transcribing"))
        word_sets = [
            set(normalization.split_words(text)) for text in map(transcribe_signal, signals)
        ]
        tables = {}
        for number, query in enumerate(self.queries):
            if query.signal is None:
                distances = np.array(
                    [_compute_spelling_distance(query.term, words) for words in word_sets]
                )
                tables[number] = self._label_calls(query, distance=distances, found=distances == 0)
        return pd.concat(tables, names=["query", "call"])

    def _make_queries(self, rng: np.random.Generator) -> list[TermQuery]:
        """Select the terms, and cut their examples at the corpus's automatic word times."""
        table = self.calls.table
        call_counts = Counter(word for words in self._word_sets for word in sorted(words))
        names = sorted(set(" ".join(table.caller_name).lower().split()) & call_counts.keys())
        words = [
            word
            for word, count in call_counts.most_common()
            if word.isalpha()
            and word not in names
            and count <= _MAX_CALL_FRACTION * len(table)
            and len(lexicon.pronounce(word)) >= _MIN_WORD_PHONES
        ]
        occurrences = [
            (word, name, start_s, end_s)
            for name, path in table.path.items()
            for start_s, end_s, word in readers.read_harper_valley_words(path)
        ]
        queries = []
        for kind, terms in {"names": names, "words": words[:_WORD_COUNT]}.items():
            for term in terms:
                queries.append(TermQuery(term, f"typed {kind}"))
                examples = [occurrence for occurrence in occurrences if occurrence[0] == term]
                for index in rng.permutation(len(examples))[:_EXAMPLES_PER_TERM]:
                    _, name, start_s, end_s = examples[index]
                    signal = self.calls.signal(name)[round(start_s * RATE) : round(end_s * RATE)]
                    queries.append(TermQuery(term, f"spoken {kind}", signal, table.speaker[name]))
        return queries

    def _label_calls(self, query: TermQuery, **columns: NDArray | pd.Series) -> pd.DataFrame:
        """Tabulate a query's results with each call's relevance, without its speaker's calls."""
        is_relevant = [query.term in words for words in self._word_sets]
        table = pd.DataFrame(columns).assign(term=query.term, task=query.task, relevant=is_relevant)
        return table[(self.calls.table.speaker != query.speaker).to_numpy()]


def score_tasks(results: pd.DataFrame) -> dict[str, QueryScores]:
    """Compute the average precision of each query.

    Parameters
    ----------
    results : DataFrame
        From a ``search_`` method of `ConversationBenchmark`.

    Returns
    -------
    scores : dict of str to QueryScores
        By task. Intervals resample terms.
    """
    ranked = results.sample(frac=1, random_state=0).sort_values("distance", kind="stable")
    scores = {}
    for task, rows in ranked.groupby("task"):
        precisions = {
            number: compute_average_precision(is_relevant, is_relevant.sum())
            for number, is_relevant in rows.relevant.groupby("query")
            if is_relevant.any()
        }
        run = pd.DataFrame({"mAP": precisions})
        scores[str(task)] = QueryScores([run], rows.term.groupby("query").first()[run.index])
    return scores


def score_detections(results: pd.DataFrame) -> dict[str, Estimate]:
    """Compute the recall and precision of ``found``, pooled over queries and calls.

    Parameters
    ----------
    results : DataFrame
        From a ``search_`` method of `ConversationBenchmark` that gives ``found``.

    Returns
    -------
    scores : dict of str to Estimate
        Such as "typed recall" and "spoken precision". Intervals resample terms.
    """
    scores = {}
    for mode, rows in results.groupby(results.task.str.split().str[0]):
        relevant_rows = rows[rows.relevant]
        found_rows = rows[rows.found]
        scores[f"{mode} recall"] = intervals.proportion(relevant_rows.found, relevant_rows.term)
        scores[f"{mode} precision"] = intervals.proportion(found_rows.relevant, found_rows.term)
    return scores


def tabulate_conversation(results: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Tabulate the mAP of each task, and the recall and precision of ``found``.

    Parameters
    ----------
    results : mapping of str to DataFrame
        From the ``search_`` methods of `ConversationBenchmark`, by the method's name.

    Returns
    -------
    table : DataFrame of Estimate
        With a column for each method, which is NaN where the method does not apply.
    """
    columns = {}
    for method, rows in results.items():
        scores = {f"{task} mAP": scores.score() for task, scores in score_tasks(rows).items()}
        columns[method] = scores | (score_detections(rows) if "found" in rows else {})
    return pd.DataFrame({method: pd.Series(scores) for method, scores in columns.items()})


def _compute_spelling_distance(term: str, words: set[str]) -> float:
    """Return 1 minus the character similarity of `term` to the most similar of `words`."""
    return 1 - max((SequenceMatcher(None, term, word).ratio() for word in words), default=0)
