"""The peer of phrase search: English transcription by Whisper tiny, with greedy decoding."""

import json
from functools import cache

import joblib
import numpy as np
from numpy.typing import NDArray

from speechlab import audio
from speechlab.audio import Signal
from speechlab.nn import whisper
from speechlab.retrieval.phrase_search import segmentation
from speechlab.storage.cache import get_cache_directory

MODEL_NAME = "openai/whisper-tiny"

_MAX_TOKEN_COUNT = 200  # in a window of 30 s
_SPACE = "\u0120"  # in the vocabulary's tokens


class Transcriber(whisper.Transformer):
    """Whisper's decoder, restricted to English tokens of ASCII characters."""

    def __init__(self) -> None:
        super().__init__(MODEL_NAME, "decoder")
        self._encoder = whisper.Encoder(MODEL_NAME)
        config = json.loads(whisper.locate_file(MODEL_NAME, "generation_config.json").read_bytes())
        vocabulary = json.loads(whisper.locate_file(MODEL_NAME, "vocab.json").read_bytes())
        self._prompt_ids = [
            config["decoder_start_token_id"],
            config["lang_to_id"]["<|en|>"],
            config["task_to_id"]["transcribe"],
            config["no_timestamps_token_id"],
        ]
        self._end_id = config["eos_token_id"]
        suppressed_ids = set(config["suppress_tokens"])
        self._texts = {
            token_id: text
            for token, token_id in vocabulary.items()
            if (text := token.replace(_SPACE, " ")).isascii() and token_id not in suppressed_ids
        }
        self._output_ids = list(self._texts)
        self._output_embeddings = self._weights["embed_tokens.weight"][self._output_ids]

    def transcribe_window(self, signal: Signal) -> str:
        """Transcribe at most 30 s of audio at 16 kHz."""
        padded = audio.fit_length(whisper.normalize_level(signal), whisper.MAX_SEGMENT_SAMPLES)
        states = self._encoder.states(padded)[-1]
        audio_memories = [
            tuple(map(np.ascontiguousarray, self._project_memory(states, f"{name}.encoder_attn")))
            for name in self._list_layers()
        ]
        head_count = states.shape[1] // whisper.HEAD_WIDTH
        cache_shape = (self.depth, 2, head_count, _MAX_TOKEN_COUNT, whisper.HEAD_WIDTH)
        text_memories = np.empty(cache_shape, np.float32)

        token_ids = list(self._prompt_ids)
        for position in range(_MAX_TOKEN_COUNT):
            memories = zip(text_memories[..., : position + 1, :], audio_memories, strict=True)
            hidden = self._decode_token(token_ids[position], position, list(memories))
            if position + 1 < len(token_ids):
                continue
            next_id = self._output_ids[(self._output_embeddings @ hidden).argmax()]
            if next_id == self._end_id:
                break
            token_ids.append(next_id)
        return "".join(self._texts[token_id] for token_id in token_ids[len(self._prompt_ids) :])

    def _list_layers(self) -> list[str]:
        return [f"layers.{layer}" for layer in range(self.depth)]

    def _decode_token(self, token_id: int, position: int, memories: list[tuple]) -> NDArray:
        """Return a token's (width,) output, and store its keys and values in each text memory."""
        hidden = self._weights["embed_tokens.weight"][[token_id]]
        hidden += self._weights["embed_positions.weight"][position]
        for name, (text_memory, audio_memory) in zip(self._list_layers(), memories, strict=True):
            normalized = self._normalize(hidden, f"{name}.self_attn_layer_norm")
            text_memory[..., position:, :] = self._project_memory(normalized, f"{name}.self_attn")
            hidden += self._attend(normalized, text_memory, f"{name}.self_attn")
            normalized = self._normalize(hidden, f"{name}.encoder_attn_layer_norm")
            hidden += self._attend(normalized, audio_memory, f"{name}.encoder_attn")
            hidden = self._add_feed_forward(hidden, name)
        return self._normalize(hidden, "layer_norm")[0]


def transcribe_signal(signal: Signal) -> str:
    """Transcribe English speech without its pauses, with a disk cache.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono audio at 16 kHz, of any length.

    Returns
    -------
    text : str
    """
    memory = joblib.Memory(get_cache_directory() / "features", verbose=0)
    transcribe_window = memory.cache(_transcribe_window)
    windows = [signal[:0]]
    for segment in segmentation.find_segments(signal):
        speech = segmentation.cut_segment(signal, segment)
        if len(windows[-1]) + len(speech) > whisper.MAX_SEGMENT_SAMPLES:
            windows.append(speech)
        else:
            windows[-1] = np.concatenate([windows[-1], speech])
    return "".join(transcribe_window(window) for window in windows if len(window)).strip()


_load_transcriber = cache(Transcriber)


def _transcribe_window(signal: Signal) -> str:
    return _load_transcriber().transcribe_window(signal)
