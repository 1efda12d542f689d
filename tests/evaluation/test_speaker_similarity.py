import numpy as np
import pytest

from speechlab import corpora
from speechlab.evaluation import audit, duplicates
from speechlab.evaluation.duplicates import DuplicateReason

SPEAKER_COUNT = 19


@pytest.fixture(scope="module")
def phrases(sample):
    """One German phrase by each of several speakers."""
    return list(corpora.load(str(sample / "svd")).signals())[: SPEAKER_COUNT - 1]


@pytest.fixture(scope="module")
def sentence_sets(sample):
    """Two disjoint sets of sentences by one further speaker."""
    recordings = corpora.load(str(sample / "vcc2016"))
    speaker_ids = recordings.table.speaker
    signals = list(recordings.subset(speaker_ids == speaker_ids.min()).signals())
    return [np.concatenate(signals[0::2]), np.concatenate(signals[1::2])]


@pytest.fixture
def prepare_private(make_recordings):
    def prepare(signals, *, compare_voices=True, **columns):
        recordings = make_recordings(signals, **columns)
        recordings.public = False
        return audit.prepare(recordings, compare_voices=compare_voices)

    return prepare


def test_prepare_merges_one_voice_under_two_ids(prepare_private, phrases, sentence_sets):
    recordings = prepare_private([*sentence_sets, *phrases])
    (pair,) = recordings.duplicate_pairs
    assert (pair["speaker"], pair["other_speaker"]) == ("p0", "p1")
    assert pair["reason"] == DuplicateReason.SAME_VOICE
    assert recordings.table.speaker["p1"] == "p0"
    assert recordings.table.speaker.nunique() == SPEAKER_COUNT

    (warning,) = duplicates.make_warnings(recordings)
    assert warning.kind == "same voice"
    assert "p0" not in warning.text


def test_prepare_keeps_distinct_voices_apart(prepare_private, phrases, sentence_sets):
    recordings = prepare_private([sentence_sets[0], *phrases])
    assert recordings.duplicate_pairs == []
    assert recordings.table.speaker.is_unique


@pytest.mark.parametrize(
    "options",
    [
        {"age": np.resize([30.0, 50.0], SPEAKER_COUNT + 1)},
        {"sex": np.resize(["female", "male"], SPEAKER_COUNT + 1)},
        {"compare_voices": False},
    ],
)
def test_prepare_does_not_merge_ids_ruled_out_by_the_user(
    prepare_private, phrases, sentence_sets, options
):
    assert prepare_private([*sentence_sets, *phrases], **options).table.speaker.is_unique
