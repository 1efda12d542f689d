"""Time alignment and recognition against pocketsphinx, VOT measurement, and generation."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import parselmouth

import sphinx_peer
from speechlab import corpora, wavegan
from speechlab.audio import RATE
from speechlab.phonetics import alignment, recognition
from speechlab.phonetics.sentences import simulate_readings
from speechlab.wavegan.measurement import vot
from timing import measure_best_s, measure_once_s, report_timing

REPEAT_COUNT = 8  # of the sentences, in the long recording
OUTPUT_COUNT = 300


def benchmark_alignment(signals: list[np.ndarray], texts: list[str]) -> None:
    """Time forced alignment and word recognition."""
    duration_s = sum(map(len, signals)) / RATE
    report_timing(
        f"align {duration_s:.0f} s of speech",
        measure_best_s(lambda: list(map(alignment.align_text, signals, texts)), 1),
        {"pocketsphinx": measure_once_s(lambda: list(map(sphinx_peer.align, signals, texts)))},
    )
    report_timing(
        f"recognise {duration_s:.0f} s of speech",
        measure_best_s(lambda: list(map(recognition.recognize_phones, signals)), 1),
        {
            "pocketsphinx, one pass": measure_once_s(
                lambda: list(map(sphinx_peer.recognise, signals))
            )
        },
    )


def benchmark_vot(signals: list[np.ndarray]) -> None:
    """Time the measurement of one long recording, without and with a TextGrid."""
    signal = np.concatenate(signals * REPEAT_COUNT)
    with tempfile.TemporaryDirectory() as directory:
        sound = parselmouth.Sound(signal.astype(float), RATE)
        sound.save(str(Path(directory, "talk.wav")), parselmouth.SoundFileFormat.WAV)
        report_timing(
            f"VOT in {len(signal) / RATE:.0f} s of speech without a transcript",
            # This writes the TextGrid.
            measure_once_s(lambda: vot.measure_recordings(corpora.listing(directory), directory)),
        )
        report_timing(
            f"VOT in {len(signal) / RATE:.0f} s of speech with a TextGrid",
            measure_once_s(lambda: vot.measure_recordings(corpora.listing(directory))),
        )


def generate_and_measure(latents: np.ndarray, generator: str) -> None:
    """Measure a pretrained generator's outputs."""
    wavegan.measure(wavegan.generate(latents, generator=generator))


def main() -> None:
    """Run the benchmarks on new random speech and latents, which no cache can hold."""
    rng = np.random.default_rng()
    recordings = simulate_readings(voice_count=2, sentence_count=3, seed=rng.integers(2**31))
    signals = list(recordings.signals())
    benchmark_alignment(signals, recordings.table.text.tolist())
    benchmark_vot(signals)

    latents = wavegan.draw_latents(OUTPUT_COUNT, rng)
    for generator in ("waveform", "vocoder"):
        report_timing(
            f"generate and measure {OUTPUT_COUNT} outputs, {generator}",
            measure_best_s(partial(generate_and_measure, latents, generator), 1),
        )


if __name__ == "__main__":
    main()
