"""Train a pretrained generator on LibriSpeech's onsets, and write it into the package."""

from dataclasses import replace

import numpy as np
import typer

from speechlab import corpora
from speechlab.wavegan import RECIPES, datasets, experiment, train_gan
from speechlab.wavegan.generator import PRETRAINED_NAMES
from speechlab.weights import get_pretrained_path

CORPUS = "librispeech"
CONFIGS = {
    "waveform": RECIPES["waveform"],
    "vocoder": RECIPES["laptop"],
    "small_vocoder": replace(RECIPES["laptop"], width=16),
}
STEP_COUNTS = {"waveform": 26_000, "vocoder": 14_000, "small_vocoder": 4_000}
EVALUATION_SEED = 99
EVALUATION_COUNT = 12  # entries in the history; this does not affect the weights


def main(generator: str, seed: int = 0) -> None:
    """Train GENERATOR, which is "waveform", "small_vocoder" (seeds 0 to 2) or "vocoder" (0)."""
    path = get_pretrained_path(PRETRAINED_NAMES[generator][seed])
    clips, _ = datasets.collect_onsets(corpora.load(CORPUS))
    trained = train_gan(
        clips,
        CONFIGS[generator],
        steps=STEP_COUNTS[generator],
        seed=seed,
        evaluation_callback=experiment.make_evaluation_callback(clips, seed=EVALUATION_SEED),
        evaluation_count=EVALUATION_COUNT,
    )
    trained.metadata["data"] = CORPUS
    trained.save(path, np.float16)


if __name__ == "__main__":
    typer.run(main)
