"""The notebook's metric names and computed sentences."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from speechlab.corpora import Recordings
from speechlab.evaluation.intervals import Estimate
from speechlab.notebook import format_difference
from speechlab.phonetics.normalization import has_non_latin_letters
from speechlab.retrieval.datasets import CLEAN
from speechlab.retrieval.experiment.scores import QueryScores
from speechlab.retrieval.experiment.sentences import BASELINES, MAX_DTW_HOURS

if TYPE_CHECKING:
    from speechlab.retrieval.network import HashNetworkConfig


_MIN_TRAINING_MINUTES = 60  # a finding states any smaller amount of training speech
_TRAINED_METHODS = ("sentence encoder", "paper's network")
_PAPER_SPEAKER_COUNT = 30
_PAPER_SIZE = {"width": 128, "stack_count": 3}
_DIFFERENCE_NAMES = {"DTW": "time_warping", "random projection": "projection"}
# The prefix of each method's metrics in results.json.
_METRIC_PREFIXES = {
    "sentence encoder": "improved",
    "paper's network": "published",
    "random projection": "untrained_projection",
    "DTW": "time_warping",
    "frame-level hashes": "conversation",
    "DTW on MFCCs": "conversation_dtw",
    "Whisper tiny and text search": "transcription",
}


def describe_substitute(
    config: "HashNetworkConfig", sources: Sequence[Recordings], *, is_edited: bool
) -> str:
    """List how the network that is judged, and its training, differ from the paper's.

    Parameters
    ----------
    config : HashNetworkConfig
    sources : sequence of Recordings
        The training data. Stage 2 uses the first.
    is_edited : bool
        Whether the architecture differs from the library's.

    Returns
    -------
    description : str
    """
    from speechlab.retrieval.network import DILATIONS

    if not sources:
        return ""
    differences = []
    if is_edited:
        differences.append("an architecture that was edited in the notebook")
    if not _has_paper_size(config):
        differences.append(f"{len(DILATIONS) * config.stack_count} blocks of width {config.width}")
    if not config.full_length:
        differences.append(f"sentences stretched to {config.frame_count} frames and augmented")
    if config.quick_start:
        differences.append("a short training")
    differences += ["a batch normalization before the code", "pauses removed"]

    table = sources[0].table
    if not table.text.astype(str).map(has_non_latin_letters).any():
        differences.append("English speech")
    if "speaker" in table and table.speaker.nunique() != _PAPER_SPEAKER_COUNT:
        differences.append(
            f"{table.speaker.nunique()} speakers in stage 2 where the paper has "
            f"{_PAPER_SPEAKER_COUNT}"
        )
    *leading, last = differences
    return f"a network with {', '.join(leading)}, and {last}"


def explain_no_verdict(
    sources: Sequence[Recordings],
    dtw_scores: Mapping[str, QueryScores],
    *,
    is_pretrained: bool = False,
) -> str:
    """Return why no claim can be judged, or an empty string if the claims can be.

    Parameters
    ----------
    sources : sequence of Recordings
        The training data. Stage 2 uses the first.
    dtw_scores : mapping of str to QueryScores
        From `SentenceBenchmark.score_dtw`.
    is_pretrained : bool, default=False
        Whether the encoder came from `load_wavenet`.

    Returns
    -------
    reason : str
    """
    if sources and sources[0].simulated:
        return "the network was trained on simulated speech"
    if is_pretrained:
        return "with `pretrained_wavenet`, the runs share one result of stage 1"
    if not dtw_scores:
        return f"the baseline, DTW, is left out above {MAX_DTW_HOURS} hours of test audio"
    return ""


def describe_gains(scores: Mapping[str, Mapping[str, QueryScores]], condition: str) -> str:
    """Return a sentence on each trained method's paired difference from the stronger baseline.

    Parameters
    ----------
    scores : mapping of str to mapping of str to QueryScores
        By method and condition.
    condition : str

    Returns
    -------
    sentence : str
    """
    setting = "in clean speech" if condition == CLEAN else f"at an SNR of {condition}"
    baseline_maps = pd.Series(
        {name: scores[name][condition].score().value for name in BASELINES if scores[name]}
    )
    if baseline_maps.isna().all():
        return f"No method can be scored {setting}."
    baseline = baseline_maps.idxmax()
    clauses = []
    for method in _TRAINED_METHODS:
        if scores[method]:
            gain = scores[method][condition].compute_difference(scores[baseline][condition])
            clauses.append(f"the {method} is {_format_gain(gain)}")
    return (
        f"The stronger untrained baseline {setting} is {baseline}, with an mAP of "
        f"{baseline_maps[baseline]:.2f}: {', and '.join(clauses)}."
    )


def name_sentence_metrics(scores: Mapping[str, Mapping[str, QueryScores]]) -> dict[str, Estimate]:
    """Return the mAP of sentence search by each method and condition, named as in results.json.

    Parameters
    ----------
    scores : mapping of str to mapping of str to QueryScores
        By method and condition.

    Returns
    -------
    metrics : dict of str to Estimate
        Such as ``published_map`` and ``published_map_10db``. The paired differences from the
        baselines, such as ``published_minus_time_warping_map``, are for clean speech and for the
        lowest SNR.
    """
    metrics = {}
    for method, by_condition in scores.items():
        prefix = _METRIC_PREFIXES.get(method, method)
        for condition, query_scores in by_condition.items():
            metrics[f"{prefix}_map{_get_suffix(condition)}"] = query_scores.score()

    for method, baseline in itertools.product(_TRAINED_METHODS, BASELINES):
        conditions = [condition for condition in scores[method] if condition in scores[baseline]]
        prefix = f"{_METRIC_PREFIXES[method]}_minus_{_DIFFERENCE_NAMES[baseline]}"
        for condition in conditions[:1] + conditions[-1:]:
            gain = scores[method][condition].compute_difference(scores[baseline][condition])
            metrics[f"{prefix}_map{_get_suffix(condition)}"] = gain
    return metrics


def name_phrase_metrics(
    phrase_scores: Mapping[str, QueryScores],
    whole_sentence_scores: QueryScores,
    utterance_hash_scores: QueryScores,
    dtw_scores: QueryScores,
) -> dict[str, Estimate]:
    """Return the headline scores of phrase search, named as in results.json.

    Parameters
    ----------
    phrase_scores : mapping of str to QueryScores
        The phrase hasher's, for "1 s", "0.6 s" and "1 s in a room".
    whole_sentence_scores : QueryScores
        The phrase hasher's, for whole sentences.
    utterance_hash_scores, dtw_scores : QueryScores
        The sentence encoder's, and those of subsequence DTW on MFCCs, for phrases of 1 s.

    Returns
    -------
    metrics : dict of str to Estimate
    """
    return {
        "phrase_map_1s": phrase_scores["1 s"].score(),
        "phrase_dtw_map_1s": dtw_scores.score(),
        "phrase_minus_dtw_map_1s": phrase_scores["1 s"].compute_difference(dtw_scores),
        "phrase_map_600ms": phrase_scores["0.6 s"].score(),
        "phrase_map_1s_room": phrase_scores["1 s in a room"].score(),
        "phrase_found_1s": phrase_scores["1 s"].score("found"),
        "phrase_false_alarm_1s": phrase_scores["1 s"].score("false alarm"),
        "phrase_map_whole_sentence": whole_sentence_scores.score(),
        "sentence_code_map_1s": utterance_hash_scores.score(),
    }


def name_conversation_metrics(table: pd.DataFrame) -> dict[str, Estimate]:
    """Return the scores on conversation, named as in results.json.

    Parameters
    ----------
    table : DataFrame
        From `tabulate_conversation`.

    Returns
    -------
    metrics : dict of str to Estimate
        Such as ``conversation_typed_names_map`` and ``transcription_typed_recall``.
    """
    return {
        f"{_METRIC_PREFIXES.get(method, method)} {name}".lower().replace(" ", "_"): estimate
        for method, column in table.items()
        for name, estimate in column.dropna().items()
    }


def list_findings(
    metrics: Mapping[str, Estimate],
    config: "HashNetworkConfig",
    sources: Sequence[Recordings],
    *,
    is_pretrained: bool = False,
) -> list[str]:
    """Put the headline metrics into sentences.

    Parameters
    ----------
    metrics : mapping of str to Estimate
        From `name_sentence_metrics` and `name_phrase_metrics`.
    config : HashNetworkConfig
    sources : sequence of Recordings
        The training data of the paper's network.
    is_pretrained : bool, default=False
        Whether the encoder came from `load_wavenet`.

    Returns
    -------
    sentences : list of str
    """
    if math.isnan(metrics["improved_map"].value):
        return ["No two recordings share a label, so no search could be scored."]

    task = "finds a sentence in other voices with a mean average precision of"

    if "published_map" in metrics:
        is_full_size = _has_paper_size(config) and config.full_length and not config.quick_start
        subject = (
            "The paper's network" if is_full_size else "A small version of the paper's network"
        )
        training_minutes = sum(recordings.table.duration.sum() for recordings in sources) / 60
        if sources[0].simulated:
            subject += ", trained on simulated speech,"
        elif training_minutes < _MIN_TRAINING_MINUTES:
            verb = "pre-trained on the open corpora and fine-tuned" if is_pretrained else "trained"
            subject += f", {verb} on only {training_minutes:.1f} minutes of speech,"
        sentences = [
            f"{subject} {task} {metrics['published_map']:.2f}. "
            f"{_describe_baseline(metrics, 'published', 'the network')}",
            f"Our sentence encoder gets {metrics['improved_map']:.2f}. "
            f"{_describe_baseline(metrics, 'improved', 'the encoder')}",
        ]
    else:
        sentences = [
            f"Our sentence encoder {task} {metrics['improved_map']:.2f}. "
            f"{_describe_baseline(metrics, 'improved', 'the encoder')}"
        ]

    if not math.isnan(metrics["phrase_map_1s"].value):
        sentences.append(
            "Our frame-level hashes find where a one-second phrase is spoken with a mean average "
            f"precision of {metrics['phrase_map_1s']:.2f}, and {metrics['phrase_map_1s_room']:.2f} "
            "from a simulated reverberant room. Subsequence DTW on MFCCs gets "
            f"{metrics['phrase_dtw_map_1s'].value:.2f} without the room. The hashes report "
            f"{metrics['phrase_found_1s'].value:.0%} of the phrase's readings as found, with "
            f"a false alarm for {metrics['phrase_false_alarm_1s'].value:.0%} of the queries."
        )
    if "conversation_typed_names_map" in metrics:
        sentences.append(
            "In telephone calls, they find typed names with a mean average precision of "
            f"{metrics['conversation_typed_names_map']:.2f}, and typed words with "
            f"{metrics['conversation_typed_words_map']:.2f}. Whisper tiny with a text search gets "
            f"{metrics['transcription_typed_names_map']:.2f} and "
            f"{metrics['transcription_typed_words_map']:.2f}."
        )
    return sentences


def _describe_baseline(metrics: Mapping[str, Estimate], prefix: str, subject: str) -> str:
    """Compare the method whose metrics start with `prefix` with DTW, in clean speech and noise."""
    gain_name = f"{prefix}_minus_time_warping_map"
    if gain_name not in metrics:
        return f"Random-projection hashing gets {metrics['untrained_projection_map'].value:.2f}."
    text = (
        f"Untrained dynamic time warping gets {metrics['time_warping_map'].value:.2f}: "
        f"{subject} is {_format_gain(metrics[gain_name])}"
    )
    for name, gain in metrics.items():
        if match := re.fullmatch(f"{gain_name}_(.+)db", name):
            text += f" in clean speech, and {_format_gain(gain)} at an SNR of {match[1]} dB"
    return f"{text}."


def _format_gain(gain: Estimate) -> str:
    return format_difference(gain, digits=2, words="ahead/behind")


def _get_suffix(condition: str) -> str:
    """Return the end of a metric's name for `condition`, such as "_10db"."""
    return "" if condition == CLEAN else f"_{condition.replace(' ', '').lower()}"


def _has_paper_size(config: "HashNetworkConfig") -> bool:
    return all(getattr(config, name) == value for name, value in _PAPER_SIZE.items())
