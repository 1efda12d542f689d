"""Phones from a recording's sidecar file: an aligner's TextGrid, or TIMIT's .PHN and .WRD."""

# ruff: noqa: RUF001  (IPA letters look like Latin ones)
import hashlib
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np

from speechlab.audio import RATE
from speechlab.errors import RecordingError
from speechlab.phonetics import textgrids
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.lexicon import PHONES, VOWELS
from speechlab.phonetics.textgrids import Interval, Tiers

_LabelConverter = Callable[[str], str | None]  # to ARPAbet, or None for an unknown label

# The Montreal Forced Aligner, FAVE, WebMAUS, SPPAS, EasyAlign and LaBB-CAT use these tier names,
# with a speaker's name before or after.
_PHONE_TIER_PATTERN = (
    r"phon(?:e|eme|etic|align)?s?|seg(?:ment)?s?|(?<!ort-)(?<!kan-)(?<!kas-)(?<!trn-)mau"
)
_WORD_TIER_PATTERN = r"words?|ort(?:-mau)?|orthography|tokens(?:align)?|transcript"
_VOT_TIER_PATTERN = r"vot"

_PAUSE_LABELS = {"sil", "sp", "<eps>", "<p:>", "#", "_", "h#", "pau", "epi"}
_NON_PHONE_LABELS = {*_PAUSE_LABELS, "spn"}
# These look like ARPAbet vowels, but are also diphthongs in IPA or Australian SAMPA.
_AMBIGUOUS_VOWEL_PREFIXES = ("aw", "ow", "Ae")
_DENTAL_DIACRITIC = "\u032a"
_MAX_LABELS_IN_MESSAGE = 9
_MIN_REPEAT_OVERLAP = 0.5  # of a tier's speech with that of an earlier tier of the same name
_AUTOMATIC_PHONES_KEY = "phones_sha256"


def _parse_mapping(text: str) -> dict[str, str]:
    """Parse space-separated ``key=value`` pairs."""
    return dict(pair.rsplit("=", 1) for pair in text.split())


_TIMIT_TO_ARPABET = _parse_mapping("AX=AH AX-H=AH IX=IH AXR=ER UX=UW HV=HH")
_LATIN_TO_ARPABET = _parse_mapping(
    "a=AA e=EY i=IY o=OW u=UW y=UW p=P t=T k=K b=B d=D g=G c=K s=S z=Z f=F v=V h=HH m=M n=N"
    " l=L r=R w=W j=Y ts=CH dz=JH pf=F"
)
_IPA_TO_ARPABET = _LATIN_TO_ARPABET | _parse_mapping(
    "ɑ=AA ɒ=AA æ=AE ʌ=AH ə=AH ɐ=AH ɘ=AH ɵ=AH ɤ=AH ɔ=AO ɛ=EH œ=EH ø=EY ɜ=ER ɝ=ER ɚ=ER"
    " ɪ=IH ɨ=IH ᵻ=IH ʏ=IH ʊ=UH ʉ=UW ɯ=UW ɡ=G ɟ=G ʈ=T ɖ=D tʃ=CH tɕ=CH tʂ=CH ʈʂ=CH dʒ=JH dʑ=JH"
    " ʃ=SH ʒ=ZH θ=TH ð=DH ŋ=NG ɲ=N ɫ=L ʎ=L ɹ=R"
)
_SAMPA_TO_ARPABET = _LATIN_TO_ARPABET | _parse_mapping(
    "A=AA Q=AA {=AE V=AH @=AH 6=AH O=AO E=EH 9=EH 2=EY 3=ER I=IH Y=IH U=UH }=UW"
    " tS=CH dZ=JH S=SH Z=ZH T=TH D=DH N=NG"
)


def find_sidecar(recording: Path, suffix: str) -> Path | None:
    """Find the file with the recording's stem and ``suffix``, in lower, upper or the given case."""
    # Some copies of TIMIT name their recordings SA1.WAV.wav.
    for stem in (recording.stem, recording.stem.removesuffix(".WAV")):
        for cased_suffix in (suffix, suffix.lower(), suffix.upper()):
            path = recording.with_name(stem + cased_suffix)
            if path.is_file():
                return path
    return None


def read_vot_annotations(textgrid_path: Path, *, recording: Path | None = None) -> Tiers:
    """Read the intervals of the tiers named "vot", by speaker, as `read_textgrid` does."""
    tiers = textgrids.read_textgrid(textgrid_path, recording=recording)
    return _select_tiers(tiers, _VOT_TIER_PATTERN)


