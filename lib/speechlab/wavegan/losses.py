"""The adversarial losses.

The published loss is Wasserstein's with a gradient penalty (WGAN-GP; Gulrajani et al. 2017). Our
recipes use the logistic loss with a penalty at real data (R1; Mescheder et al. 2018), which needs
one discriminator step where WGAN-GP needs five.
"""

from collections.abc import Callable
from functools import partial

from keras import ops

from speechlab.nn.backend import Tensor
from speechlab.wavegan.recipes import GANConfig

Discriminator = Callable[..., Tensor]

_EPSILON = 1e-12  # keeps the derivative of the square root finite


def compute_gradient_penalty(
    discriminator: Discriminator, real: Tensor, generated: Tensor, mixing_weights: Tensor
) -> Tensor:
    """Return WGAN-GP's penalty: the mean of (|gradient| - 1)^2 between real and generated clips.

    Parameters
    ----------
    discriminator : callable
        ``discriminator(inputs, training=True)`` returns one score for each clip.
    real, generated : tensor of shape (n_clips, n_steps, n_channels)
    mixing_weights : tensor of shape (n_clips, 1, 1)
        Weight of the real clip in each interpolation, from 0 to 1.

    Returns
    -------
    penalty : scalar tensor
    """
    interpolated = mixing_weights * real + (1 - mixing_weights) * generated
    gradient_norms = ops.sqrt(_compute_squared_gradients(discriminator, interpolated) + _EPSILON)
    return ops.mean((gradient_norms - 1) ** 2)


def compute_discriminator_loss(
    discriminator: Discriminator,
    real: Tensor,
    generated: Tensor,
    mixing_weights: Tensor,
    config: GANConfig,
    *,
    use_penalty: bool = True,
) -> tuple[Tensor, Tensor]:
    """Return the discriminator's loss, and the mean score of real minus generated clips."""
    real_scores = discriminator(real, training=True)
    generated_scores = discriminator(generated, training=True)
    score_gap = ops.mean(real_scores - generated_scores)
    is_wasserstein = config.loss == "wasserstein"
    if is_wasserstein:
        loss = -score_gap
    else:
        loss = ops.mean(ops.softplus(-real_scores) + ops.softplus(generated_scores))
    if not use_penalty:
        return loss, score_gap

    if is_wasserstein:
        penalty = compute_gradient_penalty(discriminator, real, generated, mixing_weights)
    else:
        penalty = ops.mean(_compute_squared_gradients(discriminator, real))
    return loss + config.penalty_weight * config.penalty_interval * penalty, score_gap


def compute_generator_loss(generated_scores: Tensor, config: GANConfig) -> Tensor:
    """Return the generator's loss, given the discriminators' scores of its clips."""
    if config.loss == "wasserstein":
        return -ops.mean(generated_scores)
    return ops.mean(ops.softplus(-generated_scores))


def _compute_squared_gradients(discriminator: Discriminator, inputs: Tensor) -> Tensor:
    """Return the squared norm of each score's gradient with respect to its input, (n_clips,)."""
    gradients = ops.grad(partial(discriminator, training=True))(inputs)
    return ops.sum(gradients**2, axis=(1, 2))
