import numpy as np
import pandas as pd
import pytest

from speechlab.errors import InputError
from speechlab.retrieval import datasets, experiment
from speechlab.retrieval.network import HashNetworkConfig


def test_load_test_set_reads_labels_from_subdirectories(project):
    recordings = datasets.load_test_set(str(project), 1, seed=0)

    assert recordings.table.label.tolist() == ["voice01"] * 3


def test_unlabeled_recordings_give_examples_but_no_scores(project):
    recordings = datasets.load_test_set(str(project / "voice01"), 100, seed=0)

    examples = datasets.load_examples(recordings)

    np.testing.assert_array_equal(examples["reading 1"].signal, examples["reading 2"].signal)
    assert not experiment.SentenceBenchmark(recordings, [], seed=0).is_scorable


def test_load_training_sets_rejects_test_recordings(project):
    table = pd.DataFrame({"path": ["voice01/sentence01.wav"], "text": ["some words"]})
    table.to_csv(project / "training.csv", index=False)
    test_set = datasets.load_test_set(str(project), 100, seed=0)

    with pytest.raises(InputError):
        datasets.load_training_sets([str(project / "training.csv")], test_set, seed=0)


def test_build_training_set_repeats_first_sentences_at_each_speed(sentence_readings):
    training_set = datasets.build_training_set(
        sentence_readings,
        [sentence_readings],
        HashNetworkConfig(),
        training_sentences=1,
        speeds=[1, 2],
        noise_db=[10, 30],
        pretraining_epochs=1,
        epochs=1,
        seed=0,
    )

    assert len(training_set.pretraining_log_mels) == len(training_set.transcripts) == 6
    assert training_set.sentences == ["sentence01"] * 4
    normal_length, fast_length = map(len, training_set.finetuning_log_mels[:2])
    assert fast_length == pytest.approx(normal_length / 2, rel=0.15)
    assert list(training_set.test_log_mels) == ["clean", "30 dB", "10 dB"]


def test_sample_typed_queries_takes_consecutive_words(sentence_readings):
    queries = datasets.sample_typed_queries(sentence_readings, 3, count=4, seed=0)

    assert len(queries) == 4
    for name, query in queries.items():
        assert len(query.split()) == 3
        assert query in sentence_readings.table.text[name]