def read_sidecar_phones(recording: Path) -> dict[str, list[Phone]]:
    """Read each speaker's phones from the annotation file next to a recording.

    Parameters
    ----------
    recording : Path

    Returns
    -------
    phones : dict of str to list of Phone
        In ARPAbet, converted from IPA or SAMPA if necessary. The key of an unnamed speaker is "".
        Empty if there is no annotation file, or if its phones are our own unedited output.

    Raises
    ------
    RecordingError
        If there is an annotation file that cannot be interpreted.
    """
    if textgrid_path := find_sidecar(recording, textgrids.SUFFIX):
        tiers = textgrids.read_textgrid(textgrid_path, recording=recording)
        automatic_hash = textgrids.parse_metadata(tiers).get(_AUTOMATIC_PHONES_KEY)
        if not automatic_hash or automatic_hash != _hash_phones(tiers):
            return convert_tiers(tiers, textgrid_path)
    if phone_path := find_sidecar(recording, ".PHN"):
        word_path = find_sidecar(recording, ".WRD")
        if not word_path:
            raise RecordingError(
                f"{phone_path.name}: needs its .WRD file, to say where words begin"
            )
        return {"": _convert_phones(_read_timit(phone_path), _read_timit(word_path), phone_path)}
    return {}


def describe_automatic_phones(tiers: Tiers, duration_s: float) -> dict[str, str]:
    """Return the metadata by which `read_sidecar_phones` recognizes `tiers` while unedited."""
    written_tiers = {
        name: textgrids.clip_intervals(intervals, 0, duration_s)
        for name, intervals in tiers.items()
    }
    return {_AUTOMATIC_PHONES_KEY: _hash_phones(written_tiers)}


def _hash_phones(tiers: Tiers) -> str:
    """Hash the labels of the phone and word tiers, and their times in ms."""
    digest = hashlib.sha256()
    rows = (
        (speaker, label, round(1000 * round(start_s, 6)), round(1000 * round(end_s, 6)))
        for pattern in (_PHONE_TIER_PATTERN, _WORD_TIER_PATTERN)
        for speaker, intervals in _select_tiers(tiers, pattern).items()
        for start_s, end_s, label in intervals
    )
    for row in rows:
        digest.update("{}\t{}\t{}\t{}\n".format(*row).encode())
    return digest.hexdigest()


def convert_tiers(tiers: Tiers, path: Path) -> dict[str, list[Phone]]:
    """Convert the phone and word tiers of a TextGrid to each speaker's phones."""
    phone_tiers = _select_tiers(tiers, _PHONE_TIER_PATTERN)
    word_tiers = _select_tiers(tiers, _WORD_TIER_PATTERN)
    if not phone_tiers and not _select_tiers(tiers, _VOT_TIER_PATTERN):
        raise RecordingError(
            f"{path.name}: has no tier of phones among {list(tiers)}. Name it 'phones'"
        )
    if len(phone_tiers) == len(word_tiers) == 1:
        # A single pair of tiers belongs together, whatever else their names contain.
        word_tiers = dict(zip(phone_tiers, word_tiers.values(), strict=True))
    return {
        speaker: _convert_phones(phone_tier, word_tiers.get(speaker, []), path)
        for speaker, phone_tier in phone_tiers.items()
    }


def _select_tiers(tiers: Tiers, name_pattern: str) -> Tiers:
    """Select tiers by name, keyed by the rest of the name: "Ann" for "Ann - phones".

    Of two tiers of one speaker, such as "words" and "transcript", the finer one is selected.
    """
    pattern = re.compile(rf"(?<![a-z])(?:{name_pattern})(?![a-z])", re.IGNORECASE)
    selected: Tiers = {}
    for name in filter(pattern.search, tiers):
        if _is_repeat(name, tiers):
            continue
        speaker = pattern.sub("", name).strip(" -_:@.()/")
        selected[speaker] = max(selected.get(speaker, []), tiers[name], key=len)
    return selected


def _is_repeat(name: str, tiers: Tiers) -> bool:
    """Return whether a tier such as "phones 2" annotates the same speech as "phones"."""
    match = re.fullmatch(r"(.*) \d+", name)
    if not match or match[1] not in tiers:
        return False
    first_tier = _drop_labels(tiers[match[1]], _PAUSE_LABELS)
    if not first_tier:
        return False
    repeated_tier = _drop_labels(tiers[name], _PAUSE_LABELS)
    midpoints_s = [(start_s + end_s) / 2 for start_s, end_s, _ in repeated_tier]
    boundaries_s = np.ravel([(start_s, end_s) for start_s, end_s, _ in first_tier])
    is_overlapped = boundaries_s.searchsorted(midpoints_s) % 2 == 1
    return bool(is_overlapped.sum() >= _MIN_REPEAT_OVERLAP * len(midpoints_s))


