"""The sentences that describe the results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from speechlab.evaluation.intervals import Estimate
from speechlab.notebook import format_difference
from speechlab.wavegan import probing
from speechlab.wavegan.experiment.latents import (
    STEERING_GAIN_COLUMN,
    STEERING_ROW,
    STV_SHARE_COLUMN,
)
from speechlab.wavegan.experiment.quality import (
    COMPACT_ROW,
    PROBED_ROW,
    VOCODER_ROW,
    Sample,
    format_training_cost,
)
from speechlab.wavegan.experiment.vot import DATA_ROW, estimate_vot_gain
from speechlab.wavegan.generator import (
    Generator,
)
from speechlab.wavegan.probing import LatentProbe
from speechlab.wavegan.recipes import RECIPES

PUBLISHED_STEP_COUNT = 12_255
_MIN_RANKING_CLIP_COUNT = 1000  # each half then has more clips than there are log-mel features


def describe_edits(edits: Mapping[str, list[str]]) -> str:
    """Say which edited networks were trained, given that none was left unused.

    Parameters
    ----------
    edits : mapping of str to list of str
        The result of `find_edited_networks`.

    Returns
    -------
    sentence : str
    """
    names = sorted({name for names in edits.values() for name in names})
    if not names:
        return "The networks that this notebook defines have the library's architectures."
    return f"The results come from your edit of {' and '.join(names)}."


def describe_generators(generators: Sequence[Generator], *, has_training_data: bool) -> str:
    """Describe the probed generator and its training.

    Parameters
    ----------
    generators : sequence of Generator
        One for each training run.
    has_training_data : bool
        Whether the page's data is what they learned from. If not, they are pretrained.

    Returns
    -------
    text : str
    """
    generator = generators[0]
    config = generator.config
    if config.use_vocoder:
        network = "a generator of vocoder frames"
    elif config.upsampling_layers:
        network = "the compact generator"
    else:
        network = "WaveGAN's generator"
    runs = "one training run" if len(generators) == 1 else f"{len(generators)} training runs"
    loss = "WGAN-GP" if config.loss == "wasserstein" else "the logistic loss"
    if generator.metadata.get("mixed_precision"):
        loss += " in mixed precision"
    source = "the data above."
    if not has_training_data:
        source = "LibriSpeech. Those are not the onsets above: set retrain to train on these."
    return (
        f"We probe {runs} of {network}, with {generator.network.count_params():,} weights. "
        f"It was trained with {loss}, for {generator.metadata['steps']:,} updates on "
        f"{generator.metadata['clips']:,} onsets of {source}"
    )


def describe_training(generator: Generator) -> str:
    """Say how the Fréchet distance, or else the score gap, changed during training.

    Parameters
    ----------
    generator : Generator

    Returns
    -------
    sentence : str
    """
    history = generator.metadata["history"]
    first_entry = history[0]
    last_entry = history[-1]
    if "frechet" in last_entry:
        change = "Fréchet distance went from {0[frechet]:,.0f} to {1[frechet]:,.0f}"
    else:
        change = "score gap went from {0[score_gap]:.2f} to {1[score_gap]:.2f}"
    return (
        f"Between updates {first_entry['step']:,} and {last_entry['step']:,} of the first run, "
        f"the {change.format(first_entry, last_entry)}."
    )


def describe_interpolations(steps: pd.DataFrame) -> str:
    """Say how often the [s] is weaker at the end of a path than at its start.

    Parameters
    ----------
    steps : DataFrame
        The result of `probing.interpolate_latents`.

    Returns
    -------
    sentence : str
    """
    ratios = steps.dropna(subset="intensity_ratio").groupby(["latent", "path"]).intensity_ratio
    if ratios.ngroups == 0:
        return "No path keeps an [s] and a vowel for long enough to follow."
    share = np.mean(ratios.last() < ratios.first())
    return f"On {share:.0%} of {ratios.ngroups} paths, the last [s] is weaker than the first."


def describe_substitute(generator: Generator, *, is_edited: bool) -> str:
    """Say how a generator differs from the paper's, for the label on its verdicts.

    Parameters
    ----------
    generator : Generator
    is_edited : bool
        Whether it was trained with a network that differs from the library's.

    Returns
    -------
    substitute : str
        Empty for the published networks, recipe and schedule.
    """
    step_count = generator.metadata["steps"]
    if is_edited:
        return "an edited network"
    if generator.config.use_vocoder:
        return "a generator of vocoder frames"
    if generator.config.upsampling_layers:
        return "a compact waveform generator"
    if generator.config != RECIPES["published"]:
        return "WaveGAN with other settings"
    if step_count != PUBLISHED_STEP_COUNT:
        return f"WaveGAN after {step_count:,} updates, where the paper has {PUBLISHED_STEP_COUNT:,}"
    return ""


def get_claim_settings(samples: Sequence[Sample], untrained: Sample) -> dict[str, Any]:
    """Return the arguments of `Run.evaluate_claim` for a rate of [s] in other pretrained runs.

    Parameters
    ----------
    samples : sequence of Sample
        One for each training run that is tested in place of the probed ones.
    untrained : Sample
        The baseline that those runs must beat.

    Returns
    -------
    settings : dict
        `training_count`, `baseline`, `substitute` and `null_value`.
    """
    tables = [sample.table for sample in samples]
    substitute = describe_substitute(samples[0].generator, is_edited=False)
    return {
        "training_count": len(samples),
        "baseline": {"an untrained generator": estimate_vot_gain(tables, untrained.table)},
        "substitute": f"{substitute}, pretrained on LibriSpeech",
        "null_value": float(pd.concat(tables).has_s.mean()),
    }


def describe_probes(probes: Sequence[LatentProbe]) -> list[str]:
    """Name the selected latents, and any run or model that has too few outputs to rank them.

    Parameters
    ----------
    probes : sequence of LatentProbe

    Returns
    -------
    sentences : list of str
    """
    sentences = []
    for number, probe in enumerate(probes, start=1):
        if probe.is_informative:
            names = _join_items([f"z{latent}" for latent in probe.top_latents])
            sentences.append(f"In run {number}, the selected latents are {names}.")
            sentences += [
                f"The model '{name}' kept no latent, so it ranks none. It needs more outputs."
                for name in probe.importances.columns[~probe.importances.any()]
            ]
        else:
            sentences.append(
                f"In run {number}, fewer than {probing.MIN_CLASS_COUNT} outputs have [s], or fewer "
                "than that lack it. Nothing can be regressed, so its seven latents are arbitrary."
            )
    return sentences


def describe_steering(comparison: pd.DataFrame) -> str:
    """Say whether steering beats the strongest other intervention.

    Parameters
    ----------
    comparison : DataFrame
        The result of `compare_well_formed`.

    Returns
    -------
    text : str
    """
    baselines = comparison.drop(index=STEERING_ROW)
    name = baselines[STV_SHARE_COLUMN].map(lambda share: share.value).idxmax()
    gain = baselines.loc[name, STEERING_GAIN_COLUMN]
    conclusion = "so steering is better" if gain.low > 0 else "so we found no gain from steering"
    shares = comparison[STV_SHARE_COLUMN]
    return (
        f"Steering along all the latents gives a well-formed #sTV in {shares[STEERING_ROW]:.0%} "
        f"of outputs, and the paper's strongest intervention ({name}) in {shares[name]:.0%}. "
        f"The paired difference is {gain:z.2f}, {conclusion}."
    )


def describe_quality(quality: pd.DataFrame, *, clip_count: int) -> str:
    """Compare the probed generator with the pretrained ones and the data.

    Parameters
    ----------
    quality : DataFrame
        The result of `tabulate_quality`.
    clip_count : int
        Number of clips in the data. With fewer than 1,000, the generators are not ranked.

    Returns
    -------
    text : str
    """
    means = quality.select_dtypes("number").groupby("source").mean()
    names = {
        PROBED_ROW: "the probed generator",
        COMPACT_ROW: "our compact generator",
        VOCODER_ROW: "our vocoder generator",
        DATA_ROW: "the data",
    }
    names = {source: name for source, name in names.items() if source in means.index}
    shares = [f"{means.measurable[source]:.0%} for {name}" for source, name in names.items()]
    text = f"The share of clips with a measurable VOT is {_join_items(shares)}."
    if "frechet" not in means or means.frechet.isna().any():
        return text

    names[DATA_ROW] = "the other half of the data"
    distances = [f"{means.frechet[source]:,.0f} for {name}" for source, name in names.items()]
    text = f"{text} The Fréchet distance is {_join_items(distances)}"
    if clip_count < _MIN_RANKING_CLIP_COUNT:
        return f"{text}, but {clip_count} clips are too few to rank the generators by it."
    distance_order = means.frechet[list(names)].drop(DATA_ROW).sort_values().index
    nearest = names[distance_order[0]]
    farthest = names[distance_order[-1]]
    text = f"{text}, so by this measure {farthest} is worse than {nearest}."
    if distance_order[-1] == VOCODER_ROW:
        return f"{text} It learned from onsets that another aligner cut, which adds to that."
    return text


def describe_cost(generator: Generator) -> str:
    """Say what the training of a generator cost.

    Parameters
    ----------
    generator : Generator

    Returns
    -------
    sentence : str
    """
    return (
        f"The probed generator has {generator.network.count_params():,} weights, and its "
        f"{generator.metadata['steps']:,} updates took {format_training_cost(generator)}."
    )


def _join_items(items: Sequence[str]) -> str:
    """Join two or more phrases as "a, b and c"."""
    return f"{', '.join(items[:-1])} and {items[-1]}"


def conclude_on_rule(vot_gap: Estimate, training_gap: Estimate | None) -> str:
    """Conclude whether the generator has learned the allophonic distribution.

    Parameters
    ----------
    vot_gap : Estimate
        By how many ms the generated VOT is shorter after [s].
    training_gap : Estimate or None
        The same for the generator's training data, if that is the page's data.

    Returns
    -------
    text : str
    """
    if np.isnan(vot_gap.low):
        return "Too few outputs have a measurable VOT to say whether the GAN has learned the rule."
    conclusion = "has learned" if vot_gap.low > 0 else "shows no clear sign of"
    gap_text = format_difference(vot_gap, "ms", digits=0, words="shorter/longer")
    text = (
        f"A GAN trained without labels {conclusion} the allophonic rule: in its outputs, voice "
        f"onset time after [s] is {gap_text}."
    )
    if training_gap is None:
        return f"{text} Its training set, from LibriSpeech, is not the data on this page."
    training_text = format_difference(training_gap, "ms", digits=0, words="shorter/longer")
    return f"{text} In its training speech it is {training_text}."


def conclude_on_latents(
    s_rate: Estimate,
    seven_rate: Estimate,
    random_rate: Estimate,
    selection_gain: Estimate,
    top_share: Estimate,
    rotated_share: Estimate,
) -> str:
    """Conclude whether seven latents control the [s], and whether they stand clear of the rest.

    Parameters
    ----------
    s_rate, seven_rate, random_rate : Estimate
        The share of outputs with [s]: unchanged, with the selected seven set, and with random ones.
    selection_gain : Estimate
        The paired difference between the last two.
    top_share, rotated_share : Estimate
        The result of `estimate_top_share`.

    Returns
    -------
    text : str
    """
    if selection_gain.low > 0:
        conclusion = "Seven latents suffice to bring out the [s]"
    else:
        conclusion = "We found no latents that control the [s] better than random ones"
    text = (
        f"{conclusion}: setting the selected seven takes the share of outputs with [s] from "
        f"{s_rate:.0%} to {seven_rate:.0%}, and seven random ones give {random_rate:.0%}."
    )
    if np.isnan(top_share.low):
        return text
    comparison = "more than" if top_share.low > rotated_share.value else "not clearly more than"
    return (
        f"{text} The seven carry {top_share:.0%} of the effect, which is {comparison} the "
        f"{rotated_share.value:.0%} of the top seven axes after a random rotation."
    )
