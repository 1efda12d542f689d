"""A small formant synthesizer after Klatt (1980), for speech with a known ground truth.

It is deterministic, and places each closure, release and voicing onset to the millisecond.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from speechlab.audio import RATE, Signal
from speechlab.phonetics.lexicon import SILENCE, VOWELS, pronounce
from speechlab.phonetics.normalization import split_words

# fmt: off
# An adult male's F1 to F3 in Hz.
_FORMANTS_HZ = {
    "AA": (730, 1150, 2500), "AE": (680, 1700, 2450), "AH": (600, 1280, 2500),
    "AO": (590, 900, 2500), "EH": (550, 1780, 2500), "ER": (470, 1330, 1650),
    "IH": (410, 1920, 2570), "IY": (290, 2250, 2950), "UH": (450, 1080, 2350),
    "UW": (320, 1000, 2250), "AW": (720, 1300, 2500), "AY": (720, 1200, 2500),
    "EY": (480, 1900, 2520), "OW": (530, 1050, 2400), "OY": (550, 900, 2400),
    "L": (360, 1000, 2850), "R": (340, 1080, 1450), "W": (300, 650, 2200), "Y": (270, 2150, 3000),
    **dict.fromkeys(["P", "B", "M", "F", "V"], (260, 950, 2200)),
    **dict.fromkeys(["T", "D", "N", "S", "Z", "TH", "DH"], (280, 1600, 2650)),
    **dict.fromkeys(["K", "G", "NG", "SH", "ZH", "CH", "JH"], (280, 1950, 2450)),
}
_DIPHTHONG_TARGETS = {"AW": "UH", "AY": "IH", "EY": "IY", "OW": "UW", "OY": "IH"}
# The noise of a fricative or a burst: center (Hz), bandwidth (Hz), amplitude relative to a vowel.
_FRICATION = {
    "S": (6000, 1800, 0.4), "Z": (6000, 1800, 0.25), "SH": (3100, 1400, 0.5),
    "ZH": (3100, 1400, 0.3), "CH": (3200, 1500, 0.5), "JH": (3200, 1500, 0.35),
    "F": (4500, 7000, 0.06), "V": (4500, 7000, 0.04), "TH": (6000, 6000, 0.05),
    "DH": (5000, 6000, 0.03), "P": (1400, 3000, 0.25), "B": (1400, 3000, 0.15),
    "T": (4200, 2500, 0.4), "D": (4000, 2500, 0.25), "K": (2100, 800, 0.4), "G": (2100, 800, 0.25),
}
_NO_FRICATION = (4000, 3000, 0)
_VOT_MS = {"P": 50, "T": 60, "K": 65, "CH": 80, "B": 10, "D": 14, "G": 20, "JH": 50}
_VOICING_AMPLITUDES = {
    **dict.fromkeys(VOWELS, 1.0),
    "L": 0.6, "R": 0.7, "W": 0.6, "Y": 0.6, "M": 0.4, "N": 0.4, "NG": 0.4,
    "V": 0.2, "DH": 0.25, "Z": 0.2, "ZH": 0.2,
}
# fmt: on
_AFFRICATES = ("CH", "JH")
_SCHWA = "AH"

_DIPHTHONG_MS = 170
_VOWEL_MS = 115
_CLOSURE_MS = 55
_CONSONANT_MS = 80
_SCHWA_DURATION_RATIO = 0.6
_EDGE_SILENCE_MS = 80
_BURST_DECAY_MS = 12
_AFFRICATE_DECAY_MS = 200
_FORMANT_TRANSITION_MS = 35

_SAMPLES_PER_MS = RATE // 1000
_RMS_WINDOW_SAMPLES = 30 * _SAMPLES_PER_MS
_UPPER_FORMANTS_HZ = ((3400, 250), (4300, 300), (5500, 700), (6600, 900))  # center, bandwidth
_MAX_FRICATION_HZ = 7200
_GLOTTAL_POLES = (0.97, 0.88)  # with the lips' differentiation, a fall of 6 dB per octave
_ASPIRATION_AMPLITUDE = 0.1
_ASPIRATION_DAMPING = 3  # the open glottis widens the formants
_NOISE_FLOOR_AMPLITUDE = 0.002
_PEAK_AMPLITUDE = 0.5


class Segment(NamedTuple):
    """One phone to synthesize."""

    phone: str  # ARPAbet
    ms: int  # duration; for a stop, of its closure
    vot_ms: int = 0  # for a stop, the time from its release to the next segment


@dataclass(frozen=True)
class Voice:
    """The parameters of a simulated speaker.

    Attributes
    ----------
    pitch : float, default=120
        Mean fundamental frequency in Hz.
    tract : float, default=1.0
        Formant frequencies relative to an adult male's.
    tempo : float, default=1.0
        Relative speaking rate.
    jitter : float, default=0.005
        Relative standard deviation of the period. That of the pulse amplitude is three times this.
    breath : float, default=0.02
        Amplitude of the noise in voiced sounds, relative to the pulses.
    """

    pitch: float = 120
    tract: float = 1.0
    tempo: float = 1.0
    jitter: float = 0.005
    breath: float = 0.02

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Draw an adult voice, whose pitch and formants rise together."""
        highness = rng.random()
        return cls(
            pitch=95 * 2.3**highness * rng.uniform(0.9, 1.1),
            tract=0.95 + 0.25 * highness,
            tempo=rng.uniform(0.85, 1.15),
        )


