"""The push of claim W5: on a generator with a known [s] latent, and on the pretrained ones."""

import numpy as np
import pandas as pd
import pytest

from speechlab import wavegan
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.wavegan import experiment
from speechlab.wavegan.measurement.onsets import normalize_clip
from speechlab.wavegan.probing import LatentProbe

S_LATENT = 1


@pytest.mark.parametrize(("has_variation", "expected_diversity"), [(True, 1), (False, 0)])
def test_push_best_latents_finds_s_latent_and_detects_copies(
    rng, has_variation, expected_diversity
):
    vowel = Segment("AA", 120)
    with_s, without_s = (
        normalize_clip(synthesize_segments([*consonants, vowel], Voice(), rng))
        for consonants in ([Segment("S", 90), Segment("T", 50, 20)], [Segment("T", 50, 60)])
    )

    def generate(latents):
        has_s = latents[:, [S_LATENT]] < -10
        gains = np.where(has_s & (not has_variation), 1, np.exp(latents[:, [-1]] / 2))
        return np.where(has_s, with_s, without_s) * gains

    probe = LatentProbe(generate, pd.DataFrame([2.0, 1.0]), slopes=np.array([2.0, -1.0, 0.0]))
    latents, starts = rng.uniform(-1, 1, (2, 8, 3))

    pushes = experiment.push_best_latents([probe], latents, starts, [5, 15])

    assert pushes[5].s_rate.value == 0
    assert pushes[15].s_rate.value == pushes[15].stv_rate.value == 1
    assert pushes[15].diversity == pytest.approx(expected_diversity, abs=0.3)


@pytest.mark.parametrize(("name", "expected"), [("waveform", True), ("small_vocoder", False)])
def test_normalizes_latents_agrees_with_response_to_scaled_latents(rng, name, expected):
    generator = wavegan.load_pretrained_generator(name)
    latents = wavegan.draw_latents(2, rng)

    is_invariant = np.allclose(
        generator.network(latents), generator.network(4 * latents), atol=1e-3
    )

    assert experiment.normalizes_latents(generator) == is_invariant == expected


def test_small_vocoder_runs_are_three_different_trainings(rng):
    generators = experiment.load_pretrained_runs("small_vocoder", 3)
    latents = wavegan.draw_latents(1, rng)

    assert [generator.metadata["seed"] for generator in generators] == [0, 1, 2]
    assert len({generator(latents).tobytes() for generator in generators}) == 3
