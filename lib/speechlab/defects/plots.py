"""The figures of the defects notebook. Each function draws into a new figure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import librosa
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from speechlab.audio import RATE, Signal
from speechlab.corpora import Recordings
from speechlab.defects import preprocessing
from speechlab.defects.assessment import MISSED_THRESHOLD, AlignedReading, Assessment
from speechlab.defects.assessment.features import FRAME_DURATION_S
from speechlab.defects.assessment.regressor import SCALES
from speechlab.defects.datasets import MAX_CHILD_AGE
from speechlab.defects.experiment.word_evaluation import find_best_epochs
from speechlab.evaluation import intervals
from speechlab.evaluation.cross_validation import assign_group_folds
from speechlab.evaluation.predictions import Predictions
from speechlab.notebook import plots
from speechlab.notebook.plots import COLORS, Block
from speechlab.phonetics.lexicon import PHONES

_BLUE, _VERMILION, _, _, _ORANGE, _SKY_BLUE, _ = COLORS
_MAX_EXAMPLE_DURATION_S = 5
_MAX_WAVEFORM_DURATION_S = 20
_MAX_ROC_COLUMNS = 4
_ROC_POINT_COUNT = 101
_SPLIT_GRID_SIZE = 8  # speakers, and words of each
_MAX_POSTERIOR_PHONES = 12
_MIN_VISIBLE_PROBABILITY = 0.4  # of a phone that the text lacks
_MAX_ASSESSMENT_WORDS = 8
_MEASURE_LABELS = {
    "jitter_percent": "jitter (%)",
    "shimmer_percent": "shimmer (%)",
    "hnr_db": "HNR (dB)",
    "cpp_db": "CPP (dB)",
}


def plot_examples(signals: Mapping[str, Signal]) -> None:
    """Plot a spectrogram of the first five seconds of each signal.

    Parameters
    ----------
    signals : mapping of str to ndarray of shape (n_samples,)
        Audio at 16 kHz, by title.
    """
    axes = plots.create_axes(len(signals), height=1.6, squeeze=False)
    for ax, (title, signal) in zip(axes.flat, signals.items(), strict=True):
        plots.plot_spectrogram(ax, signal[: _MAX_EXAMPLE_DURATION_S * RATE], title=title)


def plot_word_spans(signal: Signal, spans: NDArray, words: Sequence[str] = ()) -> None:
    """Plot the first 20 s of a waveform, with its words shaded.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Audio at 16 kHz.
    spans : ndarray of shape (n_words, 2)
        Start and end of each word, in samples.
    words : sequence of str, optional
        Label of each span.
    """
    ax = plots.create_axes(height=2.1)
    plots.plot_waveform(ax, signal[: _MAX_WAVEFORM_DURATION_S * RATE])
    for index, (start_s, end_s) in enumerate(spans / RATE):
        if start_s >= _MAX_WAVEFORM_DURATION_S:
            break
        color = _SKY_BLUE if index % 2 else _ORANGE
        ax.axvspan(start_s, end_s, color=color, alpha=0.25, linewidth=0)
        if words:
            center_s = (start_s + end_s) / 2
            transform = ax.get_xaxis_transform()
            ax.text(center_s, 1, words[index], ha="center", va="bottom", transform=transform)


def plot_images(
    images: Mapping[str, NDArray], *, bandwidth_hz: float, hop_length: int, unit: str
) -> None:
    """Plot mel spectrograms side by side, on a color scale from 0 to 1.

    Parameters
    ----------
    images : mapping of str to ndarray of shape (n_bands, n_frames)
        By title.
    bandwidth_hz : float
        Upper edge of the highest mel band.
    hop_length : int
        Samples between frames.
    unit : str
        Label of the color bar.
    """
    axes = plots.create_axes(1, len(images), height=2.6, sharey=True, squeeze=False)[0]
    for ax, (title, image) in zip(axes, images.items(), strict=True):
        mesh = plots.plot_features(
            ax, image.T, RATE / hop_length, title=title, unit=None, cmap="gray_r", vmin=0, vmax=1
        )
    _label_mel_bands(axes[0].yaxis, len(image), bandwidth_hz)
    ax.figure.colorbar(mesh, ax=axes, label=unit, pad=0.02)


def plot_pipeline(model: Any) -> None:
    """Draw the steps from a recording to an answer, with the layers of `model` among them.

    Parameters
    ----------
    model : keras.Model
        The network.
    """
    image_block, *layer_blocks = plots.describe_layers(model)
    plots.plot_network(
        [
            Block("Recording, cut into words", output="each word"),
            image_block._replace(title="Log-mel spectrogram"),
            *layer_blocks,
            Block("Softmax, averaged over the words", output="a probability for each class"),
        ]
    )


def plot_saliency(saliency: Mapping[str, NDArray], bandwidth_hz: float) -> None:
    """Plot how each class's saliency is distributed over frequency and over time.

    Parameters
    ----------
    saliency : mapping of str to ndarray of shape (64, 64)
        Mean saliency map, as mel bands by frames, of each class.
    bandwidth_hz : float
        Upper edge of the highest mel band.
    """
    frequency_ax, time_ax = plots.create_axes(1, 2, sharey=True)
    times_s = np.arange(preprocessing.IMAGE_SIZE) * preprocessing.HOP_LENGTH / RATE
    for label, saliency_map in saliency.items():
        relative_saliency = saliency_map / saliency_map.mean()
        frequency_ax.plot(relative_saliency.mean(axis=1), label=label)
        time_ax.plot(times_s, relative_saliency.mean(axis=0), label=label)
    for ax in (frequency_ax, time_ax):
        ax.axhline(1, color="0.5", linestyle=":")
    _label_mel_bands(frequency_ax.xaxis, preprocessing.IMAGE_SIZE, bandwidth_hz)
    frequency_ax.set(ylabel="saliency, relative to its mean")
    frequency_ax.set_ylim(bottom=0)
    time_ax.set(xlabel="time from the start of the word (s)")
    time_ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def plot_learning_curves(losses: pd.DataFrame, class_count: int) -> None:
    """Plot each run's training and validation loss, and mark the epoch whose weights are kept.

    Parameters
    ----------
    losses : DataFrame
        The ``losses`` of a ``WordEvaluation``.
    class_count : int
        Number of classes, which gives the loss of equal probabilities.
    """
    axes = plots.create_axes(1, 2, height=2.9, sharex=True, sharey=True)
    best_losses = losses.loc[find_best_epochs(losses)]
    for ax, column, color in zip(axes, losses, (_BLUE, _VERMILION), strict=True):
        ax.plot(losses[column].unstack("run"), color=color, linewidth=1, alpha=0.6)
        ax.plot(best_losses.index.get_level_values("epoch"), best_losses[column], "ko", ms=4)
        ax.axhline(math.log(class_count), color="0.5", linestyle=":")
        ax.set(title=f"{column.capitalize()} speakers", xlabel="epoch")
        ax.xaxis.get_major_locator().set_params(integer=True)
    axes[0].set(ylabel="cross-entropy (nats)")


def plot_leakage(
    predictions: Mapping[str, Predictions], y: NDArray, speaker_ids: NDArray, *, fold_count: int
) -> None:
    """Illustrate a split by speaker and a split by word, beside each model's score.

    Parameters
    ----------
    predictions : mapping of str to Predictions
        By the name of the model.
    y, speaker_ids : ndarray of shape (n_words,)
        Class index and speaker of each word.
    fold_count : int
        Number of folds, of which the first is drawn as the test set.
    """
    *split_axes, score_ax = plots.create_axes(1, 3, width_ratios=[1, 1, 1.3])
    groups_by_title = {"Split by speaker": speaker_ids, "Split by word (leaks)": np.arange(len(y))}
    for ax, (title, groups) in zip(split_axes, groups_by_title.items(), strict=True):
        is_test = assign_group_folds(y, groups, n_splits=fold_count, random_state=0) == 0
        _plot_split(ax, speaker_ids, is_test, title)

    chance = 1 / len(np.unique(y))
    plots.plot_intervals(
        score_ax,
        {name: model.score("balanced_accuracy") for name, model in predictions.items()},
        xlabel="balanced accuracy\n(dotted: chance)",
        reference=chance,
        flagged=[name for name, model in predictions.items() if model.has_speaker_leakage],
        xlim=(0, 1.02),
    )
    labels = [name.replace(", ", ",\n") for name in predictions]
    score_ax.set_yticks(range(len(labels)), labels)


def plot_roc_curves(predictions: Mapping[str, Predictions]) -> None:
    """Plot the models' ROC curves. Two classes get 95% bands, and more get a panel each.

    Parameters
    ----------
    predictions : mapping of str to Predictions
        By the name of the model.
    """
    classes = next(iter(predictions.values())).classes
    positive_labels = classes if len(classes) > 2 else classes[1:]
    column_count = min(len(positive_labels), _MAX_ROC_COLUMNS)
    row_count = math.ceil(len(positive_labels) / column_count)
    height = min(4, 1 + plots.PAGE_WIDTH_INCHES / column_count)
    axes = plots.create_axes(row_count, column_count, height=height, squeeze=False, sharey=True)
    for ax, label in zip(axes.flat, positive_labels, strict=False):
        # Overlapping bands are unreadable in a small panel.
        compute_curve = Predictions.compute_roc_curve if column_count == 1 else _compute_mean_roc
        curves = {name: compute_curve(model, label) for name, model in predictions.items()}
        plots.plot_roc(ax, curves, title=f"Detecting {label}")
        ax.get_legend().remove()
        ax.label_outer()
    for unused_ax in axes.flat[len(positive_labels) :]:
        unused_ax.remove()
    handles, model_names = ax.get_legend_handles_labels()
    ax.figure.legend(handles, model_names, loc="outside upper center", ncols=len(model_names))


def plot_measures(measures: pd.DataFrame, recordings: Recordings) -> None:
    """Plot the distribution of the speakers' jitter, shimmer, HNR and CPP in each class.

    Parameters
    ----------
    measures : DataFrame
        From ``voice_features.convert_to_clinical_measures``, with a row for each recording.
    recordings : Recordings
        Gives each recording's speaker and label.
    """
    table = recordings.table
    speaker_means = measures.groupby([table.label, table.speaker]).mean().reset_index()
    height = 1.2 + 0.35 * table.label.nunique()
    axes = plots.create_axes(1, len(_MEASURE_LABELS), height=height, sharey=True)
    for ax, (column, axis_label) in zip(axes, _MEASURE_LABELS.items(), strict=True):
        sns.boxplot(speaker_means, x=column, y="label", color=_SKY_BLUE, fliersize=3, ax=ax)
        ax.set(xlabel=axis_label, ylabel="")


def plot_confusion_matrices(predictions: Mapping[str, Predictions]) -> None:
    """Plot each model's confusion matrix, as percentages of the true class.

    Parameters
    ----------
    predictions : mapping of str to Predictions
        By the name of the model.
    """
    axes = plots.create_axes(1, len(predictions), height=3.2, squeeze=False)[0]
    for ax, (name, model) in zip(axes, predictions.items(), strict=True):
        counts = model.compute_confusion_matrix()
        percentages = 100 * counts.div(counts.sum(axis=1), axis=0)
        plots.plot_heatmap(
            ax, percentages, unit="% of the true class", vmin=0, vmax=100, cbar=ax is axes[-1]
        )
        ax.set(title=name)


def plot_calibration(predictions: Mapping[str, Predictions]) -> None:
    """Plot each model's accuracy against the probability of its answers.

    Parameters
    ----------
    predictions : mapping of str to Predictions
        By the name of the model.
    """
    curves = {name: model.compute_calibration_curve() for name, model in predictions.items()}
    plots.plot_calibration(plots.create_axes(height=3.2), curves)


def plot_winning_probabilities(predictions: Predictions) -> None:
    """Plot the paper's figure 3, the mean winning probability by class, beside each recall.

    Parameters
    ----------
    predictions : Predictions
    """
    confidence = predictions.probabilities.max(axis=2)
    rows = {}
    for class_index, label in enumerate(predictions.classes):
        class_confidence = np.where(predictions.y_true == class_index, confidence, np.nan)
        rows[label] = {
            "winning probability": intervals.mean(class_confidence, predictions.subjects.speaker),
            "recall": predictions.score(f"recall {label}"),
        }
    ax = plots.create_axes(height=1.2 + 0.4 * len(rows))
    plots.plot_intervals(
        ax,
        pd.DataFrame(rows).T,
        xlabel="probability (dotted: chance)",
        reference=1 / len(rows),
        xlim=(0, 1),
    )
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def plot_posteriors(reading: AlignedReading) -> None:
    """Plot the phone posteriors of a reading's first 12 phones, and their forced alignment.

    Parameters
    ----------
    reading : AlignedReading
    """
    phone_ids = reading.aligned.phone_ids[:_MAX_POSTERIOR_PHONES]
    start_frames = reading.aligned.start_frames[:_MAX_POSTERIOR_PHONES]
    end_frames = reading.aligned.end_frames[:_MAX_POSTERIOR_PHONES]
    probabilities = np.exp(reading.log_probabilities[start_frames[0] : end_frames[-1]])
    probable_ids = np.flatnonzero(probabilities.max(axis=0) > _MIN_VISIBLE_PROBABILITY)
    row_ids = list(dict.fromkeys([*phone_ids, *probable_ids]))

    ax = plots.create_axes(height=3.4)
    time_edges_s = FRAME_DURATION_S * np.arange(start_frames[0], end_frames[-1] + 1)
    row_edges = np.arange(len(row_ids) + 1) - 0.5
    mesh = ax.pcolormesh(
        time_edges_s, row_edges, probabilities[:, row_ids].T, cmap="Blues", vmin=0, vmax=1
    )
    rows = [row_ids.index(phone_id) for phone_id in phone_ids]
    start_s = FRAME_DURATION_S * start_frames
    end_s = FRAME_DURATION_S * end_frames
    ax.hlines(rows, start_s, end_s, _VERMILION, linewidth=2)
    ax.set_yticks(range(len(row_ids)), [PHONES[phone_id] for phone_id in row_ids], fontsize=8)
    ax.set(xlabel="time (s)", ylabel="phone")
    ax.invert_yaxis()
    ax.figure.colorbar(mesh, ax=ax, label="posterior probability", pad=0.02)


def plot_assessment(assessment: Assessment) -> None:
    """Plot the score of each phone of the first eight words, and what was heard in a missed one.

    Parameters
    ----------
    assessment : Assessment
    """
    words = assessment.words.dropna(subset="score").head(_MAX_ASSESSMENT_WORDS)
    phones = assessment.phones[assessment.phones.word_index.isin(words.word_index)]
    positions = np.arange(len(phones)) + phones.word_index  # leaves a gap between words
    max_score = SCALES["phone"].maximum

    ax = plots.create_axes(height=2.6)
    colors = np.where(phones.score < MISSED_THRESHOLD, _VERMILION, _BLUE)
    ax.bar_label(ax.bar(positions, phones.score, color=colors), phones.heard, size=8, padding=2)
    word_centers = positions.groupby(phones.word_index).mean()
    for word, center in zip(words.itertuples(), word_centers, strict=True):
        ax.text(center, 1.05 * max_score, f"{word.word}\n{word.score:.1f}", ha="center")
    ax.set_xticks(positions, phones.phone, fontsize=8)
    ax.set(ylim=(0, 1.35 * max_score), yticks=[0, 1, 2], ylabel="phone score")


def plot_miscues(signal: Signal, assessment: Assessment) -> None:
    """Plot a waveform, with the words that were read and any extra speech shaded.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Audio at 16 kHz.
    assessment : Assessment
        Its assessment. Extra speech is labelled with its kind.
    """
    extra_speech = assessment.extra_speech
    extra_words = extra_speech.assign(word="(" + extra_speech.kind + ")")
    spoken = pd.concat([assessment.words.dropna(), extra_words]).sort_values("start_s")
    plot_word_spans(signal, RATE * spoken[["start_s", "end_s"]].to_numpy(), list(spoken.word))


def plot_agreement(pairs: pd.DataFrame) -> None:
    """Plot the predicted ratings against the experts', for phones, words and sentences.

    Parameters
    ----------
    pairs : DataFrame
        The ``pairs`` of an ``ExpertAgreement``.
    """
    axes = plots.create_axes(1, 3, height=3)
    panels = [("phones", "phone", 0.5), ("words", "word", 2), ("sentences", "total", None)]
    for ax, (level, scale_name, bin_width) in zip(axes, panels, strict=True):
        rows = pairs[pairs.level == level].reset_index(drop=True)
        if bin_width:
            bins = (rows.reference / bin_width).round() * bin_width
            sns.boxplot(
                x=bins,
                y=rows.predicted,
                native_scale=True,
                showfliers=False,
                color=_SKY_BLUE,
                ax=ax,
            )
        else:
            age_groups = np.where(rows.age <= MAX_CHILD_AGE, "children", "adults")
            sns.scatterplot(
                rows, x="reference", y="predicted", hue=age_groups, s=8, alpha=0.5, lw=0, ax=ax
            )
        diagonal = [0, SCALES[scale_name].maximum]
        ax.plot(diagonal, diagonal, ":", color="0.4")
        ax.set(title=level.capitalize(), xlabel="experts' mean rating", ylabel="predicted rating")


def _compute_mean_roc(predictions: Predictions, label: str) -> pd.DataFrame:
    """Return the ROC curve of one class, averaged over the repeats, without a bootstrap."""
    class_index = predictions.classes.index(label)
    false_positive_rates = np.linspace(0, 1, _ROC_POINT_COUNT)
    true_positive_rates = [
        np.interp(false_positive_rates, *roc_curve(predictions.y_true == class_index, scores)[:2])
        for scores in predictions.probabilities[..., class_index]
    ]
    columns = {
        "false_positive_rate": np.r_[0, false_positive_rates],
        "true_positive_rate": np.r_[0, np.mean(true_positive_rates, axis=0)],
    }
    return pd.DataFrame(columns)


def _plot_split(ax: Axes, speaker_ids: NDArray, is_test: NDArray, title: str) -> None:
    """Draw the first words of the first speakers as a grid, with the test words highlighted."""
    words = pd.DataFrame({"row": pd.factorize(speaker_ids)[0], "is_test": is_test})
    words["column"] = words.groupby("row").cumcount()
    words = words[(words.row < _SPLIT_GRID_SIZE) & (words.column < _SPLIT_GRID_SIZE)]
    colors = np.where(words.is_test, _VERMILION, "#BFBFBF")
    ax.scatter(words.column, words.row, c=colors, marker="s", s=90)
    ax.set(title=title, xticks=[], yticks=[], xlabel="words (orange: test set)", ylabel="speakers")
    ax.margins(0.1)


def _label_mel_bands(axis: Any, band_count: int, bandwidth_hz: float) -> None:
    """Label an axis of mel band indices with the bands' center frequencies."""
    centers_hz = librosa.mel_frequencies(band_count + 2, fmax=bandwidth_hz)[1:-1]
    bands = np.linspace(0, band_count - 1, 6).round().astype(int)
    axis.set_ticks(bands, [f"{centers_hz[band] / 1000:.1f}" for band in bands])
    axis.set_label_text("frequency (kHz, mel scale)")