class _Tracks(NamedTuple):
    """The synthesizer's control parameters, with one value per millisecond."""

    formants_hz: NDArray  # (n_ms, 3)
    voicing: NDArray
    aspiration: NDArray
    frication: NDArray
    frication_center_hz: NDArray
    frication_bandwidth_hz: NDArray


def plan_word(word: str, voice: Voice, rng: np.random.Generator) -> list[Segment]:
    """Convert a word to segments with typical, slightly randomized durations.

    Parameters
    ----------
    word : str
        A lowercase word or a phone string, as ``lexicon.pronounce`` takes it.
    voice : Voice
    rng : numpy.random.Generator

    Returns
    -------
    segments : list of Segment
    """
    segments = []
    for phone in pronounce(word):
        duration_ms = _get_typical_duration(phone) * rng.uniform(0.85, 1.15) / voice.tempo
        segments.append(Segment(phone, round(duration_ms), _VOT_MS.get(phone, 0)))
    return segments


def synthesize_text(text: str, voice: Voice, rng: np.random.Generator) -> Signal:
    """Synthesize a fluent reading of English text, with 80 ms of silence at each end.

    Parameters
    ----------
    text : str
    voice : Voice
    rng : numpy.random.Generator

    Returns
    -------
    signal : ndarray of shape (n_samples,), dtype float32
        At 16 kHz.
    """
    segments = [segment for word in split_words(text) for segment in plan_word(word, voice, rng)]
    silence = Segment(SILENCE, _EDGE_SILENCE_MS)
    return synthesize_segments([silence, *segments, silence], voice, rng)


