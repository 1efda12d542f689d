from dataclasses import replace

import numpy as np

from speechlab.retrieval.experiment.pretrained_wavenet import load_wavenet, save_wavenet
from speechlab.retrieval.network import HashNetworkConfig, build_encoder

CONFIG = HashNetworkConfig(width=4, stack_count=1, full_length=False, frame_step=3)


def test_load_wavenet_restores_only_the_same_encoder(tmp_path):
    path = tmp_path / "wavenet.npz"
    encoder = build_encoder(CONFIG)
    save_wavenet(encoder, [{"training": 1.5}], CONFIG, path)

    def build_edited_encoder(config):
        return build_encoder(replace(config, stack_count=2))

    loaded_encoder, history = load_wavenet(replace(CONFIG, bit_count=48), build_encoder, path)

    np.testing.assert_equal(loaded_encoder.get_weights(), encoder.get_weights())
    assert history == [{"training": 1.5}]
    assert load_wavenet(replace(CONFIG, frame_step=6), build_encoder, path) is None
    assert load_wavenet(CONFIG, build_edited_encoder, path) is None
