"""The pairs of phones that children and learners confuse, by phonological process."""

import numpy as np

from speechlab.phonetics.lexicon import PHONE_IDS, PHONES

_PAIRS_BY_PROCESS = {
    "interdental lisp": "S-TH Z-DH",
    "fronting": "K-T G-D NG-N SH-S ZH-Z TH-F DH-V",
    "stopping": "S-T Z-D F-P V-B TH-T DH-D CH-T JH-D",
    "deaffrication": "CH-SH JH-ZH",
    "gliding": "R-W L-W L-Y V-W",
    "voicing": "P-B T-D K-G F-V S-Z CH-JH",
    "sonorant substitution": "R-L N-L M-N",
    "vowel substitution": "IY-IH IH-EH EH-AE EH-EY UW-UH AH-AA ER-AH",
}
CONFUSED_PAIRS = [
    tuple(pair.split("-")) for pairs in _PAIRS_BY_PROCESS.values() for pair in pairs.split()
]


def _build_confusion_mask() -> np.ndarray:
    """Return a symmetric (n_phones, n_phones) matrix that is True for each confused pair."""
    mask = np.zeros((len(PHONES), len(PHONES)), bool)
    for first, second in CONFUSED_PAIRS:
        mask[PHONE_IDS[first], PHONE_IDS[second]] = True
    return mask | mask.T


CONFUSION_MASK = _build_confusion_mask()
