import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def synthetic_steps(rng):
    """Interpolations along three latents: 0 fades by 0.06, and 2 has a rising centre of gravity."""
    levels = [range(3), range(29), np.linspace(0, 1, 8)]
    index = pd.MultiIndex.from_product(levels, names=["latent", "path", "position"])
    steps = index.to_frame(index=False)
    intensity_noise, center_noise, skew_noise = rng.standard_normal((3, len(steps)))
    fade = 0.06 * steps.position * (steps.latent == 0)
    return steps.assign(
        intensity_ratio=0.48 - fade + 0.001 * steps.path + 0.01 * intensity_noise,
        centre_hz=center_noise + 2 * (steps.latent == 2) * steps.position,
        skew=skew_noise,
        kurtosis=intensity_noise,
    )
