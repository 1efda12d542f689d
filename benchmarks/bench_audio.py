"""Loading a stereo 44.1 kHz file as 16 kHz mono, against librosa."""

import tempfile
from functools import partial
from pathlib import Path

import librosa
import numpy as np
import soundfile

from speechlab import audio
from timing import measure_best_s, report_timing, synthesize_fresh_speech


def compare_loaders(path: Path, duration_s: int) -> None:
    """Write a stereo file, check that both loaders agree on it, and report their times."""
    speech = 0.5 * synthesize_fresh_speech(duration_s, 44_100)
    soundfile.write(path, np.stack([speech, 0.8 * speech], axis=1), 44_100)
    load_with_speechlab = partial(audio.load, path)
    load_with_librosa = partial(librosa.load, path, sr=16_000)
    np.testing.assert_allclose(
        load_with_speechlab()[:16_000], load_with_librosa()[0][:16_000], atol=1e-3
    )
    repeat_count = 2 if duration_s > 60 else 15
    report_timing(
        f"load {duration_s} s of {path.suffix}",
        measure_best_s(load_with_speechlab, repeat_count),
        {"librosa": measure_best_s(load_with_librosa, repeat_count)},
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for suffix in ("wav", "flac", "mp3"):
            for duration_s in (3, 600):
                compare_loaders(Path(directory, f"speech.{suffix}"), duration_s)


if __name__ == "__main__":
    main()
