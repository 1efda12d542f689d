"""The script that trains the stop detector, on a few simulated syllables."""

import numpy as np
import pytest

import train_stop_detector as script
from speechlab.nn.inference import predict_mlp


@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")  # of the small sample
def test_train_detector_separates_new_stops_from_other_consonants(rng):
    training_data = script.build_dataset(list(script.simulate_examples(140, rng)), rng)
    X, y, _ = script.build_dataset(list(script.simulate_examples(60, rng)), rng)

    hidden_kernel, output_kernel, hidden_bias, output_bias = script.train_detector(*training_data)

    logits = predict_mlp(X, [(hidden_kernel, hidden_bias), (output_kernel, output_bias)])
    is_accepted = logits.ravel() > 0
    assert np.mean(is_accepted[y]) > 0.8
    assert np.mean(is_accepted[~y]) < 0.2
