import numpy as np
import pandas as pd
import pytest

from speechlab import audio
from speechlab.corpora import Recordings


@pytest.fixture(scope="session")
def coughs(sample):
    """Up to three seconds of each real cough recording, normalized to a peak of 0.5."""
    signals = [audio.load(path)[:48_000] for path in sorted(sample.glob("coswara/*/*.wav"))]
    usable = [signal for signal in signals if len(signal) > 16_000 and np.ptp(signal) > 0.02]
    return [0.5 * signal / np.abs(signal).max() for signal in usable]


@pytest.fixture(scope="session")
def make_recordings():
    """Make recordings of one speaker per signal, by default with alternating labels."""

    def make(signals, labels=None, **columns):
        if labels is None:
            labels = np.resize(["negative", "positive"], len(signals))
        names = [f"p{index}" for index in range(len(signals))]
        table = pd.DataFrame({"name": names, "speaker": names, "label": labels, **columns})
        table["signal"] = [np.float32(signal) for signal in signals]
        return Recordings.from_simulation(table.to_dict("records"))

    return make


@pytest.fixture(scope="session")
def make_cohort():
    """Make a table of one speaker per label, with no audio."""

    def make(labels, **columns):
        names = [f"p{index}" for index in range(len(labels))]
        table = pd.DataFrame({"speaker": names, "label": labels, **columns}, names)
        return Recordings("cohort", table)

    return make
