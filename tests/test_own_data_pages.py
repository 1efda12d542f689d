"""The privacy of each study's page on a user's own recordings."""

import base64
import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import signal as scipy_signal

from speechlab import audio, corpora

MARKER = "quixote"  # part of every name that must stay private
EXCERPT_LENGTH = 4000  # samples

# The corpus of the sample, its columns that the study needs, and settings for a quick run.
STUDIES = {
    "lpc": ("vcc2016", [], {"utterances": 5, "coded_utterances": 1, "max_seconds": 0.8}),
    "defects": ("speechocean", ["text", "age", "sex"], {"epochs": 1, "repeats": 1}),
    "cough": ("coswara", ["label", "date", "age", "sex", "fever", "cold"], {"members": 1}),
    "retrieval": ("vcc2016", ["label"], {"training_data": "", "queries": 5}),
    "wavegan": ("librispeech", ["text"], {"outputs": 300, "trials": 10}),
}


def write_private_table(directory, source_table, columns):
    """Copy recordings under private names, with a duplicate, a damaged file and private columns."""
    directory.mkdir()
    speaker_indices, _ = pd.factorize(source_table.speaker)
    table = source_table[columns].reset_index(drop=True)
    table["speaker"] = [f"{MARKER}_speaker_{index}" for index in speaker_indices]
    table["notes"] = [f"Seen by {MARKER} on ward {index}" for index in speaker_indices]
    if "label" not in table:
        table["label"] = np.where(speaker_indices % 2, "referred", "typical")
    table = pd.concat([table, table.head(2)], ignore_index=True)
    source_paths = [*source_table.path, *source_table.path[:2]]
    table["path"] = [f"{MARKER}_{index}{path.suffix}" for index, path in enumerate(source_paths)]
    for source_path, name in zip(source_paths, table.path, strict=True):
        shutil.copy(source_path, directory / name)
    (directory / table.path.iloc[-1]).write_bytes(b"not audio")
    table.to_csv(directory / f"{MARKER}.csv", index=False)
    return directory / f"{MARKER}.csv"


def list_embedded_files(page, mime_prefix):
    matches = re.findall(rf"data:{mime_prefix}[^;]*;base64,([\w+/=]+)", page)
    return [base64.b64decode(match) for match in matches]


def compute_max_correlation(wav_bytes, recordings):
    """Correlate the loudest part of an embedded sound with every position in `recordings`."""
    signal, rate = soundfile.read(io.BytesIO(wav_bytes), dtype="float32")
    signal = audio.resample(signal, rate, audio.RATE)
    start = max(0, np.abs(signal).argmax() - EXCERPT_LENGTH // 2)
    excerpt = signal[start : start + EXCERPT_LENGTH]
    energies = scipy_signal.oaconvolve(recordings**2, np.ones(len(excerpt)), "valid")
    products = scipy_signal.oaconvolve(recordings, excerpt[::-1], "valid")
    return np.max(products / np.sqrt(energies.clip(min=1e-4) * np.sum(excerpt**2)))


@pytest.mark.parametrize("study_name", STUDIES)
def test_page_on_own_data_has_no_names_and_no_voices(study_name, sample, command, tmp_path):
    corpus_name, columns, overrides = STUDIES[study_name]
    source_table = corpora.listing(sample / corpus_name).table.groupby("speaker").head(2)
    table_path = write_private_table(tmp_path / f"{MARKER} clinic", source_table, columns)
    overrides = overrides | {"data": table_path}
    arguments = [part for name, value in overrides.items() for part in ("-p", name, value)]

    process = command("run", study_name, "--profile", "demo", "--out", "results", *arguments)

    assert process.returncode == 0, process.stderr
    output_directory = tmp_path / "results"
    assert MARKER in (output_directory / study_name / "results.json").read_text(encoding="utf-8")
    recordings = np.concatenate([audio.load(path) for path in source_table.path]).astype(float)
    for directory in (output_directory, output_directory / study_name):
        page = (directory / "index.html").read_text(encoding="utf-8")
        tables = [content.decode() for content in list_embedded_files(page, "text/csv")]
        visible_text = re.sub(r"base64,[\w+/=]+", "", page)
        for text in (visible_text, *tables):
            assert re.findall(f".{{0,60}}(?:{MARKER}|{tmp_path.name}).{{0,60}}", text) == []
        for wav_bytes in list_embedded_files(page, "audio"):
            assert compute_max_correlation(wav_bytes, recordings) < 0.9


def test_compute_max_correlation_detects_embedded_recording(speech):
    buffer = io.BytesIO()
    soundfile.write(buffer, 0.5 * speech[8000:24_000], audio.RATE, format="WAV")
    assert compute_max_correlation(buffer.getvalue(), speech.astype(float)) > 0.99
