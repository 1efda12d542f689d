"""Train the pretrained acoustic model and sentence encoder on librispeech and arctic.

usage: python training/train_sentence_encoder.py STEPS [--seed N] [--projection-only]
"""

import time

import typer

from speechlab import corpora
from speechlab.audio import RATE
from speechlab.phonetics import acoustic_model, acoustic_model_training
from speechlab.retrieval import sentence_encoder
from speechlab.storage.arrays import save_arrays
from speechlab.weights import get_pretrained_path

CENTERING_RECORDING_STEP = 5


def main(steps: int, seed: int = 0, projection_only: bool = False) -> None:
    """Train for STEPS steps, and replace the package's weights."""
    examples = []
    for name in ("librispeech", "arctic"):
        examples += acoustic_model_training.align_recordings(corpora.load(name))
    signals = [signal for signal, _ in examples]

    network = acoustic_model.load_pretrained_weights()
    if not projection_only:
        start_s = time.process_time()
        network = acoustic_model_training.train_network(examples, steps=steps, seed=seed)
        model_card = {
            "steps": steps,
            "seed": seed,
            "cpu_s": round(time.process_time() - start_s),
            "recordings": len(signals),
            "hours": round(sum(map(len, signals)) / RATE / 3600, 2),
        }
        name = acoustic_model.PRETRAINED_NAME
        save_arrays(get_pretrained_path(name), network, model_card, kind=name)

    centering_signals = signals[::CENTERING_RECORDING_STEP]
    encoder = sentence_encoder.SentenceEncoder.fit(network, centering_signals, seed=seed)
    encoder.save(sentence_encoder.WEIGHTS_PATH, with_network=False)


if __name__ == "__main__":
    typer.run(main)
