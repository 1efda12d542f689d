import librosa
import numpy as np
import pandas as pd
import pytest

from speechlab import corpora
from speechlab.retrieval import experiment
from speechlab.retrieval.experiment import baselines, transcription


def test_scores_of_calls_equal_known_answers():
    results = pd.DataFrame(
        {
            "distance": [0.1, 0.2, 0.3, 0.4],
            "relevant": [True, False, True, True],
            "found": [True, True, False, False],
            "term": "mary",
            "task": "typed names",
        },
        pd.MultiIndex.from_product([[0], range(4)], names=["query", "call"]),
    )

    (run,) = experiment.score_tasks(results)["typed names"].runs
    detections = experiment.score_detections(results)

    assert run.mAP.tolist() == pytest.approx([(1 + 2 / 3 + 3 / 4) / 3])
    assert detections["typed recall"].value == pytest.approx(1 / 3)
    assert detections["typed precision"].value == pytest.approx(1 / 2)


def test_phrase_distances_equal_librosa(rng):
    query = rng.random((8, 13)) / 4
    mfccs = rng.random((40, 13)) / 4
    expected = librosa.sequence.dtw(
        C=1 - query @ mfccs.T,
        step_sizes_sigma=np.array([[1, 1], [1, 2], [1, 0]]),
        weights_add=np.array([0, 0, 1 / 8]),
        subseq=True,
        backtrack=False,
    )

    (distance,) = baselines.compute_phrase_distances(query, [mfccs])

    assert distance == pytest.approx(expected[-1].min() / 8)


def test_transcribe_signal_recognizes_read_english(whisper_hasher, sample):
    recordings = corpora.listing(sample / "librispeech")
    name = recordings.table.index[0]
    expected_words = recordings.table.text[name].lower().split()

    text = transcription.transcribe_signal(recordings.signal(name)).lower()

    assert np.mean([word in text for word in expected_words]) > 0.8