def _read_timit(path: Path) -> list[Interval]:
    """Read TIMIT's intervals, and merge each stop's closure ("tcl") with its release ("t")."""
    intervals: list[Interval] = []
    for start, end, label in re.findall(r"(\d+) (\d+) (\S+)", path.read_text(encoding="latin-1")):
        start_s = int(start) / RATE
        if intervals:
            previous_start_s, _, previous_label = intervals[-1]
            if previous_label == f"{label}cl":
                start_s = previous_start_s
                intervals.pop()
        intervals.append((start_s, int(end) / RATE, label))
    return intervals


def _convert_phones(
    phone_tier: list[Interval], word_tier: list[Interval], path: Path
) -> list[Phone]:
    """Convert the labels to ARPAbet, and assign each phone to the word around its midpoint."""
    phone_tier = _drop_labels(phone_tier, _NON_PHONE_LABELS)
    word_tier = _drop_labels(word_tier, _PAUSE_LABELS)

    labels = sorted({label for _, _, label in phone_tier})
    convert_label = _detect_alphabet(labels)
    arpabet_labels = {label: convert_label(label) or label for label in labels}
    if len(phone_tier) > 1 and set(arpabet_labels.values()).isdisjoint(VOWELS):
        raise RecordingError(
            f"{path.name}: no phone is a vowel in ARPAbet, IPA or SAMPA: "
            f"{labels[:_MAX_LABELS_IN_MESSAGE]}"
        )

    word_starts_s = np.array([start_s for start_s, _, _ in word_tier])
    phones = []
    previous_word_index = -1
    for start_s, end_s, label in phone_tier:
        midpoint_s = (start_s + end_s) / 2
        word_index = int(word_starts_s.searchsorted(midpoint_s)) - 1
        word = ""
        if word_index >= 0:
            _, word_end_s, word_label = word_tier[word_index]
            word = word_label if midpoint_s < word_end_s else ""

        arpabet_label = arpabet_labels[label]
        # The Montreal Forced Aligner writes some English "th" as dental stops.
        is_dental_stop = label.startswith((f"t{_DENTAL_DIACRITIC}", f"d{_DENTAL_DIACRITIC}"))
        if is_dental_stop and "th" in word.lower():
            arpabet_label += "H"

        is_initial = bool(word) and word_index != previous_word_index
        phones.append(Phone(arpabet_label, start_s, end_s, is_initial, word))
        previous_word_index = word_index
    return phones


def _drop_labels(tier: list[Interval], labels: set[str]) -> list[Interval]:
    """Remove the intervals whose lowercase label is in ``labels``."""
    return [(start, end, label) for start, end, label in tier if label.lower() not in labels]


def _detect_alphabet(labels: list[str]) -> _LabelConverter:
    """Detect the alphabet from the vowels, since "T" is a stop in ARPAbet but not in SAMPA."""

    def count_vowels(convert_label: _LabelConverter) -> int:
        return sum(convert_label(label) in VOWELS for label in labels)

    best_converter = max(_convert_ipa, _convert_sampa, key=count_vowels)
    arpabet_vowel_count = sum(
        _convert_arpabet(label) in VOWELS and not label.startswith(_AMBIGUOUS_VOWEL_PREFIXES)
        for label in labels
    )
    # The other converters accept most ARPAbet vowels by their first letter, so half suffices.
    if 2 * arpabet_vowel_count > count_vowels(best_converter):
        return _convert_arpabet
    return best_converter


def _convert_arpabet(label: str) -> str | None:
    """Remove the stress mark and Kaldi's word position, and convert TIMIT's extra phones."""
    symbol = re.sub(r"[012]?(_[BIES])?$", "", label.upper())
    return symbol if symbol in PHONES else _TIMIT_TO_ARPABET.get(symbol)


def _convert_ipa(label: str) -> str | None:
    """Convert an IPA label by its first one or two letters, without diacritics."""
    decomposed = unicodedata.normalize("NFD", label.replace("ç", "h"))
    letters = "".join(char for char in decomposed if unicodedata.category(char) in ("Ll", "Lu"))
    if letters[:2] in _IPA_TO_ARPABET:
        return _IPA_TO_ARPABET[letters[:2]]
    is_note = label.startswith(("<", "[", "{"))
    return None if is_note else _IPA_TO_ARPABET.get(letters[:1])


def _convert_sampa(label: str) -> str | None:
    """Convert a SAMPA label by its first one or two characters, without stress marks."""
    symbol = label.lstrip("\"%'")
    return _SAMPA_TO_ARPABET.get(symbol[:2]) or _SAMPA_TO_ARPABET.get(symbol[:1])
