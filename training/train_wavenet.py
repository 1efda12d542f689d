"""Pre-train the retrieval paper's encoder on arctic and librispeech, as the open profile does.

usage: python training/train_wavenet.py [--epochs N] [--seed N]
"""

import typer

from speechlab import corpora
from speechlab.nn.checkpoints import CheckpointPolicy
from speechlab.phonetics import features
from speechlab.retrieval import datasets, training
from speechlab.retrieval.experiment import pretrained_wavenet
from speechlab.retrieval.network import HashNetworkConfig

CONFIG = HashNetworkConfig(
    width=32, stack_count=1, full_length=False, frame_step=3, quick_start=True
)


def main(epochs: int = 8, seed: int = 0) -> None:
    """Run stage 1, and replace the package's weights."""
    sources = [corpora.load(name) for name in ("arctic", "librispeech")]
    log_mels = [
        features.compute_speech_log_mel(signal)
        for recordings in sources
        for signal in recordings.signals()
    ]
    encoder, history = training.pretrain_encoder(
        log_mels,
        datasets.list_transcripts(sources, "phonemes"),
        CONFIG,
        epochs=epochs,
        seed=seed,
        policy=CheckpointPolicy(use_cache=True),
    )
    pretrained_wavenet.save_wavenet(encoder, history, CONFIG, pretrained_wavenet.WEIGHTS_PATH)


if __name__ == "__main__":
    typer.run(main)