def synthesize_segments(
    segments: Sequence[Segment], voice: Voice, rng: np.random.Generator
) -> Signal:
    """Synthesize a sequence of phones with exact durations.

    Parameters
    ----------
    segments : sequence of Segment
    voice : Voice
    rng : numpy.random.Generator

    Returns
    -------
    signal : ndarray of shape (n_samples,), dtype float32
        At 16 kHz, with a peak of 0.5 and a faint noise floor.
    """
    tracks = _build_tracks(segments)
    formants_hz = uniform_filter1d(tracks.formants_hz, _FORMANT_TRANSITION_MS, axis=0) * voice.tract
    voicing = _upsample(tracks.voicing)
    aspiration = _upsample(tracks.aspiration)
    sample_count = len(voicing)

    pulses = _generate_pulses(voicing > 0, voice, rng)
    excitation = pulses + voice.breath * rng.standard_normal(sample_count)
    glottal_source = lfilter([1, -1], np.poly(_GLOTTAL_POLES), excitation)
    voiced = _filter_source(glottal_source, voicing, formants_hz, voice, damping=1)

    aspiration_source = np.diff(rng.standard_normal(sample_count), prepend=0)
    aspirated = _filter_source(
        aspiration_source, aspiration, formants_hz, voice, damping=_ASPIRATION_DAMPING
    )

    center_hz = np.minimum(_upsample(tracks.frication_center_hz) * voice.tract, _MAX_FRICATION_HZ)
    bandwidth_hz = _upsample(tracks.frication_bandwidth_hz)
    frication_noise = apply_resonator(rng.standard_normal(sample_count), center_hz, bandwidth_hz)
    fricated = _scale_to_rms(np.diff(frication_noise, prepend=0), _upsample(tracks.frication))

    noise_floor = _NOISE_FLOOR_AMPLITUDE * rng.standard_normal(sample_count)
    signal = voiced + aspirated + fricated + noise_floor
    return (_PEAK_AMPLITUDE * signal / np.abs(signal).max()).astype(np.float32)


def apply_resonator(
    signal: NDArray, center_hz: NDArray | float, bandwidth_hz: NDArray | float
) -> NDArray:
    """Filter a signal with a time-varying two-pole resonator, whose gain at 0 Hz is 1.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        At 16 kHz.
    center_hz, bandwidth_hz : float or ndarray of shape (n_samples,)

    Returns
    -------
    filtered : ndarray of shape (n_samples,)
    """
    pole_radius = np.exp(-np.pi * np.asarray(bandwidth_hz) / RATE) * np.ones(len(signal))
    first_feedback = 2 * pole_radius * np.cos(2 * np.pi * center_hz / RATE)
    return _filter_two_poles(signal, first_feedback, -(pole_radius**2))


def _get_typical_duration(phone: str) -> float:
    """Return a phone's duration in ms at a tempo of 1."""
    if phone in _DIPHTHONG_TARGETS:
        return _DIPHTHONG_MS
    if phone == _SCHWA:
        return _VOWEL_MS * _SCHWA_DURATION_RATIO
    if phone in VOWELS:
        return _VOWEL_MS
    return _CLOSURE_MS if phone in _VOT_MS else _CONSONANT_MS


def _build_tracks(segments: Sequence[Segment]) -> _Tracks:
    """Concatenate the control parameters of all segments."""
    segment_tracks = []
    next_formants_hz = _FORMANTS_HZ[_SCHWA]
    for segment in reversed(segments):
        segment_tracks.append(_build_segment_tracks(segment, next_formants_hz))
        next_formants_hz = _FORMANTS_HZ.get(segment.phone, next_formants_hz)
    return _Tracks(*map(np.concatenate, zip(*reversed(segment_tracks), strict=True)))


def _build_segment_tracks(segment: Segment, next_formants_hz: tuple[int, int, int]) -> _Tracks:
    """Build one segment's control parameters. Silence and [h] take the next phone's formants."""
    phone = segment.phone
    duration_ms = segment.ms + segment.vot_ms
    start_formants_hz = _FORMANTS_HZ.get(phone, next_formants_hz)
    end_formants_hz = start_formants_hz
    if phone in _DIPHTHONG_TARGETS:
        end_formants_hz = _FORMANTS_HZ[_DIPHTHONG_TARGETS[phone]]
    center_hz, bandwidth_hz, frication_amplitude = _FRICATION.get(phone, _NO_FRICATION)

    tracks = _Tracks(
        formants_hz=np.linspace(start_formants_hz, end_formants_hz, duration_ms),
        voicing=np.zeros(duration_ms),
        aspiration=np.zeros(duration_ms),
        frication=np.zeros(duration_ms),
        frication_center_hz=np.full(duration_ms, center_hz, float),
        frication_bandwidth_hz=np.full(duration_ms, bandwidth_hz, float),
    )
    if phone in _VOT_MS:
        release = slice(segment.ms, None)
        decay_ms = _AFFRICATE_DECAY_MS if phone in _AFFRICATES else _BURST_DECAY_MS
        burst_envelope = np.exp(-np.arange(segment.vot_ms) / decay_ms)
        tracks.formants_hz[release] = next_formants_hz
        tracks.aspiration[release] = _ASPIRATION_AMPLITUDE
        tracks.frication[release] = frication_amplitude * burst_envelope
    else:
        tracks.voicing[:] = _VOICING_AMPLITUDES.get(phone, 0)
        tracks.aspiration[:] = _ASPIRATION_AMPLITUDE if phone == "HH" else 0
        tracks.frication[:] = frication_amplitude
    return tracks


