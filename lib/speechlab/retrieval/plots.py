"""The figures of the retrieval notebook. Each function draws one new figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from speechlab.notebook import plots
from speechlab.retrieval.experiment import QueryScores
from speechlab.retrieval.hamming import compute_bit_error_rates
from speechlab.retrieval.phrase_search.hasher import FRAME_RATE

_DISPLAYED_COEFFICIENT_COUNT = 3
_DISPLAYED_BIT_COUNT = 128
_HISTOGRAM_EDGES = np.arange(0, 0.76, 8 / 768)
_METHOD_SPACING = 0.08  # keeps the methods' intervals apart, in conditions
_BLOCK_TITLES = {
    "wavenet": "WaveNet encoder",
    "Conv1D": "Downsampling block",
    "RetrievalToken": "Retrieval token and positional encoding",
    "MultiHeadAttention": "Transformer block",
    "code_projection": "Projection to the code length",
}


def plot_mfcc_tracks(mfccs: Mapping[str, NDArray]) -> None:
    """Plot the first three MFCCs of several recordings against the frame index.

    Parameters
    ----------
    mfccs : mapping of str to ndarray of shape (n_frames, n_coefficients)
        By legend label. The last is drawn in gray, for comparison.
    """
    axes = plots.create_axes(_DISPLAYED_COEFFICIENT_COUNT, height=1.2, sharex=True)
    *labels, comparison_label = mfccs
    for index, ax in enumerate(axes):
        for label in labels:
            ax.plot(mfccs[label][:, index], label=label)
        ax.plot(mfccs[comparison_label][:, index], ":", color="0.5", label=comparison_label)
        ax.set(ylabel=f"c{index} (SD)")
    axes[0].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(mfccs))
    axes[-1].set(xlabel="frame")


def plot_bits(bits: Mapping[str, NDArray]) -> None:
    """Plot the first 128 bits of several codes as rows of black and white cells.

    Parameters
    ----------
    bits : mapping of str to ndarray of shape (n_bits,)
        Unpacked bits, by row label.
    """
    table = pd.DataFrame(bits).head(_DISPLAYED_BIT_COUNT).T
    ax = plots.create_axes(height=1.7)
    sns.heatmap(table, cmap="Greys", vmin=0, vmax=1, cbar=False, xticklabels=16, ax=ax)
    ax.hlines(range(1, len(table)), 0, len(table.columns), color="white", linewidth=5)
    ax.tick_params(rotation=0)
    ax.set(xlabel="bit (black is 1)")


def plot_receptive_field(is_reached: Sequence[NDArray], impulse_frame: int) -> None:
    """Plot the frames that an impulse reaches after each block.

    Parameters
    ----------
    is_reached : sequence of ndarray of shape (n_frames,), dtype bool
        For the input, and for the output of each block.
    impulse_frame : int
    """
    block_counts, frames = np.nonzero(is_reached)
    ax = plots.create_axes(height=2.2)
    ax.scatter(frames - impulse_frame, block_counts, marker="|", linewidth=2, s=120)
    ax.set(xlabel="frames after the impulse", ylabel="blocks passed", xlim=(-impulse_frame, None))
    ax.set(yticks=range(len(is_reached)), ylim=(-0.5, len(is_reached) - 0.5))


def plot_attention(keys: NDArray, weights: NDArray, query_frame: int) -> None:
    """Plot attention weights below the features that they apply to.

    Parameters
    ----------
    keys : ndarray of shape (n_frames, n_coefficients)
    weights : ndarray of shape (n_frames,)
    query_frame : int
        The frame of another recording that is the query. It is marked with a line.
    """
    top, bottom = plots.create_axes(2, height=1.5, sharex=True)
    plots.plot_features(
        top, keys, 1, ylabel="MFCC", unit="SD", cmap="RdBu_r", vmin=-3, vmax=3, title="Reading 2"
    )
    top.set(xlabel="")
    bottom.bar(range(len(weights)), weights)
    bottom.axvline(query_frame, color=plots.COLORS[1], linestyle=":", label="query, in reading 1")
    bottom.set(xlabel="frame", ylabel="attention weight")
    bottom.legend()


def plot_hash_network(model: Any) -> None:
    """Draw a diagram of a hash network from its own layers.

    Parameters
    ----------
    model : keras.Model
    """
    input_block, *blocks = plots.describe_layers(model, titles=_BLOCK_TITLES)
    code_block = plots.Block("Code", "tanh, then the sign", f"{model.output_shape[-1]} bits")
    plots.plot_network([input_block._replace(title="MFCCs"), *blocks, code_block])


def plot_losses(pretraining_history: Sequence[dict], finetuning_history: Sequence[dict]) -> None:
    """Plot the loss in each epoch of the two training stages.

    Parameters
    ----------
    pretraining_history, finetuning_history : sequence of dict
        The losses of each epoch, by name.
    """
    stages = [
        (pretraining_history, "Stage 1: CTC", "nats per phoneme"),
        (finetuning_history, "Stage 2: cross-entropy", "nats per sentence"),
    ]
    axes = plots.create_axes(1, len(stages), height=2.4)
    for ax, (history, title, unit) in zip(axes, stages, strict=True):
        losses = pd.DataFrame(history, pd.RangeIndex(1, len(history) + 1, name="epoch"))
        losses.plot(ax=ax, marker=".", title=title, ylabel=unit, ylim=0)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def plot_error_rate_histograms(codes: NDArray, labels: ArrayLike) -> None:
    """Plot the bit error rates of pairs with the same sentence and with different sentences.

    Parameters
    ----------
    codes : ndarray of shape (n_recordings, n_bytes), dtype uint8
    labels : array-like of shape (n_recordings,)
    """
    class_indices, _ = pd.factorize(np.asarray(labels))
    rows, columns = np.triu_indices(len(codes), 1)
    is_same_sentence = class_indices[rows] == class_indices[columns]
    ax = plots.create_axes(height=2.2)
    sns.histplot(
        x=compute_bit_error_rates(codes)[rows, columns],
        hue=np.where(is_same_sentence, "same sentence", "different sentences"),
        bins=_HISTOGRAM_EDGES,
        stat="percent",
        common_norm=False,
        linewidth=0,
        ax=ax,
    )
    ax.set(xlabel="bit error rate", ylabel="pairs (%)")


def plot_subsequence_dtw(frame_error_rates: NDArray, match_error_rates: NDArray) -> None:
    """Plot the cost matrix of subsequence DTW above the cost of the best match.

    Parameters
    ----------
    frame_error_rates : ndarray of shape (n_query_frames, n_frames)
    match_error_rates : ndarray of shape (n_frames,)
        For the best match that ends at each frame.
    """
    top, bottom = plots.create_axes(2, height=1.8, sharex=True)
    if frame_error_rates.size:
        plots.plot_features(
            top,
            frame_error_rates.T,
            FRAME_RATE,
            ylabel="query frame",
            unit="bit error rate",
            cmap="gray",
        )
    top.set(xlabel="")
    bottom.plot(np.arange(len(match_error_rates)) / FRAME_RATE, match_error_rates)
    bottom.set(xlabel="reading 2, without pauses (s)", ylabel="best match", ylim=0)


def plot_search_scores(
    sentence_scores: Mapping[str, Mapping[str, QueryScores]],
    phrase_scores: Mapping[str, QueryScores],
) -> None:
    """Plot the mAP of sentence search against the noise level, beside that of phrase search.

    Parameters
    ----------
    sentence_scores : mapping of str to mapping of str to QueryScores
        By method and condition. A method without scores is left out.
    phrase_scores : mapping of str to QueryScores
        By kind of query.
    """
    left, right = plots.create_axes(1, 2, height=3.4, width_ratios=[3, 2])
    conditions = list(next(iter(sentence_scores.values())))
    for index, (method, scores) in enumerate(sentence_scores.items()):
        if not scores:
            continue
        offset = _METHOD_SPACING * (index - (len(sentence_scores) - 1) / 2)
        positions = [conditions.index(condition) + offset for condition in scores]
        estimates = [query_scores.score() for query_scores in scores.values()]
        color = plots.COLORS[index % len(plots.COLORS)]
        values = [estimate.value for estimate in estimates]
        left.plot(positions, values, "o-", color=color, label=method)
        lows = [estimate.low for estimate in estimates]
        highs = [estimate.high for estimate in estimates]
        left.vlines(positions, lows, highs, color, linewidth=1)
    left.set_xticks(range(len(conditions)), conditions)
    left.set(title="Whole sentences", xlabel="signal-to-noise ratio", ylabel="mAP", ylim=(0, 1.03))
    left.legend(loc="lower left")

    estimates_by_query = {name: scores.score() for name, scores in phrase_scores.items()}
    plots.plot_intervals(right, estimates_by_query, xlabel="mAP", title="Phrases", xlim=(0, 1.03))
