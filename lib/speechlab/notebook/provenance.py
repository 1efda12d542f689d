"""Establish where the audio in a kernel can have come from.

An array does not say whether it is a real voice, and a notebook's variables can be reassigned.
So audio counts as simulated, or as the public sample, only if the process has read nothing else.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from speechlab import audio
from speechlab.corpora import Recordings

# Readers that do not go through `speechlab.audio`.
_THIRD_PARTY_READER = re.compile(
    r"\b(librosa\.(load|stream)|(wave|av)\.open|decode_wav)\b"
    r"|\b(np|numpy)\.(load|loadtxt|fromfile)\b"
    r"|\b(soundfile|wavfile|audioread|torchaudio|pydub)\b"
    r"|\bfrom librosa import\b.*\bload\b"
    r"""|\bSound\(\s*(f?["']|str\()"""  # Parselmouth's, which also takes an array.
)


def has_audio_outside(
    directories: Sequence[Path], data_sets: Iterable[Recordings], history: Iterable[str]
) -> bool:
    """Return whether the kernel may hold audio from a file that is in none of `directories`.

    Parameters
    ----------
    directories : sequence of Path
        The permitted directories. If there are none, any audio file counts.
    data_sets : iterable of Recordings
        The data that the notebook has registered.
    history : iterable of str
        The source of each executed cell.
    """
    if any(map(_THIRD_PARTY_READER.search, history)):
        return True
    sources = [recordings.source for recordings in data_sets if not recordings.simulated]
    resolved_directories = [directory.resolve() for directory in directories]
    return any(
        path is None or not any(map(path.resolve().is_relative_to, resolved_directories))
        for path in (*sources, *audio.get_decoded_paths())
    )
