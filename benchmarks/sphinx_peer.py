"""pocketsphinx, as the peer of our aligner, recogniser and assessor."""

import numpy as np
from pocketsphinx import Decoder

_ALIGNER = Decoder(lm=None, bestpath=False, loglevel="FATAL")
_DEFAULT_DECODER = Decoder(fwdflat=False, bestpath=False, maxhmmpf=3000, loglevel="FATAL")


def recognise(signal: np.ndarray, decoder: Decoder = _DEFAULT_DECODER) -> None:
    decoder.start_utt()
    decoder.process_raw((signal * 30_000).astype(np.int16).tobytes(), full_utt=True)
    decoder.end_utt()


def align(signal: np.ndarray, text: str) -> None:
    """Each phone gets its times and an acoustic score."""
    _ALIGNER.set_align_text(text)
    recognise(signal, _ALIGNER)  # finds the words
    _ALIGNER.set_alignment()
    recognise(signal, _ALIGNER)  # finds the phones within them
