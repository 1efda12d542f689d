"""Listing, screening and fingerprinting 20,000 recordings, for the first time and again."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from speechlab import corpora
from speechlab.corpora import file_cache
from timing import report_timing

RECORDING_COUNT = 20_000
SPEAKER_COUNT = 200


def main() -> None:
    rng = np.random.default_rng()
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["SPEECHLAB_CACHE"] = f"{temporary_directory}/cache"
        directory = Path(temporary_directory, "recordings")
        table_path = Path(temporary_directory, "table.csv")
        lines = ["file,speaker,age,date"]
        for index in range(RECORDING_COUNT):
            speaker = index % SPEAKER_COUNT
            path = directory / str(speaker) / f"{index}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, rng.uniform(-0.5, 0.5, 4000), 16_000)
            age = f"7;{index % 12}"
            date = f"{index % 28 + 1}/3/2024"
            lines.append(f"{path.relative_to(temporary_directory)},{speaker},{age},{date}")
        table_path.write_text("\n".join(lines))
        load = partial(corpora.load, directory, directory_columns=["speaker"])
        tasks = {
            "list a directory of": partial(
                corpora.listing, directory, directory_columns=["speaker"]
            ),
            "list a table of": partial(corpora.listing, table_path),
            "load": load,
            "load again": load,
            "fingerprint": partial(corpora.compute_fingerprint, directory),
            "fingerprint again": partial(corpora.compute_fingerprint, directory),
        }
        for task, function in tasks.items():
            file_cache.signal_cache = file_cache.SignalCache()  # As in a new process.
            start_s = time.process_time()
            function()
            elapsed_s = time.process_time() - start_s
            report_timing(f"{task} {RECORDING_COUNT:,} files of 0.25 s, CPU time", elapsed_s)


if __name__ == "__main__":
    main()
