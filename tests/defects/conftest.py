import numpy as np
import pytest

from speechlab import corpora
from speechlab.audio import RATE
from speechlab.defects import datasets
from speechlab.phonetics.sentences import generate_sentences


@pytest.fixture(scope="session")
def simulate_child():
    """A function that synthesizes a child who reads two random sentences."""
    return lambda label, rng: datasets.simulate_reading(label, generate_sentences(2, rng), rng)


@pytest.fixture(scope="module")
def learner_recordings(sample):
    return corpora.load(str(sample / "speechocean"))


@pytest.fixture(scope="module")
def reading(learner_recordings):
    """The signal and the text of the best rated sentence in speechocean's sample."""
    name = learner_recordings.table.total.idxmax()
    return learner_recordings.signal(name), learner_recordings.table.text[name]


@pytest.fixture(scope="session")
def non_speech_signals():
    times_s = np.arange(3 * RATE) / RATE
    return {
        "noise": np.random.default_rng(1).standard_normal(len(times_s)) / 10,
        "chord": sum(np.sin(2 * np.pi * hz * times_s) for hz in (261.6, 329.6, 392)) / 4,
        "tone": np.sin(2 * np.pi * 220 * times_s) / 2,
    }
