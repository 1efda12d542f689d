import numpy as np
import pandas as pd
import pytest

from speechlab import audio, corpora
from speechlab.corpora import SkipReason
from speechlab.errors import InputError
from speechlab.evaluation import audit, cross_validation, duplicates
from speechlab.evaluation.duplicates import DuplicateReason

LABELS = ["negative", "positive"]


def get_pairs(recordings):
    return [
        (pair["recording"], pair["other_recording"], pair["reason"])
        for pair in recordings.duplicate_pairs
    ]


def test_prepare_links_transformed_copies(coughs, write_audio, tmp_path):
    copy_writers = [
        lambda path, signal: write_audio(path, signal, codec="libmp3lame", container="mp3"),
        lambda path, signal: write_audio(path, signal, codec="libopus", container="ogg"),
        lambda path, signal: write_audio(path, audio.resample(signal, 16_000, 8000), 8000),
        lambda path, signal: write_audio(path, -0.1 * signal[1234:-2000]),
        lambda path, signal: write_audio(path, np.r_[np.zeros(7777), signal]),
    ]
    lines = ["path,speaker,label"]
    for index, signal in enumerate(coughs[:15]):
        write_audio(tmp_path / f"{index}.wav", signal)
        copy_writers[index % len(copy_writers)](tmp_path / f"{index}c.wav", signal)
        lines.append(f"{index}.wav,p{index},{LABELS[index % 2]}")
        lines.append(f"{index}c.wav,q{index},{LABELS[index % 2]}")
    (tmp_path / "table.csv").write_text("\n".join(lines))
    recordings = audit.prepare(corpora.load(str(tmp_path / "table.csv")))

    (warning,) = duplicates.make_warnings(recordings)
    assert warning.kind == "copies"
    assert ": 15. " in warning.text
    assert ".wav" not in warning.text
    assert set(get_pairs(recordings)) == {
        (f"{index}c.wav", f"{index}.wav", DuplicateReason.TRANSFORMED_COPY) for index in range(15)
    }
    lines = "\n".join(duplicates.format_pairs(recordings.duplicate_pairs))
    assert "3c.wav (speaker q3) and 3.wav (speaker p3)" in lines

    table = recordings.table
    assert table.speaker.nunique() == 15
    original_ids = table.index.str.extract(r"(\d+)", expand=False)
    for split in (cross_validation.make_validation_mask, cross_validation.assign_group_folds):
        assignments = pd.Series(split(table.label, table.speaker))
        assert (assignments.groupby(original_ids).nunique() == 1).all()

    is_copy = table.index.str.contains("c.wav")
    with pytest.raises(InputError, match="15 recordings"):
        audit.require_apart(recordings.subset(is_copy), recordings.subset(~is_copy))
    is_first = original_ids == "1"
    audit.require_apart(recordings.subset(is_first), recordings.subset(~is_first))


def test_prepare_skips_identical_audio_and_links_its_speakers(make_recordings, coughs):
    signals = [coughs[index] for index in (0, 0, 1, 2, 3, 4, 4, 5)]
    recordings = make_recordings(signals, list("aaabbbaa"))
    recordings.table.loc["p7", "speaker"] = "p1"
    audit.prepare(recordings)

    expected_speakers = {"p0": "p0", "p2": "p2", "p3": "p3", "p4": "p4", "p7": "p0"}
    assert recordings.table.speaker.to_dict() == expected_speakers
    assert recordings.count_skipped(SkipReason.CONFLICTING_LABELS) == 2
    assert recordings.count_skipped(SkipReason.DUPLICATE_AUDIO) == 1
    assert get_pairs(recordings) == [
        ("p1", "p0", DuplicateReason.IDENTICAL_AUDIO),
        ("p6", "p5", DuplicateReason.IDENTICAL_AUDIO),
    ]
    assert [kind for kind, _ in duplicates.make_warnings(recordings)] == ["copies", "labels"]
