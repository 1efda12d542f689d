"""One update of the published WaveGAN, against the same update in plain eager PyTorch.

An update is five WGAN-GP discriminator steps and one generator step, at a batch size of 64. This
needs a GPU, and only NumPy, SciPy, Keras, a backend and PyTorch:

    KERAS_BACKEND=jax XLA_PYTHON_CLIENT_PREALLOCATE=false python benchmarks/bench_gan_update.py
"""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from speechlab.nn.backend import get_device_name
from speechlab.nn.precision import use_precision
from speechlab.wavegan import networks
from speechlab.wavegan.recipes import LATENT_COUNT, RECIPES
from speechlab.wavegan.training import GANUpdater

CONFIG = RECIPES["published"]
CHANNEL_COUNTS = [1, 64, 128, 256, 512, 1024]
WARMUP_UPDATES = 3
TIMED_UPDATES = 30

Update = Callable[[], Any]


def build_keras_update(clips: NDArray, mixed_precision: bool) -> Update:
    """Return a function that runs one update, and returns a scalar on the device."""
    averaged_generator = networks.build_generator(CONFIG)
    with use_precision(mixed_precision):
        generator = networks.build_generator(CONFIG)
        discriminator = networks.build_discriminator(CONFIG, (CONFIG.output_length, 1))
    gan = GANUpdater(CONFIG, generator, [discriminator], averaged_generator, clips[..., None], 1000)
    rng = np.random.default_rng(0)

    def update() -> Any:
        gan.update(0, rng)
        return gan.generator_optimizer.iterations.value

    return update


class TorchPhaseShuffle(nn.Module):
    """Shift by up to two steps, filling the gap by reflection."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        start = np.random.default_rng().integers(5)
        padded = nn.functional.pad(inputs, (2, 2), mode="reflect")
        return padded[..., start : start + inputs.shape[-1]]


def build_torch_networks() -> tuple[nn.Module, nn.Module]:
    """Return the published generator and discriminator."""
    generator = [nn.Linear(LATENT_COUNT, 16 * 1024), nn.Unflatten(1, (1024, 16))]
    for input_count, output_count in pairwise(reversed(CHANNEL_COUNTS)):
        generator += [nn.ReLU(), nn.ConvTranspose1d(input_count, output_count, 25, 4, 11, 1)]
    discriminator = []
    for input_count, output_count in pairwise(CHANNEL_COUNTS):
        if discriminator:
            discriminator.append(TorchPhaseShuffle())
        discriminator += [nn.Conv1d(input_count, output_count, 25, 4, 11), nn.LeakyReLU(0.2)]
    return (
        nn.Sequential(*generator, nn.Tanh()).cuda(),
        nn.Sequential(*discriminator, nn.Flatten(), nn.Linear(16 * 1024, 1)).cuda(),
    )


def build_torch_update(clips: NDArray, mixed_precision: bool) -> Update:
    """Return the same update in eager PyTorch, with the data on the device."""
    generator, discriminator = build_torch_networks()
    generator_optimizer, discriminator_optimizer = (
        torch.optim.Adam(model.parameters(), CONFIG.learning_rate, CONFIG.adam_betas)
        for model in (generator, discriminator)
    )
    examples = torch.from_numpy(clips[:, None]).cuda()
    autocast = torch.autocast("cuda", torch.bfloat16, enabled=mixed_precision)

    def generate() -> torch.Tensor:
        return generator(2 * torch.rand(CONFIG.batch_size, LATENT_COUNT, device="cuda") - 1)

    def compute_discriminator_loss() -> torch.Tensor:
        real = examples[torch.randint(len(examples), (CONFIG.batch_size,), device="cuda")]
        with torch.no_grad():
            generated = generate().float()
        mixing_weights = torch.rand(CONFIG.batch_size, 1, 1, device="cuda")
        interpolated = torch.lerp(generated, real, mixing_weights).requires_grad_()
        scores = discriminator(interpolated)
        (gradients,) = torch.autograd.grad(scores.sum(), interpolated, create_graph=True)
        penalty = (gradients.flatten(1).norm(dim=1) - 1).square().mean()
        score_gap = discriminator(real).mean() - discriminator(generated).mean()
        return CONFIG.penalty_weight * penalty - score_gap

    def update() -> Any:
        for _ in range(CONFIG.discriminator_steps):
            with autocast:
                loss = compute_discriminator_loss()
            discriminator_optimizer.zero_grad()
            loss.backward()
            discriminator_optimizer.step()
        with autocast:
            loss = -discriminator(generate()).mean()
        generator_optimizer.zero_grad()
        loss.backward(inputs=list(generator.parameters()))
        generator_optimizer.step()
        return loss.detach()

    return update


def time_updates(update: Update, count: int) -> float:
    """Return the mean time of `count` updates in seconds, including the wait for the device."""
    start_time = time.perf_counter()
    results = [update() for _ in range(count)]
    float(results[-1])
    return (time.perf_counter() - start_time) / count


def main() -> None:
    """Print the time of one update in each implementation."""
    torch.backends.cudnn.benchmark = True
    clips = np.random.default_rng(0).uniform(-0.5, 0.5, (512, CONFIG.output_length)).astype("f")
    print(f"On the {get_device_name()}:")
    for name, build_update, mixed_precision in [
        ("speechlab, bfloat16", build_keras_update, True),
        ("eager PyTorch, float32", build_torch_update, False),
        ("eager PyTorch, bfloat16", build_torch_update, True),
    ]:
        update = build_update(clips, mixed_precision)
        time_updates(update, WARMUP_UPDATES)
        print(f"{name}: {1000 * time_updates(update, TIMED_UPDATES):.1f} ms", flush=True)


if __name__ == "__main__":
    main()
