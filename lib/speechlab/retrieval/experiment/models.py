"""The models that the notebook trains. Keras is imported only where it is needed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import NDArray

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.retrieval.sentence_encoder import SentenceEncoder

if TYPE_CHECKING:
    import keras

    from speechlab.retrieval.network import HashNetworkConfig
    from speechlab.retrieval.portable import TrainingSet


_CENTERING_RECORDING_STEP = 5


class NetworkRun(NamedTuple):
    """The result of training the hash network with one seed.

    Attributes
    ----------
    codes : dict of str to ndarray of shape (n_recordings, n_bytes)
        Packed codes of the test recordings, by condition.
    pretraining_history, finetuning_history : list of dict
        The losses of each epoch.
    device : str, optional
        The processor, if the training ran on another machine.
    """

    codes: dict[str, NDArray]
    pretraining_history: list[dict[str, float]]
    finetuning_history: list[dict[str, float]]
    device: str = ""


def has_library_architecture(model: "keras.Model", config: "HashNetworkConfig") -> bool:
    """Test whether a model has the layers and connections of `network.build_hash_network`.

    Parameters
    ----------
    model : keras.Model
    config : HashNetworkConfig

    Returns
    -------
    is_equal : bool
    """
    from speechlab.nn.architecture import hash_architecture
    from speechlab.retrieval import network

    library_model = network.build_hash_network(config, network.build_encoder(config))
    return hash_architecture(model) == hash_architecture(library_model)


def load_external_runs(directory: str, training_set: "TrainingSet") -> list[NetworkRun]:
    """Load the runs that ``python -m speechlab.train`` made from `training_set`.

    Parameters
    ----------
    directory : str
        The directory of its ``codes_SEED.npz`` files.
    training_set : TrainingSet

    Returns
    -------
    runs : list of NetworkRun
    """
    from speechlab.retrieval.portable import load_trained_runs

    return [
        NetworkRun(run.codes, run.pretraining_history, run.finetuning_history, run.device)
        for run in load_trained_runs(directory, training_set)
    ]


def train_sentence_encoder(
    sources: Sequence[Recordings], *, steps: int, seed: int
) -> SentenceEncoder:
    """Train an acoustic model, and a sentence encoder on it.

    Parameters
    ----------
    sources : sequence of Recordings
        English speech with a ``text``.
    steps : int
        Number of training steps.
    seed : int

    Returns
    -------
    encoder : SentenceEncoder
    """
    from speechlab.phonetics.acoustic_model_training import align_recordings, train_network

    if not sources:
        raise InputError("retrain=True needs transcribed speech, but training_data=''.")
    examples = [example for recordings in sources for example in align_recordings(recordings)]
    weights = train_network(examples, steps=steps, seed=seed)
    signals = [signal for signal, _ in examples[::_CENTERING_RECORDING_STEP]]
    return SentenceEncoder.fit(weights, signals, seed=seed)
