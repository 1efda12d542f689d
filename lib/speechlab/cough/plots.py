"""The figures of the cough notebook. Each function draws a new figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from speechlab import audio
from speechlab.audio import RATE, Signal
from speechlab.cough.embeddings import COUGHS_ALONE, WHOLE_RECORDING
from speechlab.cough.experiment.cohorts import (
    ALL_INPUTS,
    CONDITIONS,
    SYMPTOMS_AND_CONDITIONS,
    Cohort,
    compute_recalls,
)
from speechlab.evaluation.linear_model import one_hot_encode
from speechlab.evaluation.predictions import Predictions
from speechlab.notebook import plots
from speechlab.notebook.plots import Block

_MAX_SYMPTOM_COUNT = 25
_INCHES_PER_SYMPTOM = 0.19
_LEGEND_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
_ROW_TITLES = {
    (CONDITIONS, "baseline"): "recording conditions and pauses",
    ("cough", "network"): "sound, the paper's network",
    ("cough", "ours"): "sound, our model",
    (WHOLE_RECORDING, "part"): "ours, whole recording",
    (COUGHS_ALONE, "part"): "ours, coughs alone",
    ("symptoms", "baseline"): "symptoms",
    (SYMPTOMS_AND_CONDITIONS, "baseline"): "symptoms and conditions",
    (ALL_INPUTS, "ours"): "symptoms, conditions and sound",
}


def plot_examples(coughs: Mapping[str, Signal]) -> None:
    """Plot a waveform above a spectrogram for each cough, on one time scale.

    Parameters
    ----------
    coughs : mapping of str to ndarray of shape (n_samples,)
        By title, at 16 kHz.
    """
    max_length = max(map(len, coughs.values()))
    axes = plots.create_axes(2, len(coughs), height=1.9, sharex=True, sharey="row", squeeze=False)
    for index, (title, cough) in enumerate(coughs.items()):
        waveform_ax, spectrogram_ax = axes[:, index]
        padded = audio.fit_length(cough, max_length)
        plots.plot_waveform(waveform_ax, padded / np.abs(cough).max(), title=title)
        plots.plot_spectrogram(spectrogram_ax, padded, colorbar=index == len(coughs) - 1)
        spectrogram_ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
        waveform_ax.label_outer()
        spectrogram_ax.label_outer()


def plot_energy_profiles(profiles: pd.DataFrame, labels: pd.Series) -> None:
    """Plot each class's mean energy over time and frequency, with one standard error.

    Parameters
    ----------
    profiles : DataFrame
        From `experiment.compute_energy_profiles`.
    labels : Series
        The label of each recording.
    """
    xlabels = {"time": "time (% of the cough)", "frequency": "frequency (kHz)"}
    label_order = sorted(set(labels.dropna()))
    for ax, (name, xlabel) in zip(plots.create_axes(1, 2), xlabels.items(), strict=True):
        points = profiles[name].assign(label=labels).melt("label", var_name="position")
        points = points.astype({"position": float})
        sns.lineplot(
            points,
            x="position",
            y="value",
            hue="label",
            hue_order=label_order,
            errorbar="se",
            ax=ax,
        )
        ax.set(xlabel=xlabel, ylabel="dB over the cough's mean")
        ax.legend(title=None)


def plot_correlations(symptoms: pd.DataFrame, is_positive: pd.Series) -> pd.Series:
    """Plot the correlations among the symptoms, and with the label.

    Parameters
    ----------
    symptoms : DataFrame of shape (n_recordings, n_symptoms)
        A text column is one-hot encoded. At most 25 of the resulting columns are drawn.
    is_positive : Series of bool

    Returns
    -------
    label_correlations : Series
        Each encoded column's correlation with the label.
    """
    indicators = one_hot_encode(symptoms)
    variables = indicators.iloc[:, :_MAX_SYMPTOM_COUNT].assign(POSITIVE=is_positive)
    ax = plots.create_axes(height=2 + _INCHES_PER_SYMPTOM * variables.shape[1])
    plots.plot_heatmap(
        ax, variables.corr(), unit="correlation", digits=None, cmap="RdBu_r", vmin=-1, vmax=1
    )
    return indicators.assign(POSITIVE=is_positive).corr().POSITIVE.drop("POSITIVE").fillna(0)


def plot_phases(cough: Signal, phases: Mapping[str, Signal]) -> None:
    """Plot a waveform, with its consecutive parts in different colors.

    Parameters
    ----------
    cough : ndarray of shape (n_samples,)
        At 16 kHz. What follows the last part is gray.
    phases : mapping of str to ndarray of shape (n_phase_samples,)
        By legend label.
    """
    ax = plots.create_axes(height=2.2)
    ax.plot(1000 * np.arange(len(cough)) / RATE, cough, linewidth=0.3, color="0.6")
    start = 0
    for name, phase in phases.items():
        time_ms = 1000 * (start + np.arange(len(phase))) / RATE
        ax.plot(time_ms, phase, linewidth=0.6, label=name)
        start += len(phase)
    ax.set(xlabel="time (ms)", ylabel="amplitude")
    for line in ax.legend(ncols=len(phases), **_LEGEND_ABOVE).get_lines():
        line.set_linewidth(3)


def plot_mfccs(mfccs: NDArray, frame_length: int) -> None:
    """Plot each MFCC's mean, and its standardized course over time.

    Parameters
    ----------
    mfccs : ndarray of shape (n_frames, n_coefficients)
        Coefficients from 1 upward, in dB.
    frame_length : int
        Samples per frame, at 16 kHz.
    """
    frame_count, coefficient_count = mfccs.shape
    table = pd.DataFrame(
        mfccs,
        index=pd.Index(np.arange(frame_count) * frame_length * 1000 // RATE, name="time (ms)"),
        columns=pd.RangeIndex(1, coefficient_count + 1, name="MFCC"),
    )
    mean_ax, time_ax = plots.create_axes(1, 2, height=3, width_ratios=[1, 3])
    sns.barplot(table.mean(), orient="h", ax=mean_ax)
    mean_ax.set(title="Mean over the cough", xlabel="dB")
    z_scores = ((table - table.mean()) / table.std()).fillna(0)
    plots.plot_heatmap(
        time_ax, z_scores.T, unit="standard deviations", digits=None, cmap="RdBu_r", center=0
    )
    time_ax.set(title="Each coefficient, standardized", ylabel=None)


def plot_frame_measures(measures: pd.DataFrame) -> None:
    """Plot each measure against time in a panel of its own.

    Parameters
    ----------
    measures : DataFrame of shape (n_frames, n_measures)
        Indexed by time.
    """
    axes = plots.create_axes(1, measures.shape[1], height=2.1, squeeze=False)
    for ax, name in zip(axes.flat, measures, strict=True):
        sns.lineplot(measures[name], marker="o", ax=ax)
        ax.set(title=name.replace("_", " "), ylabel=None)


def plot_formants_and_pitch(
    envelope: NDArray, peak_bins: NDArray, autocorrelation: NDArray, period: int
) -> None:
    """Plot an LPC envelope with its formants, and an autocorrelation with its pitch period.

    Parameters
    ----------
    envelope : ndarray of shape (n_bins,)
        Power from 0 to 8 kHz.
    peak_bins : ndarray of shape (n_formants,)
    autocorrelation : ndarray of shape (n_lags,)
    period : int
        In samples at 16 kHz.
    """
    envelope_ax, pitch_ax = plots.create_axes(1, 2, height=2.4)
    frequencies_hz = np.linspace(0, RATE / 2, len(envelope))
    envelope_db = audio.power_to_db(envelope / envelope.max())
    envelope_ax.plot(frequencies_hz, envelope_db, "o-", markevery=list(peak_bins))
    envelope_ax.set(
        title="LPC envelope and formants", xlabel="frequency (Hz)", ylabel="dB from the peak"
    )
    lags_ms = 1000 * np.arange(len(autocorrelation)) / RATE
    pitch_ax.plot(lags_ms, autocorrelation, "o-", markevery=[period])
    pitch_ax.set(title="Autocorrelation and pitch period", xlabel="lag (ms)", ylabel="correlation")


def plot_embedding(points: NDArray, labels: pd.Series) -> None:
    """Plot a two-dimensional t-SNE embedding.

    Parameters
    ----------
    points : ndarray of shape (n_samples, 2)
    labels : Series of shape (n_samples,)
    """
    ax = plots.create_axes()
    x, y = points.T
    sns.scatterplot(x=x, y=y, hue=labels.to_numpy(), hue_order=sorted(set(labels)), s=16, ax=ax)
    ax.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    sns.move_legend(ax, "center left", bbox_to_anchor=(1, 0.5))


def plot_weights(weights: pd.DataFrame) -> None:
    """Plot several sets of weights over the same symptoms, as grouped bars.

    Parameters
    ----------
    weights : DataFrame of shape (n_symptoms, n_sets)
    """
    ax = weights.plot.bar(rot=0, width=0.75, ax=plots.create_axes(height=2.4))
    ax.set(ylabel="weight")
    ax.legend(ncols=weights.shape[1], **_LEGEND_ABOVE)


def plot_network(network: Any) -> None:
    """Draw the layers that lead to a network's logits, with its branches side by side.

    Parameters
    ----------
    network : keras.Model
        As `fusion.build_network` returns it.
    """
    trunk, branch_outputs = _trace_chain(network.output["logits"])
    branches = [_trace_branch(tensor) for tensor in branch_outputs]
    stages = [branches, *trunk] if branches else trunk
    plots.plot_network([*stages, Block("Softmax", output="class probabilities")])


def plot_masks(
    masks_by_label: pd.DataFrame, masks: pd.DataFrame, changes: pd.DataFrame, *, title: str
) -> None:
    """Plot masks by class, beside every run's mean masks and mean effects of deletion.

    Parameters
    ----------
    masks_by_label : DataFrame of shape (n_classes, n_symptoms)
    masks, changes : DataFrame
        From `experiment.run_deletion_test`.
    title : str
        Of the first panel, which shows `masks_by_label`.
    """
    order = list(changes.mean().nlargest(_MAX_SYMPTOM_COUNT).index)
    height = 1.6 + _INCHES_PER_SYMPTOM * len(order)
    class_ax, mask_ax, change_ax = plots.create_axes(1, 3, height=height, sharey=True)

    bars = masks_by_label.rename_axis(index="label", columns="column").stack()
    sns.barplot(
        bars.reset_index(name="mask"), x="mask", y="column", hue="label", order=order, ax=class_ax
    )
    class_ax.set(title=title, xlabel="share of the masks", ylabel=None)
    sns.move_legend(class_ax, "upper right", bbox_to_anchor=(-0.05, 0), title=None)

    dot_style = {"order": order, "jitter": False, "color": "0.25", "alpha": 0.5, "size": 4}
    for ax, table in ((mask_ax, masks), (change_ax, changes)):
        run_means = table.groupby("run").mean().melt(var_name="column")
        sns.stripplot(run_means, x="value", y="column", ax=ax, **dot_style)
        ax.grid(axis="y", color="0.92")
    mask_ax.set(title="Mean mask", xlabel="share of the masks, by run")
    change_ax.set(title="Effect of deletion", xlabel="change in probability, by run")


def plot_multiclass_results(predictions: Predictions) -> None:
    """Plot a confusion matrix, and each class's recall with its interval.

    Parameters
    ----------
    predictions : Predictions
    """
    matrix_ax, recall_ax = plots.create_axes(1, 2)
    plots.plot_heatmap(matrix_ax, predictions.compute_confusion_matrix(), unit="people", vmin=0)
    plots.plot_intervals(recall_ax, compute_recalls(predictions), xlabel="recall", reference=0.5)


def plot_roc_curves(cohort: Cohort) -> None:
    """Plot the ROC curves of the paper's network and of our models.

    Parameters
    ----------
    cohort : dict
        From `experiment.build_cohort`, with the models "network" and "ours".
    """
    titles = {"network": "The paper's network", "ours": "Our models"}
    axes = plots.create_axes(1, len(titles), height=3.9)
    for ax, (model, title) in zip(axes, titles.items(), strict=True):
        curves = {
            f"{input_name}, AUC {predictions.score('auc').value:.2f}": (
                predictions.compute_roc_curve()
            )
            for (input_name, cohort_model), predictions in cohort.items()
            if cohort_model == model
        }
        plots.plot_roc(ax, curves, title=title)
        ax.legend(loc="lower right")


def plot_confounding(everyone: Cohort, matched: Cohort, match_columns: Sequence[str]) -> None:
    """Plot when each class was recorded, and each input's AUC before and after matching.

    Parameters
    ----------
    everyone, matched : dict
        Cohorts from `experiment.select_cohorts`.
    match_columns : sequence of str
        Columns that the speakers were matched on. Their rows are highlighted.
    """
    subjects = everyone["cough", "ours"].subjects
    if "date" in subjects:
        date_ax, auc_ax = plots.create_axes(1, 2, height=4.8)
        _plot_dates(date_ax, subjects)
    else:
        auc_ax = plots.create_axes()

    covariate_titles = {(name, "alone"): f"{name} alone" for name in match_columns}
    titles = covariate_titles | _ROW_TITLES
    cohorts = {"everyone": everyone, f"matched on {', '.join(match_columns)}": matched}
    aucs = {
        name: {title: cohort[key].score("auc") for key, title in titles.items() if key in cohort}
        for name, cohort in cohorts.items()
        if cohort
    }
    table = pd.DataFrame(aucs)
    plots.plot_intervals(auc_ax, table, xlabel="AUC (dotted: chance)", reference=0.5)
    auc_ax.set_xlim(min(0.35, auc_ax.get_xlim()[0]), 1.01)
    for position in np.flatnonzero(table.index.isin(covariate_titles.values())):
        auc_ax.axhspan(position - 0.5, position + 0.5, color="0.9", linewidth=0, zorder=0)
    if matched:
        auc_ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)


def _plot_dates(ax: Axes, subjects: pd.DataFrame) -> None:
    """Plot a histogram of each class's recording dates."""
    sns.histplot(
        subjects.assign(date=pd.to_datetime(subjects.date, unit="D")),
        x="date",
        hue="label",
        palette={"negative": plots.COLORS[2], "positive": plots.COLORS[3]},
        hue_order=["negative", "positive"],
        stat="percent",
        common_norm=False,
        element="step",
        bins=16,
        ax=ax,
    )
    locator = AutoDateLocator(minticks=3, maxticks=7)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ax.set(xlabel="date of the recording", ylabel="share of the class (%)")
    sns.move_legend(ax, ncols=2, title=None, borderpad=0, **_LEGEND_ABOVE)


