"""The signals of the notebook: excerpts of recordings, noisy copies, and simulated signals."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from speechlab import audio
from speechlab.corpora import Recordings
from speechlab.errors import InputError, RecordingError
from speechlab.lpc.basis import lag_matrix
from speechlab.phonetics import alignment, recognition, synthesis
from speechlab.phonetics.alignment import Phone

MIN_EXCERPT_LENGTH = 400  # samples
ONSET_THRESHOLD = 0.05  # relative to the peak

_VOICE_COUNT = 6
_SENTENCE = "seven yellow lions were running away"  # mostly voiced
_INTONATION_DEPTH = 0.2  # relative change of the pitch
_INTONATION_HZ = 2

_RECOGNITION_CONTEXT_S = 2  # after the excerpt, so that its last word is complete

_CONTROL_SIGNAL_COUNT = 6
_CONTROL_LENGTH = 1500  # samples
_CONTROL_ORDER = 5
_CONTROL_FUNCTIONS = {
    "tent": lambda lags: 1 - 2 * np.abs(lags[:, 0]),
    "parabola": lambda lags: 1 - 2 * lags[:, 0] ** 2,
    "linear": lambda lags: lags.mean(axis=1),
}


class ControlSignals(NamedTuple):
    """Simulated signals, by name, on which a claim is true or false by construction.

    Attributes
    ----------
    targets : dict of str to ndarray of shape (n_samples,)
        Each is a known function of the past samples of its input.
    inputs : dict of str to ndarray of shape (n_samples,)
        Uniform white noise from -1 to 1.
    """

    targets: dict[str, NDArray]
    inputs: dict[str, NDArray]


def simulate_speech(seed: int) -> Recordings:
    """Synthesize one sentence in each of six voices, with a pitch that rises and falls.

    The intonation is there to give the result that real speech gives. On the synthesizer's nearly
    steady pitch, LPC with 100 lags would predict as well as the long-term predictor. So results on
    these recordings are no evidence for either method.

    Parameters
    ----------
    seed : int

    Returns
    -------
    recordings : Recordings
        With the columns ``speaker`` and ``text``.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for voice_number in range(1, _VOICE_COUNT + 1):
        speaker = f"voice{voice_number:02}"
        steady_signal = synthesis.synthesize_text(_SENTENCE, synthesis.Voice.random(rng), rng)
        signal = _add_intonation(steady_signal, rng)
        rows.append({"name": speaker, "speaker": speaker, "text": _SENTENCE, "signal": signal})
    return Recordings.from_simulation(rows)


def simulate_control(kind: Literal["tent", "parabola", "linear"], *, seed: int) -> ControlSignals:
    """Simulate six targets that are a known function of the past samples of white noise.

    Parameters
    ----------
    kind : {"tent", "parabola", "linear"}
        Three triangles fit the tent function of one lag exactly, and LPC cannot. More triangles
        fit the parabola more closely. LPC 10 fits the linear function, the mean of five lags,
        and rules on two lags cannot.
    seed : int

    Returns
    -------
    signals : ControlSignals
    """
    if kind not in _CONTROL_FUNCTIONS:
        raise InputError(f"kind={kind!r} must be one of {list(_CONTROL_FUNCTIONS)}.")
    noise = np.random.default_rng(seed).uniform(-1, 1, (_CONTROL_SIGNAL_COUNT, _CONTROL_LENGTH))
    # Include both extremes, so that the membership functions span exactly -1 to 1.
    noise[:, :2] = [-1, 1]

    inputs = {f"signal {index}": signal for index, signal in enumerate(noise)}
    compute_target = _CONTROL_FUNCTIONS[kind]
    targets = {
        name: compute_target(lag_matrix(signal, _CONTROL_ORDER)) for name, signal in inputs.items()
    }
    return ControlSignals(targets, inputs)


def extract_excerpt(signal: NDArray, max_length: int) -> NDArray:
    """Cut a signal at its onset, remove its DC offset, and scale it to a peak of 1.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    max_length : int
        In samples, at least 400.

    Returns
    -------
    excerpt : ndarray of shape (n_excerpt_samples,), dtype float64

    Raises
    ------
    RecordingError
        If `signal` is silent, or has fewer than 400 samples after its onset.
    """
    if max_length < MIN_EXCERPT_LENGTH:
        raise InputError(
            f"An excerpt needs at least {MIN_EXCERPT_LENGTH} samples, but max_length={max_length}. "
            "In the notebook, increase samples or max_seconds."
        )
    centered = signal.astype(float) - signal.mean()
    excerpt = centered[_find_onset(centered) :][:max_length]
    if len(excerpt) < MIN_EXCERPT_LENGTH or not excerpt.any():
        raise RecordingError(f"fewer than {MIN_EXCERPT_LENGTH} samples of sound")
    return excerpt / np.abs(excerpt).max()


