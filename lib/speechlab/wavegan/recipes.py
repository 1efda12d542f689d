"""The sizes and schedules of the GANs: the published one, and our two that train on a CPU."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from speechlab.wavegan.constants import CLIP_LENGTH, VOCODER_CHANNEL_COUNT, VOCODER_HOP_LENGTH

LATENT_COUNT = 100

# Field names that differ from their keys in a generator file.
_STORED_KEYS = {
    "use_vocoder": "vocoded",
    "output_length": "length",
    "layer_count": "depth",
    "kernel_size": "kernel",
    "max_phase_shift": "shuffle",
    "batch_size": "batch",
    "discriminator_steps": "critic_steps",
    "penalty_weight": "penalty",
    "penalty_interval": "penalty_every",
    "adam_betas": "momenta",
    "ema_decay": "averaging",
    "upsampling_layers": "upsampling",
    "discriminator_inputs": "views",
    "final_rate_fraction": "last_rate",
}


@dataclass(frozen=True)
class GANConfig:
    """Sizes and schedule of a GAN. The defaults are the published ones (Donahue et al. 2019).

    Parameters
    ----------
    use_vocoder : bool
        The networks work on vocoder frames instead of samples.
    output_length : int
        Length of the generator's output, in samples or vocoder frames.
    layer_count : int
        Convolutions in each network.
    width : int
        Filters of the layer next to the signal. Each further layer has twice as many.
    kernel_size, stride : int
        Shape of each convolution, in time steps.
    max_phase_shift : int
        Largest shift of the phase shuffle, in time steps.
    batch_size : int
        Clips in a batch.
    discriminator_steps : int
        Discriminator updates for each generator update.
    loss : {"wasserstein", "logistic"}
        WGAN-GP, or the non-saturating loss with a gradient penalty at real data (R1).
    penalty_weight : float
        Weight of the gradient penalty.
    penalty_interval : int
        Apply the penalty at every this many steps, scaled up to match.
    learning_rate : float
        Initial learning rate of Adam.
    final_rate_fraction : float
        Fraction of `learning_rate` that a cosine schedule ends at.
    adam_betas : (float, float)
        Adam's decay rates.
    ema_decay : float
        Decay of the exponential moving average of the generator's weights. 0 turns it off.
    upsampling_layers : tuple of (stride, filters)
        Layers of the compact generator, which then replaces WaveGAN's.
    discriminator_inputs : tuple of str
        Names in `discriminator_inputs.TRANSFORMS`. Each gets a compact discriminator, and these
        replace WaveGAN's.
    """

    use_vocoder: bool = False
    output_length: int = 16_384
    layer_count: int = 5
    width: int = 64
    kernel_size: int = 25
    stride: int = 4
    max_phase_shift: int = 2
    batch_size: int = 64
    discriminator_steps: int = 5
    loss: Literal["wasserstein", "logistic"] = "wasserstein"
    penalty_weight: float = 10.0
    penalty_interval: int = 1
    learning_rate: float = 1e-4
    final_rate_fraction: float = 1.0
    adam_betas: tuple[float, float] = (0.5, 0.9)
    ema_decay: float = 0.0
    upsampling_layers: tuple[tuple[int, int], ...] = ()
    discriminator_inputs: tuple[str, ...] = ()

    @property
    def channel_count(self) -> int:
        """Channels of the generator's output."""
        return VOCODER_CHANNEL_COUNT if self.use_vocoder else 1

    def to_metadata(self) -> dict[str, Any]:
        """Return the fields under the keys that files store."""
        return {_STORED_KEYS.get(name, name): value for name, value in asdict(self).items()}

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        """Return the configuration that `to_metadata` described, after a round trip in JSON."""
        field_names = {key: name for name, key in _STORED_KEYS.items()}
        fields = {field_names.get(key, key): _to_tuples(value) for key, value in metadata.items()}
        return cls(**fields)


def _to_tuples(value: Any) -> Any:
    """Convert nested lists to tuples."""
    return tuple(map(_to_tuples, value)) if isinstance(value, list) else value


# The training configurations, by the value of the notebook parameter `recipe`.
RECIPES: dict[str, GANConfig] = {
    "published": GANConfig(),
    "waveform": GANConfig(
        output_length=CLIP_LENGTH,
        upsampling_layers=((12, 192), (2, 256), (2, 192), (2, 128), (4, 64), (16, 1)),
        discriminator_inputs=("short", "long", "autocorrelation", "samples"),
        max_phase_shift=0,
        batch_size=16,
        discriminator_steps=1,
        loss="logistic",
        penalty_weight=25.0,
        penalty_interval=4,
        learning_rate=1e-3,
        final_rate_fraction=0.05,
        adam_betas=(0.0, 0.99),
        ema_decay=0.998,
    ),
    "laptop": GANConfig(
        use_vocoder=True,
        output_length=CLIP_LENGTH // VOCODER_HOP_LENGTH,
        layer_count=4,
        width=48,
        kernel_size=6,
        stride=2,
        max_phase_shift=0,
        batch_size=32,
        discriminator_steps=1,
        loss="logistic",
        penalty_weight=7.5,
        learning_rate=5e-4,
        adam_betas=(0.0, 0.99),
        ema_decay=0.998,
    ),
}
