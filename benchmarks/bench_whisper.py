"""Phrase search against Whisper tiny followed by text search, on a small sample of the test data.

usage: python benchmarks/bench_whisper.py [LABEL_COUNT [SPEAKER_COUNT]]

Times are CPU times.
"""

import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from speechlab.audio import RATE
from speechlab.corpora import Recordings
from speechlab.evaluation.intervals import Estimate, proportion
from speechlab.retrieval import datasets, experiment
from speechlab.retrieval.phrase_search.whisper_hasher import load_whisper_hasher
from timing import report_timing

MODEL_NAME = "openai/whisper-tiny"
BATCH_SIZE = 8

processor = WhisperProcessor.from_pretrained(MODEL_NAME)
whisper = WhisperForConditionalGeneration.from_pretrained(MODEL_NAME)


def transcribe_signals(signals: Sequence[NDArray], language: str, max_tokens: int) -> list[str]:
    texts = []
    for start in range(0, len(signals), BATCH_SIZE):
        batch = signals[start : start + BATCH_SIZE]
        features = processor(batch, sampling_rate=RATE, return_tensors="pt").input_features
        with torch.inference_mode():
            token_ids = whisper.generate(features, language=language, max_new_tokens=max_tokens)
        texts += processor.batch_decode(token_ids, skip_special_tokens=True)
    return texts


def load_transcribed_sample(
    corpus: str, label_count: int, speaker_count: int, language: str, max_tokens: int
) -> Recordings:
    """Load the first labels and speakers of a test split, with Whisper's transcripts as text."""
    recordings = datasets.load_test_set(corpus, label_count, seed=0)
    speakers = recordings.table.speaker
    recordings = recordings.subset(speakers.isin(speakers.unique()[:speaker_count]))
    texts = transcribe_signals(list(recordings.signals()), language, max_tokens)
    return replace(recordings, table=recordings.table.assign(text=texts))


def score_text_search(table: pd.DataFrame, queries: Mapping[str, str]) -> Estimate:
    """Return the mAP of ranking the other speakers' transcripts by shared character n-grams."""
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit(table.text)
    table = table.sample(frac=1, random_state=0)  # breaks ties at random
    precisions = []
    for name, text in queries.items():
        others = table[table.speaker != table.speaker[name]]
        similarities = vectorizer.transform(others.text) @ vectorizer.transform([text]).T
        ranking = np.argsort(-similarities.toarray().ravel())
        is_relevant = (others.label == table.label[name]).to_numpy()[ranking]
        precisions.append(experiment.compute_average_precision(is_relevant, is_relevant.sum()))
    return proportion(precisions, table.label[list(queries)])


def report_accuracy(
    task: str, scores: experiment.QueryScores, table: pd.DataFrame, queries: Mapping[str, str]
) -> None:
    print(
        f"| {task}, {len(queries)} queries | mAP {scores.score():.2f} "
        f"| Whisper tiny {score_text_search(table, queries):.2f} |",
        flush=True,
    )


def report_indexing_time(recordings: Recordings) -> None:
    signal = np.resize(np.concatenate(list(recordings.signals())), 60 * RATE)
    start_s = time.process_time()
    load_whisper_hasher().encode_recording(signal)
    hasher_s = time.process_time() - start_s

    start_s = time.process_time()
    transcribe_signals(np.split(signal, 2), "en", 200)  # full 30 s windows suit Whisper best
    report_timing(
        "index a minute of speech", hasher_s, {"Whisper tiny": time.process_time() - start_s}
    )


def main(label_count: int = 10, speaker_count: int = 3) -> None:
    english = load_transcribed_sample("vcc2016", label_count, speaker_count, "en", 40)
    benchmark = experiment.PhraseBenchmark(english, load_whisper_hasher())

    spoken_queries = datasets.sample_spoken_queries(english, 0.6, count=20, seed=0)
    transcripts = transcribe_signals(list(spoken_queries.values()), "en", 8)
    report_accuracy(
        "English phrases of 0.6 s",
        benchmark.score_hasher(spoken_queries),
        english.table,
        dict(zip(spoken_queries, transcripts, strict=True)),
    )

    # The typed words come from Whisper's own transcripts.
    typed_queries = datasets.sample_typed_queries(english, 2, count=len(english), seed=0)
    scores = benchmark.score_hasher(typed_queries)
    report_accuracy("two typed English words", scores, english.table, typed_queries)

    arabic = load_transcribed_sample("arabic", label_count, speaker_count, "ar", 8)
    scores = experiment.score_whole_recordings(
        arabic, load_whisper_hasher(), count=len(arabic), seed=0
    )
    report_accuracy("Arabic words", scores, arabic.table, arabic.table.text.to_dict())

    report_indexing_time(english)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