def load_excerpts(recordings: Recordings, rate: int, max_duration_s: float) -> dict[str, NDArray]:
    """Apply `extract_excerpt` to each recording, and skip those that are too short.

    Parameters
    ----------
    recordings : Recordings
    rate : int
        Sample rate of the excerpts, in Hz.
    max_duration_s : float

    Returns
    -------
    excerpts : dict of str to ndarray of shape (n_samples,)
        By the recording's name.
    """
    max_length = round(max_duration_s * rate)
    return recordings.map(
        lambda name: extract_excerpt(recordings.signal(name, rate), max_length), "Loading"
    )


def get_speakers(recordings: Recordings) -> pd.Series:
    """Return each recording's speaker, or its own name if the data names no speakers.

    Parameters
    ----------
    recordings : Recordings

    Returns
    -------
    speakers : Series
        Indexed by the recording's name.
    """
    return recordings.table.get("speaker", recordings.table.index.to_series())


def label_excerpt_phones(
    recordings: Recordings, name: str, rate: int, duration_s: float
) -> list[Phone]:
    """Find the English phones in the excerpt of one recording.

    Simulated speech is aligned with its known text. Real speech is recognized, and its labels may
    be wrong.

    Parameters
    ----------
    recordings : Recordings
    name : str
        The recording's name.
    rate : int
        Sample rate of the excerpt, in Hz. The recognizer itself uses the 16 kHz recording.
    duration_s : float
        Duration of the excerpt.

    Returns
    -------
    phones : list of Phone
        With times in seconds from the start of the excerpt.
    """
    onset_s = _find_onset(recordings.signal(name, rate)) / rate
    signal = recordings.signal(name)
    if recordings.simulated:
        words = recordings.table.text[name].split()
        log_probabilities = alignment.compute_log_probabilities(signal)
        recording_phones = alignment.align_words(log_probabilities, words).to_phones()
    else:
        stop = round((onset_s + duration_s + _RECOGNITION_CONTEXT_S) * audio.RATE)
        recording_phones = recognition.recognize_phones(signal[:stop])

    phones = []
    for phone in recording_phones:
        start_s = max(phone.start - onset_s, 0)
        end_s = min(phone.end - onset_s, duration_s)
        if start_s < end_s:
            phones.append(phone._replace(start=start_s, end=end_s))
    return phones


def add_white_noise(
    signals: Mapping[str, NDArray], snr_db: float, *, seed: int
) -> dict[str, NDArray]:
    """Add white Gaussian noise to each signal.

    Parameters
    ----------
    signals : mapping of str to ndarray of shape (n_samples,)
    snr_db : float
        Signal-to-noise ratio. Below 0 dB, the sum is scaled so that the noise has the power of
        the original signal.
    seed : int

    Returns
    -------
    noisy_signals : dict of str to ndarray of shape (n_samples,)
    """
    rng = np.random.default_rng(seed)
    scale = min(1, 10 ** (snr_db / 20))
    return {name: scale * audio.add_noise(signal, snr_db, rng) for name, signal in signals.items()}


def _add_intonation(signal: NDArray, rng: np.random.Generator) -> NDArray:
    """Resample a 16 kHz signal at a sinusoidally varying speed, which moves pitch and formants."""
    indices = np.arange(len(signal))
    phases = 2 * np.pi * (_INTONATION_HZ * indices / audio.RATE + rng.random())
    positions = np.cumsum(1 + _INTONATION_DEPTH * np.sin(phases))
    positions = positions[positions < indices[-1]]
    return CubicSpline(indices, signal)(positions).astype(np.float32)


def _find_onset(signal: NDArray) -> int:
    """Return the index of the first sample whose magnitude exceeds the onset threshold."""
    magnitudes = np.abs(signal)
    return int(np.argmax(magnitudes > ONSET_THRESHOLD * magnitudes.max()))
