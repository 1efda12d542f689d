import pytest

from speechlab import audio
from speechlab.lpc import codec, datasets


@pytest.fixture(scope="session")
def narrowband_speech(speech):
    """Two seconds of synthesized speech at 8 kHz, with a peak of 1."""
    resampled = audio.resample(speech, audio.RATE, codec.RATE)
    return datasets.extract_excerpt(resampled, 2 * codec.RATE)
