"""Decoding of recordings, and signal processing."""

from speechlab.audio.augmentation import add_noise
from speechlab.audio.channels import Channel, detect_crosstalk
from speechlab.audio.decoding import Signal, decode, get_decoded_paths, get_decoder_version
from speechlab.audio.signals import (
    FRAMES_PER_SECOND,
    HOP_LENGTH,
    RATE,
    find_runs,
    fit_length,
    frame_signal,
    load,
    load_channels,
    power_to_db,
    resample,
    split_on_silence,
)
from speechlab.audio.streaming import AudioStream, open_stream

__all__ = [
    "FRAMES_PER_SECOND",
    "HOP_LENGTH",
    "RATE",
    "AudioStream",
    "Channel",
    "Signal",
    "add_noise",
    "decode",
    "detect_crosstalk",
    "find_runs",
    "fit_length",
    "frame_signal",
    "get_decoded_paths",
    "get_decoder_version",
    "load",
    "load_channels",
    "open_stream",
    "power_to_db",
    "resample",
    "split_on_silence",
]
