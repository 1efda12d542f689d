"""The study's data: onsets cut from recordings, and simulated onsets with a known VOT."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab import corpora
from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.errors import InputError, RecordingError
from speechlab.phonetics.lexicon import SILENCE
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.wavegan.measurement import onsets
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS
from speechlab.wavegan.measurement.transcription import PhoneSource, Transcriber

_VOWELS = ("AA", "AE", "EH", "IH", "IY", "OW", "UW")
_DEMO_WORD_COUNT = 90
_VOICE_COUNT = 10
_S_DURATION_RANGE_MS = (70, 120)
_MIN_VOT_MS = 8


def load_recordings(data: str, *, seed: int) -> Recordings:
    """Load the study's recordings.

    Parameters
    ----------
    data : str
        "demo", a corpus, a table, or a directory with an optional subdirectory per speaker.
    seed : int
        Seed for the simulation that "demo" selects.

    Returns
    -------
    recordings : Recordings
    """
    simulate = partial(simulate_words, count=_DEMO_WORD_COUNT, seed=seed)
    return corpora.load(data, demo=simulate, directory_columns=["speaker"], labels=())


def collect_onsets(recordings: Recordings) -> tuple[NDArray[np.float32], pd.DataFrame]:
    """Cut every #TV and #sTV word onset out of the recordings.

    Parameters
    ----------
    recordings : Recordings
        Sentences or single words. Those that cannot be used are added to its `skipped`.

    Returns
    -------
    clips : ndarray of shape (n_onsets, 6144)
        Signals at 16 kHz, with a common peak.
    metadata : DataFrame with one row per onset
        `recording`, `start_s`, `speaker`, `recognised` (whether the words came from speech
        recognition) and `transcribed` (the shape by the transcript, or "" if there is none).
    """
    transcriber = Transcriber(recordings)
    rows_by_recording = recordings.map(
        lambda name: list(_extract_onset_rows(transcriber, name)), "Cutting onsets"
    )
    rows = [row for rows in rows_by_recording.values() for row in rows]
    if not rows:
        raise InputError(f"No word in {recordings.name} begins with (s) + p, t or k + a vowel.")
    metadata = pd.DataFrame(rows)
    return np.stack(metadata.pop("clip").to_list()), metadata


def _extract_onset_rows(transcriber: Transcriber, name: str) -> Iterator[dict]:
    """Yield the clip and the metadata of each onset in one recording."""
    recording = transcriber.recordings.table.loc[name]
    for track in transcriber.load_tracks(name):
        is_recognized = track.source == PhoneSource.RECOGNIZED
        has_word_boundaries = any(phone.initial for phone in track.phones)
        if track.source == PhoneSource.SINGLE_WORD:
            shape = recording.get("transcribed", "")
            labelled_onsets = [(onsets.extract_first_onset(track.signal), shape)]
        elif track.phones and not has_word_boundaries and not is_recognized:
            raise RecordingError("its TextGrid needs a tier of words, to say where they begin")
        else:
            labelled_onsets = list(onsets.extract_word_onsets(track.signal, track.phones))

        for onset, shape in labelled_onsets:
            yield {
                "recording": name,
                "clip": onset.clip,
                "start_s": onset.start_s,
                "transcribed": "" if is_recognized else shape,
                "recognised": is_recognized,
                "speaker": track.get_speaker_id(recording.get("speaker", "unknown")),
            }


def simulate_words(
    *, count: int, seed: int, vot_ms: float = 60, s_vot_ms: float = 22
) -> Recordings:
    """Simulate recordings of one onset each, of which every third has [s].

    Parameters
    ----------
    count : int
        Number of recordings.
    seed : int
        Seed for the voices, the phones and the durations.
    vot_ms : float, default=60
        Mean VOT of #TV. Each VOT varies by up to a quarter of its mean.
    s_vot_ms : float, default=22
        Mean VOT of #sTV.

    Returns
    -------
    recordings : Recordings
        With the columns `speaker`, `transcribed` (the shape) and `true_vot_ms`.
    """
    rng = np.random.default_rng(seed)
    voices = [Voice.random(rng) for _ in range(_VOICE_COUNT)]
    rows = []
    for index in range(count):
        has_s = index % 3 == 0
        voice_index = index % _VOICE_COUNT
        true_vot_ms = round((s_vot_ms if has_s else vot_ms) * rng.uniform(0.75, 1.25))
        segments = [
            _draw_s(rng) if has_s else Segment(SILENCE, 5),
            Segment(rng.choice(onsets.VOICELESS_STOPS), int(rng.integers(35, 70)), true_vot_ms),
            Segment(rng.choice(_VOWELS), int(rng.integers(80, 130))),
        ]
        rows.append(
            {
                "name": f"onset{index + 1:03}",
                "speaker": f"voice{voice_index + 1:02}",
                "transcribed": "#sTV" if has_s else "#TV",
                "true_vot_ms": float(true_vot_ms),
                "signal": synthesize_segments(segments, voices[voice_index], rng),
            }
        )
    return Recordings.from_simulation(rows)


def simulate_syllable(
    consonant: str, rng: np.random.Generator, *, vot_ms: int = 0, has_s: bool = False
) -> Signal:
    """Simulate 60 ms of silence, an optional [s], an ARPAbet `consonant` and a vowel.

    A negative `vot_ms` gives a stop that much prevoicing.
    """
    voice = Voice.random(rng)
    is_stop = consonant in onsets.STOPS
    prevoicing_ms = max(0, -vot_ms)
    duration_ms = prevoicing_ms + int(rng.integers(40, 70) if is_stop else rng.integers(60, 130))
    s_segment = _draw_s(rng)  # always drawn, so that `has_s` changes nothing else

    segments = [Segment(SILENCE, 60)]
    if has_s:
        segments.append(s_segment)
    segments.append(Segment(consonant, duration_ms, max(_MIN_VOT_MS, vot_ms) if is_stop else 0))
    release = SAMPLES_PER_MS * sum(segment.ms for segment in segments)
    segments.append(Segment(rng.choice(_VOWELS), int(rng.integers(80, 160))))
    signal = synthesize_segments(segments, voice, rng)

    if is_stop and prevoicing_ms:
        # Only the lowest harmonics pass through the closed vocal tract.
        phase = 2 * np.pi * voice.pitch * np.arange(prevoicing_ms * SAMPLES_PER_MS) / RATE
        voice_bar = rng.uniform(0.03, 0.1) * (np.sin(phase) + 0.3 * np.sin(2 * phase))
        signal[release - len(voice_bar) : release] += voice_bar
    return signal


def simulate_novel_forms(*, count: int, seed: int) -> list[Signal]:
    """Simulate `count` each of #sV, #TTV and an aspirated #sTV, which the training data lacks."""
    rng = np.random.default_rng(seed)
    vowel = Segment("AA", 120)
    forms = (
        [Segment("S", 110), vowel],
        [Segment("T", 40, vot_ms=45), Segment("K", 50, vot_ms=45), vowel],
        [Segment("S", 90), Segment("T", 50, vot_ms=120), vowel],
    )
    return [
        synthesize_segments(segments, Voice.random(rng), rng)
        for segments in forms
        for _ in range(count)
    ]


def _draw_s(rng: np.random.Generator) -> Segment:
    """Draw an [s] of random duration."""
    return Segment("S", int(rng.integers(*_S_DURATION_RANGE_MS)))
