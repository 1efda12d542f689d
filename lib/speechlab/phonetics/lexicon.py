"""The ARPAbet phone set, and the pronunciations of English words."""

import re
from functools import cache
from pathlib import Path

import pocketsphinx
from parselmouth.praat import call

VOWELS = tuple("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW".split())
CONSONANTS = tuple("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split())
SILENCE = "SIL"
PHONES = (SILENCE, *VOWELS, *CONSONANTS)
PHONE_IDS = {phone: index for index, phone in enumerate(PHONES)}
SILENCE_ID = PHONE_IDS[SILENCE]

_MAX_VARIANT_COUNT = 4  # CMUdict lists further pronunciations as "read(2)" and so on
_ESPEAK_PHONEME_TIER = 4
# Sample rate (Hz), gap between words (s), pitch, pitch range, words per minute, phoneme alphabet.
_ESPEAK_SETTINGS = (16_000, 0.01, 1.0, 1.0, 175, "IPA")

# Digraphs come first, so that the pattern prefers them.
_IPA_TO_ARPABET = dict(
    pair.split(":")
    for pair in (
        "aɪ:AY aʊ:AW eɪ:EY oʊ:OW ɔɪ:OY tʃ:CH dʒ:JH ɑ:AA a:AE æ:AE ʌ:AH ə:AH ɐ:AH ɔ:AO o:AO ɛ:EH"
        " e:EH ɜ:ER ɚ:ER ɪ:IH ᵻ:IH i:IY ʊ:UH u:UW b:B d:D ð:DH f:F ɡ:G g:G h:HH k:K x:K l:L ɬ:L"
        " m:M n:N ŋ:NG p:P ɹ:R r:R s:S ʃ:SH t:T ɾ:T ʔ:T θ:TH v:V w:W j:Y z:Z ʒ:ZH"
    ).split()
)
_IPA_SYMBOL = re.compile("|".join(_IPA_TO_ARPABET))


@cache
def pronounce(word: str) -> tuple[str, ...]:
    """Return CMUdict's first pronunciation of a word, or eSpeak's if CMUdict lacks the word.

    Parameters
    ----------
    word : str
        A lowercase word, as ``normalization.split_words`` gives. A phone string such as
        "R EH D" stands for itself.

    Returns
    -------
    phones : tuple of str
        ARPAbet symbols without stress marks.
    """
    if word and set(word.split()) <= PHONE_IDS.keys():
        return tuple(word.split())
    if phone_string := _load_dictionary().get(word):
        return tuple(phone_string.split())
    return _pronounce_with_espeak(word)


def list_pronunciations(word: str) -> list[str]:
    """List every accepted pronunciation of a word.

    Parameters
    ----------
    word : str
        A lowercase word.

    Returns
    -------
    phone_strings : list of str
        For "read", ``["R EH D", "R IY D"]``. The first is that of `pronounce`.
    """
    dictionary = _load_dictionary()
    variant_keys = [f"{word}({number})" for number in range(2, _MAX_VARIANT_COUNT + 1)]
    variants = [dictionary[key] for key in variant_keys if key in dictionary]
    return [" ".join(pronounce(word)), *variants]


@cache
def _load_dictionary() -> dict[str, str]:
    """Load CMUdict as a mapping from words to phone strings."""
    path = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict"))
    return dict(line.split(" ", 1) for line in path.read_text(encoding="utf-8").splitlines())


def _pronounce_with_espeak(word: str) -> tuple[str, ...]:
    """Convert letters to phones with the eSpeak synthesizer in Praat."""
    synthesizer = call("Create SpeechSynthesizer", "English (America)", "Male1")
    call(synthesizer, "Speech output settings", *_ESPEAK_SETTINGS)
    grid, _ = call(synthesizer, "To Sound", word, "yes")
    interval_count = call(grid, "Get number of intervals", _ESPEAK_PHONEME_TIER)
    transcription = " ".join(
        call(grid, "Get label of interval", _ESPEAK_PHONEME_TIER, number)
        for number in range(1, interval_count + 1)
    )
    return tuple(_IPA_TO_ARPABET[symbol] for symbol in _IPA_SYMBOL.findall(transcription))
