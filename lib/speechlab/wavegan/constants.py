"""Sizes that the networks share with the audio code.

This module imports nothing, so that training needs no audio package.
"""

CLIP_LENGTH = 6144  # samples at 16 kHz (384 ms), which holds nine in ten #sTV onsets whole

VOCODER_HOP_LENGTH = 64  # samples per frame (4 ms)
VOCODER_BAND_COUNT = 32
VOCODER_CHANNEL_COUNT = VOCODER_BAND_COUNT + 2  # band levels, voicing and pitch
