"""Write the expected values of tests/nn/test_whisper.py with the reference implementation.

Needs torch and transformers, which the tests do not: python scripts/whisper_reference.py
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

EXPECTED_PATH = Path(__file__).parent.parent / "tests" / "nn" / "whisper_reference.npz"
MODEL_NAME = "openai/whisper-base"
RATE = 16_000
SAMPLES_PER_FRAME = 320
SAMPLE_COUNTS = {"short": 20_800, "full": 30 * RATE}


def make_signal(sample_count: int) -> NDArray:
    """Generate a sawtooth wave with a modulated pitch and level, over faint noise."""
    time_s = np.arange(sample_count) / RATE
    sawtooth = (140 * time_s + 9 * np.sin(2.3 * time_s) + 1e-3) % 1 - 0.5
    noise = np.random.default_rng(0).standard_normal(sample_count)
    return (0.3 * sawtooth * np.sin(5 * time_s) ** 2 + 0.003 * noise).astype(np.float32)


def subsample_states(states: NDArray) -> NDArray:
    """Select every layer, five evenly spaced frames, and every 16th unit."""
    frame_indices = np.linspace(0, states.shape[1] - 1, 5).astype(int)
    return states[:, frame_indices, ::16]


def write_small_model(directory: Path, seed: int = 0) -> Path:
    """Write a random model with two layers of width 64, for tests that need no download."""
    shapes: dict[str, tuple[int, ...]] = {
        "conv1": (64, 80, 3),
        "conv2": (64, 64, 3),
        "embed_positions": (1500, 64),
        "layer_norm": (64,),
    }
    for layer in ("layers.0", "layers.1"):
        for projection in ("q", "k", "v", "out"):
            shapes[f"{layer}.self_attn.{projection}_proj"] = (64, 64)
        shapes[f"{layer}.self_attn_layer_norm"] = (64,)
        shapes[f"{layer}.final_layer_norm"] = (64,)
        shapes[f"{layer}.fc1"] = (128, 64)
        shapes[f"{layer}.fc2"] = (64, 128)

    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in shapes.items():
        mean = 1 if name.endswith("layer_norm") else 0
        weights[f"encoder.{name}.weight"] = rng.normal(mean, 0.1, shape)
        weights[f"encoder.{name}.bias"] = np.zeros(shape[0])
    save_file(weights, directory / "model.safetensors")
    return directory


def main() -> None:
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    extractor = WhisperFeatureExtractor.from_pretrained(MODEL_NAME)
    encoder = WhisperModel.from_pretrained(MODEL_NAME).encoder.eval()
    position_embeddings = encoder.embed_positions.weight.data

    expected = {}
    for name, sample_count in SAMPLE_COUNTS.items():
        # The reference requires as many frames as it has positions, so the positions are truncated.
        frame_count = sample_count // SAMPLES_PER_FRAME
        encoder.config.max_source_positions = frame_count
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(
            position_embeddings[:frame_count]
        )
        inputs = extractor(
            make_signal(sample_count), sampling_rate=RATE, padding=False, return_tensors="pt"
        )
        with torch.inference_mode():
            states = encoder(inputs.input_features, output_hidden_states=True).hidden_states
        expected[name] = subsample_states(torch.cat(states).numpy())
    np.savez(EXPECTED_PATH, **expected)


if __name__ == "__main__":
    main()
