"""Whisper base's encoder in NumPy against transformers on PyTorch, in CPU time."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import WhisperFeatureExtractor, WhisperModel

from speechlab.audio import RATE
from speechlab.nn import whisper
from timing import report_timing

LAYER_COUNT = 2


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the processor time of one call."""
    start_s = time.process_time()
    function()
    return time.process_time() - start_s


def main() -> None:
    encode_with_numpy = partial(whisper.Encoder().states, layers=LAYER_COUNT)
    extractor = WhisperFeatureExtractor.from_pretrained(whisper.DEFAULT_MODEL)
    reference = WhisperModel.from_pretrained(whisper.DEFAULT_MODEL).encoder.eval()
    reference.layers = reference.layers[:LAYER_COUNT]

    @torch.inference_mode()
    def encode_with_transformers(signal: NDArray) -> None:
        log_mel = extractor(signal, sampling_rate=RATE, return_tensors="pt").input_features
        reference(log_mel, output_hidden_states=True)

    noise = np.random.default_rng().standard_normal(30 * RATE, np.float32) / 20
    warmup_signal = noise[: RATE // 2]
    encode_with_numpy(warmup_signal)
    encode_with_transformers(warmup_signal)

    for duration_s in (2, 6, 30):
        signal = noise[: duration_s * RATE]
        peer_s = measure_cpu_seconds(partial(encode_with_transformers, signal))
        speechlab_s = measure_cpu_seconds(partial(encode_with_numpy, signal))
        report_timing(f"two layers, {duration_s} s", speechlab_s, {"transformers": peer_s})


if __name__ == "__main__":
    main()
