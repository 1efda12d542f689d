from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from speechlab.retrieval import batching, network, training
from speechlab.retrieval.preprocessing import compute_mfccs
from speechlab.retrieval.transcripts import tokenize_transcripts

FULL_LENGTH = network.HashNetworkConfig(width=4, stack_count=1, bit_count=24)
STRETCHED = replace(FULL_LENGTH, full_length=False, frame_step=6, quick_start=True)


@pytest.fixture
def log_mels(rng):
    return [rng.standard_normal((length, 40), np.float32) for length in range(40, 52)]


@pytest.mark.training
def test_quick_start_trains_both_stages(log_mels):
    encoder, history = training.pretrain_encoder(log_mels, ["ab"] * 12, STRETCHED, epochs=4, seed=0)
    assert history[-1]["training"] < history[0]["training"]
    model, history = training.finetune_network(
        log_mels, list("abc") * 4, STRETCHED, encoder, epochs=2, seed=0
    )
    assert np.isfinite(history[-1]["training"])
    assert not np.array_equal(model.get_layer("wavenet").get_weights()[0], encoder.get_weights()[0])
    codes = training.compute_codes(model, log_mels)
    assert codes.shape == (12, 3)
    np.testing.assert_array_equal(training.compute_codes(model, log_mels[::-1]), codes[::-1])


def test_finetune_network_trains_the_given_builder_and_keeps_a_frozen_encoder(log_mels):
    config = replace(FULL_LENGTH, freeze_encoder=True)
    encoder = network.build_encoder(config)

    def build_network(config, encoder):
        return network.build_hash_network(replace(config, bit_count=48), encoder)

    model, history = training.finetune_network(
        log_mels, list("ab") * 6, config, encoder, epochs=1, seed=0, build_network=build_network
    )
    assert model.output_shape == (None, 48)
    assert list(history[0]) == ["training", "validation"]
    np.testing.assert_equal(model.get_layer("wavenet").get_weights(), encoder.get_weights())


def test_padded_batches_hold_every_recording_unchanged_in_two_shapes(rng):
    mfccs = [compute_mfccs(rng.standard_normal((n, 40), np.float32)) for n in range(20, 320, 3)]
    labels = [np.array([index + 1], np.int32) for index in range(100)]
    batches = list(batching.batch_padded_transcriptions(mfccs, labels, np.arange(100), rng))

    assert len({batch[0].shape for batch in batches}) == 2
    seen_indices = set()
    for inputs, targets, _ in batches:
        for padded, (label,) in zip(inputs, targets, strict=True):
            expected = mfccs[label - 1]
            np.testing.assert_array_equal(padded[: len(expected)], expected)
            assert not padded[len(expected) :].any()
            seen_indices.add(label - 1)
    assert seen_indices == set(range(100))


def test_tokenize_transcripts_handles_any_script():
    table = pd.DataFrame({"text": ["Spit, 你好!"]})
    assert tokenize_transcripts(table, "phonemes") == [["S", "P", "IH", "T"]]
    assert tokenize_transcripts(table, "characters") == [list("spit你好")]
