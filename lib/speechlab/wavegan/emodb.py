"""EMO-DB's manual labels, as the consonants that directly precede a vowel."""

from collections.abc import Iterator
from math import nan
from pathlib import Path
from typing import NamedTuple

LAST_USABLE_TIME_S = 1.85  # the audio is cut at 2 s, and the labels are not

_VOWEL_INITIALS = tuple("aeiouyAEIOUY@269")
_DIACRITIC_INITIALS = tuple("+-([")
_STOPS = tuple("ptkbdg")
_OTHER_CONSONANTS = tuple("fhmnSvzlj")


class Syllable(NamedTuple):
    """A consonant and the following vowel, with times in seconds."""

    consonant: str  # SAMPA
    start_s: float  # for a stop, of its closure
    release_s: float  # NaN if the consonant is not a stop
    vowel_start_s: float
    vowel_end_s: float


def read_syllables(audio_path: Path) -> list[Syllable]:
    """Read the released stops and the other consonants that directly precede a vowel.

    Parameters
    ----------
    audio_path : Path
        A recording in the corpus's directory wav/.

    Returns
    -------
    syllables : list of Syllable
        Those whose vowel starts by `LAST_USABLE_TIME_S`.
    """
    label_path = audio_path.parent.parent / "lablaut" / f"{audio_path.stem}.lablaut"
    segments = list(_read_segments(label_path))
    syllables = []
    for index in range(1, len(segments) - 1):
        vowel_start_s, vowel = segments[index]
        vowel_end_s, _ = segments[index + 1]
        if not vowel.startswith(_VOWEL_INITIALS) or vowel_start_s > LAST_USABLE_TIME_S:
            continue

        time_s, label = segments[index - 1]
        consonant = label.removeprefix("!")
        if label in _OTHER_CONSONANTS:
            syllables.append(Syllable(consonant, time_s, nan, vowel_start_s, vowel_end_s))
        elif label.startswith("!") and consonant in _STOPS:
            closure_s, closure = segments[max(0, index - 2)]
            start_s = closure_s if closure.removeprefix("_") == consonant else time_s
            syllables.append(Syllable(consonant, start_s, time_s, vowel_start_s, vowel_end_s))
    return syllables


def _read_segments(path: Path) -> Iterator[tuple[float, str]]:
    """Yield each segment's start and label. Aspiration, as in "tasp", counts as the burst's."""
    _header, _, body = path.read_text(encoding="latin-1").partition("\n#")
    for line in body.splitlines():
        # Diacritics and stress marks follow the first tab.
        fields = line.partition("\t")[0].split(maxsplit=2)
        match fields:
            case [time_s, _color, label]:
                if not label.startswith(_DIACRITIC_INITIALS) and "asp" not in label:
                    yield float(time_s), label.strip()
