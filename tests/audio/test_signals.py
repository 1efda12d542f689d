import numpy as np

from speechlab import audio


def test_split_on_silence_bridges_short_pauses_and_drops_short_sounds(rng):
    signal = np.zeros(32_000, np.float32)
    for start, end in ((1600, 4800), (5600, 8000), (16_000, 24_000), (30_080, 30_400)):
        signal[start:end] = rng.standard_normal(end - start)
    assert audio.split_on_silence(signal).tolist() == [[1600, 8000], [16_000, 24_000]]
