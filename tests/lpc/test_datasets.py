import numpy as np
import pytest

from speechlab import lpc
from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.lpc import Model, datasets
from speechlab.lpc.experiment import compute_gain


@pytest.fixture
def recordings(speech):
    """A sentence, and a recording whose only sound is its last 10 ms."""
    click = np.zeros(16_000, np.float32)
    click[-160:] = np.sin(np.arange(160))
    rows = [
        {"name": "sentence", "speaker": "a", "signal": speech},
        {"name": "click", "speaker": "b", "signal": click},
    ]
    return Recordings.from_simulation(rows)


def test_load_excerpts_normalizes_and_skips_short_recording(recordings):
    excerpts = datasets.load_excerpts(recordings, rate=8000, max_duration_s=0.5)
    assert list(excerpts) == ["sentence"]
    assert len(excerpts["sentence"]) == 4000
    assert np.abs(excerpts["sentence"]).max() == 1
    assert [entry["recording"] for entry in recordings.skipped] == ["click"]


def test_load_excerpts_reports_short_duration_as_parameter_error(recordings):
    with pytest.raises(InputError, match="max_length=80"):
        datasets.load_excerpts(recordings, rate=8000, max_duration_s=0.01)
    assert not recordings.skipped


@pytest.mark.parametrize(
    ("kind", "exact_model", "other_model"),
    [("tent", Model(2, 3), Model(10)), ("linear", Model(10), Model(2, 3))],
)
def test_simulate_control_is_fitted_by_only_one_model(kind, exact_model, other_model):
    control = datasets.simulate_control(kind, seed=0)
    target = control.targets["signal 0"]

    def compute_settled_gain(model):
        result = lpc.predict(control.inputs["signal 0"], model, forgetting=0.99, target=target)
        return compute_gain(target[-500:], result.prior_error[-500:])

    assert compute_settled_gain(exact_model) > 60
    assert compute_settled_gain(other_model) < 6
