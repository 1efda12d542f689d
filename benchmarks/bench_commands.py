"""Each command and notebook on new simulated files: small, ten times that, and an hour long."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.io import wavfile

if TYPE_CHECKING:
    from speechlab.corpora import Recordings

STUDY_NAMES = ("lpc", "defects", "cough", "retrieval", "wavegan")
SIMULATION_RATE = 16_000
RECORDER_RATE = 48_000
LONG_FILE_S = 3600


class InputSize(NamedTuple):
    name: str
    scale: int
    has_long_file: bool = False


INPUT_SIZES = (
    InputSize("small", scale=1),
    InputSize("ten times", scale=10),
    InputSize("with an hour-long file", scale=1, has_long_file=True),
)


def simulate_data(study_name: str, scale: int) -> "Recordings":
    """Simulate a study's data from a new seed. At `scale` 1 it is about as large as the demo."""
    from speechlab.cough.datasets import simulate_recordings
    from speechlab.defects.datasets import simulate_children
    from speechlab.phonetics.sentences import simulate_readings
    from speechlab.wavegan.datasets import simulate_words

    seed = int(time.time())
    if study_name == "lpc":
        return simulate_readings(voice_count=6, sentence_count=2 * scale, seed=seed)
    if study_name == "defects":
        return simulate_children(count_per_class=9 * scale, seed=seed)
    if study_name == "cough":
        return simulate_recordings(class_size=24 * scale, seed=seed)
    if study_name == "retrieval":
        return simulate_readings(voice_count=6 * scale, sentence_count=12, seed=seed)
    return simulate_words(count=90 * scale, seed=seed)


def write_data(study_name: str, size: InputSize, directory: Path) -> Path:
    """Write a study's recordings and their table, and return the table's path."""
    recordings = simulate_data(study_name, size.scale)
    directory.mkdir()
    for index, name in enumerate(recordings.table.index):
        samples = (recordings.signal(name) * np.iinfo(np.int16).max).astype(np.int16)
        rate = SIMULATION_RATE
        if size.has_long_file and index == 0:  # In stereo at 48 kHz, as a recorder writes it.
            rate = RECORDER_RATE
            interleaved = np.repeat(samples, 2 * RECORDER_RATE // SIMULATION_RATE)
            samples = np.resize(interleaved, (LONG_FILE_S * rate, 2))
        wavfile.write(directory / f"{name}.wav", rate, samples)
    table = recordings.table.drop(columns=["duration", "sample_rate", "audio_id"])
    table.assign(path=table.index + ".wav").to_csv(directory / "table.csv", index=False)
    return directory / "table.csv"


def time_command(task: str, *arguments: object) -> None:
    """Print a command's wall and processor time, and its largest process's peak memory (Linux)."""
    command_line = [sys.executable, "-m", "speechlab", *map(str, arguments)]
    start_time = time.perf_counter()
    process = subprocess.Popen(command_line, stdout=subprocess.DEVNULL)
    _, exit_status, usage = os.wait4(process.pid, 0)
    if exit_status:
        sys.exit(f"{task} failed")
    wall_s = time.perf_counter() - start_time
    processor_s = usage.ru_utime + usage.ru_stime
    memory_gb = usage.ru_maxrss / 1e6
    row = f"| {task} | {wall_s:.3g} s | {processor_s:.0f} processor s, {memory_gb:.1f} GB |"
    print(row, flush=True)


def time_study(study_name: str, size: InputSize, directory: Path) -> None:
    """Time a study's notebook, with the demo's settings, and then each of its commands."""
    # A command inherits the peak memory of its parent, so another process simulates the data.
    with ProcessPoolExecutor(1) as pool:
        table_path = pool.submit(write_data, study_name, size, directory / "in").result()
    options = ("--profile", "demo", "-p", "data", table_path, "--out", directory / "out")
    time_command(f"{study_name} notebook, {size.name}", "run", study_name, *options)

    index_path = directory / "index"
    query_path = max(table_path.parent.glob("*.wav"))
    model_path = directory / "out" / study_name / "models" / f"{study_name}.npz"
    score_command = ("score", model_path, table_path, directory / "scores.csv")
    commands: dict[str, list[tuple]] = {
        "defects": [score_command, ("assess", table_path, directory / "assessed")],
        "cough": [("features", table_path, directory / "features.csv"), score_command],
        "retrieval": [("add", index_path, table_path), ("query", index_path, query_path)],
        "wavegan": [("vot", table_path, directory / "vot.csv")],
    }
    for subcommand, *arguments in commands.get(study_name, []):
        time_command(f"{study_name} {subcommand}, {size.name}", study_name, subcommand, *arguments)


@contextmanager
def use_empty_cache() -> Iterator[Path]:
    """Yield a temporary directory, which also holds speechlab's cache."""
    with tempfile.TemporaryDirectory() as directory:
        os.environ["SPEECHLAB_CACHE"] = f"{directory}/cache"
        yield Path(directory)


def main(study_names: Sequence[str]) -> None:
    time_command("speechlab --help", "--help")
    if not study_names:
        with use_empty_cache() as directory:
            time_command("all five demo studies", "run", "--out", directory / "out")
            time_command("the same, unchanged", "run", "--out", directory / "out")
            time_command("their report", "report", directory / "out")
    for study_name in study_names or STUDY_NAMES:
        for size in INPUT_SIZES:
            with use_empty_cache() as directory:
                time_study(study_name, size, directory)


if __name__ == "__main__":
    main(sys.argv[1:])
