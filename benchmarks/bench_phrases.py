"""Phrase search as a function and as a command, from minutes to 100 hours, in CPU time.

The large indexes repeat three minutes of synthesized speech, each time with other bits inverted.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile

from speechlab.audio import RATE
from speechlab.retrieval import Index
from speechlab.retrieval.phrase_search import serialization
from speechlab.retrieval.phrase_search.indexed_files import IndexedFile
from speechlab.retrieval.phrase_search.whisper_hasher import load_whisper_hasher
from timing import report_timing, synthesize_fresh_speech

RECORDING_DURATION_S = 180
MAX_LIBROSA_HOURS = 10
SMALL_FILE_COUNT = 20_000


def get_cpu_time() -> float:
    """Return the CPU seconds of this process and its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure_cpu_time(function: Callable[[], object]) -> float:
    start_s = get_cpu_time()
    function()
    return get_cpu_time() - start_s


def time_command(*arguments: object) -> float:
    command = [sys.executable, "-m", "speechlab", "retrieval", *map(str, arguments)]
    return measure_cpu_time(lambda: subprocess.run(command, check=True, capture_output=True))


def time_librosa_dtw(query_length: int, frame_count: int) -> float:
    """Time subsequence DTW on as many frames of 13 MFCCs, without computing the distances."""
    rng = np.random.default_rng()
    costs = rng.random((query_length, 13)) @ rng.random((13, frame_count))
    librosa.sequence.dtw(C=costs[:, :99].copy(), subseq=True, backtrack=False)  # compile
    return measure_cpu_time(lambda: librosa.sequence.dtw(C=costs, subseq=True, backtrack=False))


def write_index(path: Path, speech: NDArray, recording_count: int) -> int:
    """Write an index of `speech` and of variants of it, and return its number of codes."""
    frame_codes = load_whisper_hasher().encode_recording(speech)
    inverted_bits = np.random.default_rng().integers(-(2**63), 2**63, (recording_count, 2))
    inverted_bits[0] = 0
    contents = serialization.IndexContents()
    for number, mask in enumerate(inverted_bits):
        content_id = f"{number:016}"
        recording_path = path.with_name(f"{number}.wav")
        recording_path.touch()
        contents.files[str(recording_path)] = IndexedFile(content_id, size=0)
        contents.frame_codes[content_id] = {
            None: frame_codes._replace(codes=frame_codes.codes ^ mask)
        }
    serialization.save_contents(path, contents, encoder=None)
    return recording_count * len(frame_codes.codes)


def time_queries(directory: Path, speech: NDArray, recording_count: int) -> None:
    """Time a one-second query in an open index, and as a command."""
    index_path = directory / "large.index"
    query_path = directory / "query.wav"
    query = speech[RATE : 2 * RATE]
    wavfile.write(query_path, RATE, query)
    code_count = write_index(index_path, speech, recording_count)
    hours = recording_count * RECORDING_DURATION_S / 3600

    peers = {}
    if hours <= MAX_LIBROSA_HOURS:
        query_length = len(load_whisper_hasher().encode_query(query).codes)
        peers["librosa"] = time_librosa_dtw(query_length, code_count)
    index = Index.open(index_path)
    index.query(query)
    query_s = min(measure_cpu_time(lambda: index.query(query)) for _ in range(3))
    report_timing(f"query, {hours:g} h", query_s, peers)

    megabytes_per_hour = index_path.stat().st_size / 1e6 / hours
    report_timing(
        f"the query command, {hours:g} h at {megabytes_per_hour:.1f} MB an hour",
        time_command("query", index_path, query_path),
    )


def time_unchanged_files(directory: Path, speech: NDArray) -> None:
    """Time adding a large directory for the second time."""
    directory.mkdir()
    for number in range(SMALL_FILE_COUNT):
        wavfile.write(directory / f"{number}.wav", RATE, speech[RATE : RATE + 1000])
    index = Index()
    index.add(directory)
    add_s = measure_cpu_time(lambda: index.add(directory))
    report_timing(f"add {SMALL_FILE_COUNT:,} unchanged files", add_s)


def main() -> None:
    speech = synthesize_fresh_speech(RECORDING_DURATION_S)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name).resolve()
        audio_path = directory / "long.wav"
        wavfile.write(audio_path, RATE, speech)
        report_timing("add 3 minutes", measure_cpu_time(lambda: Index().add(audio_path)))
        report_timing(
            "the add command, 3 minutes", time_command("add", directory / "a.index", audio_path)
        )
        for recording_count in (1, 200, 2000):
            time_queries(directory, speech, recording_count)
        time_unchanged_files(directory / "small_files", speech)


if __name__ == "__main__":
    main()