def _trace_chain(tensor: Any) -> tuple[list[Block], list[Any]]:
    """List the layers before `tensor`, back to an input or a merge, and that merge's inputs."""
    blocks: list[Block] = []
    input_tensors = [tensor]
    while len(input_tensors) == 1:
        (tensor,) = input_tensors
        layer, node_index, _ = tensor._keras_history
        input_tensors = layer._inbound_nodes[node_index].input_tensors
        title, detail = _describe_layer(layer)
        blocks.insert(0, Block(title, detail, output=str(tensor.shape[-1])))
    return blocks, input_tensors


def _trace_branch(tensor: Any) -> list[Block]:
    """List the layers from an input to `tensor`, following the first input of each merge."""
    blocks, input_tensors = _trace_chain(tensor)
    return [*_trace_branch(input_tensors[0]), *blocks] if input_tensors else blocks


def _describe_layer(layer: Any) -> tuple[str, str]:
    """Return the title and the detail of a layer's box."""
    layer_type = type(layer).__name__
    if layer_type == "InputLayer":
        return f"Input: {layer.name}", ""
    if layer_type == "TabNet":
        return layer_type, f"{layer.steps} decision steps, each a sparsemax mask and four GLUs"
    if layer_type == "Sequential":
        titles = [_describe_layer(sublayer)[0] for sublayer in layer.layers]
        return layer.name.replace("_", " ").capitalize(), " → ".join(titles)
    if layer_type == "Dense":
        return f"Dense {layer.units}, {layer.activation.__name__}", ""
    return layer_type, ""
