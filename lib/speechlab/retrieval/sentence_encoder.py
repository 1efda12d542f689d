"""The sentence encoder: an utterance-level hash of an acoustic model's phone posteriors."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from speechlab.phonetics import acoustic_model, features
from speechlab.progress import show_progress
from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.weights import get_pretrained_path

BIT_COUNT = 768
BYTE_COUNT = BIT_COUNT // 8
WEIGHTS_PATH = get_pretrained_path("encoder")

_KIND = "encoder"
_WINDOW_COUNT = 12  # overlapping Gaussian windows along the sentence
_WINDOW_DEVIATION = 0.8  # in units of the spacing between windows


def pool_posteriors(posteriors: NDArray) -> NDArray:
    """Pool (n_frames, n_phones) posteriors into each phone's mass in each window, as one vector.

    Time is counted in speech frames, so pauses and tempo hardly move a phone. The square root
    keeps a long vowel from dominating a short consonant.
    """
    speech_posteriors = posteriors[:, 1:] + 1e-9  # column 0 is silence
    elapsed_fraction = np.cumsum(speech_posteriors.sum(axis=1)) / speech_posteriors.sum()
    distances = _WINDOW_COUNT * elapsed_fraction[:, None] - np.arange(_WINDOW_COUNT) - 0.5
    window_weights = np.exp(-0.5 * distances**2 / _WINDOW_DEVIATION**2)
    masses = window_weights.T @ speech_posteriors
    return np.sqrt(masses / masses.sum()).ravel()


@dataclass(frozen=True)
class SentenceEncoder:
    """Encoder from a whole sentence to 768 bits.

    Attributes
    ----------
    network : sequence of ndarray
        Weights of the acoustic model.
    center : ndarray of shape (n_features,)
        Mean of the pooled posteriors, so that each bit is as often 0 as 1.
    projection : ndarray of shape (n_features, 768)
        A random rotation.
    """

    network: acoustic_model.Weights
    center: NDArray
    projection: NDArray

    @classmethod
    def fit(cls, network: acoustic_model.Weights, signals: Iterable[NDArray], *, seed: int) -> Self:
        """Create an encoder on a trained acoustic model.

        Parameters
        ----------
        network : sequence of ndarray
            Weights of the acoustic model.
        signals : iterable of ndarray of shape (n_samples,)
            Speech at 16 kHz, from which the center is estimated.
        seed : int
            Seed of the rotation.

        Returns
        -------
        encoder : SentenceEncoder
        """
        pooled = [
            pool_posteriors(acoustic_model.compute_posteriors(signal, network))
            for signal in show_progress(signals, "Pooling")
        ]
        center = np.stack(pooled).mean(axis=0).astype(np.float32)
        gaussian = np.random.default_rng(seed).standard_normal((BIT_COUNT, len(center)))
        rotation, _ = np.linalg.qr(gaussian)
        # Round as `save` does, so that a saved encoder gives the same codes.
        return cls(network, center, rotation.T.astype(np.float16).astype(np.float32))

    def save(self, path: str | Path, *, with_network: bool = True) -> None:
        """Write the encoder to an .npz file.

        Parameters
        ----------
        path : str or Path
        with_network : bool, default=True
            If false, `load` uses the pretrained acoustic model.
        """
        arrays = [self.center, self.projection.astype(np.float16)]
        if with_network:
            arrays.extend(self.network)
        save_arrays(path, arrays, {}, kind=_KIND)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file written by `save`."""
        (center, projection, *network), _ = load_arrays(path, kind=_KIND)
        return cls(
            network or acoustic_model.load_pretrained_weights(),
            center,
            projection.astype(np.float32),
        )

    @cached_property
    def weights_hash(self) -> str:
        """Hash of the weights. Codes are comparable only between encoders with the same hash."""
        arrays = [*self.network, self.center, self.projection]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]

    def encode(self, signals: Iterable[NDArray]) -> NDArray[np.uint8]:
        """Encode whole sentences.

        Parameters
        ----------
        signals : iterable of ndarray of shape (n_samples,)
            Mono audio at 16 kHz, of any lengths.

        Returns
        -------
        codes : ndarray of shape (n_signals, 96), dtype uint8
        """
        codes = []
        for signal in show_progress(signals, "Encoding"):
            posteriors = acoustic_model.compute_posteriors(
                features.check_signal(signal), self.network
            )
            pooled = pool_posteriors(posteriors).astype(np.float32)
            codes.append(np.packbits((pooled - self.center) @ self.projection > 0))
        return np.array(codes, np.uint8).reshape(-1, BYTE_COUNT)


@cache
def load_pretrained_encoder() -> SentenceEncoder:
    """Load the sentence encoder that is distributed with the package.

    Returns
    -------
    encoder : SentenceEncoder
    """
    return SentenceEncoder.load(WEIGHTS_PATH)


def encode(signals: Iterable[NDArray]) -> NDArray[np.uint8]:
    """Encode whole sentences with the pretrained sentence encoder.

    Parameters
    ----------
    signals : iterable of ndarray of shape (n_samples,)
        Mono audio at 16 kHz, of any lengths.

    Returns
    -------
    codes : ndarray of shape (n_signals, 96), dtype uint8
        768 packed bits for each signal.
    """
    return load_pretrained_encoder().encode(signals)
