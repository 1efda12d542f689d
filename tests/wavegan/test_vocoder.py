"""The source-filter vocoder."""

import numpy as np

from speechlab import wavegan
from speechlab.wavegan import datasets, experiment, vocoder


def test_vocoder_round_trip_preserves_vot_and_aperiodic_frication():
    clips, _ = datasets.collect_onsets(datasets.simulate_words(count=45, seed=0))
    frames = np.stack([vocoder.analyze_clip(clip) for clip in clips])

    resynthesized = vocoder.synthesize_clips(frames, clips)

    expected = wavegan.measure(clips)
    actual = wavegan.measure(resynthesized)
    assert (actual.has_s == expected.has_s).mean() > 0.95
    assert (actual.vot_ms - expected.vot_ms).abs().median() <= 4
    assert np.median(experiment.compute_frication_periodicity(resynthesized)) < 0.3