def _upsample(track: NDArray) -> NDArray:
    """Repeat a track of one value per millisecond to one value per sample."""
    return np.repeat(track, _SAMPLES_PER_MS)


def _generate_pulses(is_voiced: NDArray, voice: Voice, rng: np.random.Generator) -> NDArray:
    """Generate glottal pulses on a falling pitch, with one at the start of each voiced run."""
    sample_count = len(is_voiced)
    pulses = np.zeros(sample_count + 1)
    position = 0.0
    while (index := int(position)) < sample_count:
        if not is_voiced[index]:
            position = index + int(np.argmax(is_voiced[index:]) or sample_count)
            continue
        # A pulse at a fractional position is interpolated between two samples.
        amplitude = 1 + 3 * voice.jitter * rng.standard_normal()
        fraction = position % 1
        pulses[index] = amplitude * (1 - fraction)
        pulses[index + 1] = amplitude * fraction

        declination = 1.08 - 0.16 * position / sample_count
        intonation = 1 + 0.04 * np.sin(position / 1500)
        period = RATE / (voice.pitch * declination * intonation)
        position += period * (1 + voice.jitter * rng.standard_normal())
    return pulses[:-1]


def _filter_source(
    source: NDArray, amplitude: NDArray, formants_hz: NDArray, voice: Voice, *, damping: int
) -> NDArray:
    """Pass a source through the vocal tract, and scale its RMS to ``amplitude``."""
    signal = source * (amplitude > 0)
    bandwidths_hz = (70 * damping**1.5, 100 * damping, 150 * damping)
    for formant_hz, bandwidth_hz in zip(formants_hz.T, bandwidths_hz, strict=True):
        signal = apply_resonator(signal, _upsample(formant_hz), bandwidth_hz)
    for center_hz, bandwidth_hz in _UPPER_FORMANTS_HZ:
        signal = apply_resonator(signal, center_hz * voice.tract, bandwidth_hz)
    return _scale_to_rms(signal, amplitude)


def _scale_to_rms(signal: NDArray, target_rms: NDArray) -> NDArray:
    """Scale a signal to a time-varying RMS, measured only where the target is above zero."""
    is_active = (target_rms > 0).astype(float)
    active_fraction = np.maximum(uniform_filter1d(is_active, _RMS_WINDOW_SAMPLES), 1e-3)
    power = uniform_filter1d(signal**2 * is_active, _RMS_WINDOW_SAMPLES) / active_fraction
    smoothed_rms = uniform_filter1d(target_rms, _SAMPLES_PER_MS)
    return signal * smoothed_rms / np.sqrt(np.maximum(power, 1e-9))


@numba.njit(cache=True)
def _filter_two_poles(signal: NDArray, b: NDArray, c: NDArray) -> NDArray:
    """Compute Klatt's resonator: ``y[n] = (1 - b - c) x[n] + b y[n - 1] + c y[n - 2]``."""
    output = np.zeros(len(signal) + 2)
    for n in range(len(signal)):
        output[n + 2] = (1 - b[n] - c[n]) * signal[n] + b[n] * output[n + 1] + c[n] * output[n]
    return output[2:]
