"""Statistics and controls for the VOT rule and for novel forms."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate
from speechlab.wavegan import datasets, measurement

MIN_SPEAKER_COUNT = 5  # with fewer speakers, tokens are resampled instead
LONG_VOT_QUANTILE = 0.99
DATA_ROW = "the data"
_LONG_FORM = "long #sTV"
_NOVEL_FORMS = ("#sV", "#TTV", _LONG_FORM)
_SYNTHETIC_FORM_COUNT = 30


def stack_column(tables: Sequence[pd.DataFrame], column: str) -> NDArray:
    """Stack one column of equally long tables as (runs, rows)."""
    return np.array([table[column] for table in tables])


def estimate_vot_gap(tables: Sequence[pd.DataFrame], speakers: pd.Series | None = None) -> Estimate:
    """Estimate by how many ms the VOT is shorter after [s].

    Parameters
    ----------
    tables : sequence of DataFrame
        Equally long results of `measure`.
    speakers : Series, optional
        The speaker of each row. If there are at least five, speakers are resampled, not rows.

    Returns
    -------
    gap_ms : Estimate
    """
    vot_ms = stack_column(tables, "vot_ms")
    groups = np.arange(vot_ms.shape[1])
    if speakers is not None and speakers.nunique() >= MIN_SPEAKER_COUNT:
        groups = speakers.to_numpy()
    return intervals.estimate_difference(vot_ms, ~stack_column(tables, "has_s"), groups)


def estimate_confident_gap(tables: Sequence[pd.DataFrame]) -> Estimate:
    """Estimate the VOT gap in the half of the tokens that the annotator is most confident of.

    Parameters
    ----------
    tables : sequence of DataFrame
        Equally long results of `measure`. Tokens with and without [s] are halved separately.

    Returns
    -------
    gap_ms : Estimate
    """
    confident_tables = []
    for table in tables:
        is_confident = table.confidence >= table.groupby("has_s").confidence.transform("median")
        confident_tables.append(table.assign(vot_ms=table.vot_ms.where(is_confident)))
    return estimate_vot_gap(confident_tables)


def estimate_mean(tables: Sequence[pd.DataFrame], expression: str, where: str = "") -> Estimate:
    """Estimate the mean of a measurement, over the rows in which it is not missing.

    Parameters
    ----------
    tables : sequence of DataFrame
        Equally long results of `measure`.
    expression : str
        A column, or an expression for `DataFrame.eval`, such as ``"vot_ms / s_ms"``.
    where : str, optional
        An expression that selects the rows, such as ``"~has_s"``.

    Returns
    -------
    mean : Estimate
    """
    values = [pd.Series(table.eval(expression), dtype=float) for table in tables]
    if where:
        values = [row.where(table.eval(where)) for row, table in zip(values, tables, strict=True)]
    return intervals.mean(np.array(values), np.arange(len(values[0])))


def estimate_measurable_share(tables: Sequence[pd.DataFrame]) -> Estimate:
    """Estimate the share of clips in which a VOT can be measured.

    Parameters
    ----------
    tables : sequence of DataFrame
        Equally long results of `measure`.

    Returns
    -------
    share : Estimate
    """
    return intervals.proportion([table.vot_ms.notna() for table in tables])


def estimate_vot_gain(tables: Sequence[pd.DataFrame], untrained: pd.DataFrame) -> Estimate:
    """Estimate how much larger the share of outputs with a VOT is than an untrained generator's.

    Parameters
    ----------
    tables : sequence of DataFrame
        Equally long results of `measure`.
    untrained : DataFrame
        The result of `measure` for an untrained generator's outputs.

    Returns
    -------
    gain : Estimate
    """
    has_vot = np.array([table.vot_ms.notna() for table in tables])
    return intervals.mean(has_vot - untrained.vot_ms.notna().mean(), np.arange(has_vot.shape[1]))


def estimate_annotator_bias(*, seed: int) -> Estimate:
    """Estimate the VOT gap that the annotator finds in simulated onsets that have none.

    Parameters
    ----------
    seed : int
        Seed for the simulation.

    Returns
    -------
    gap_ms : Estimate
    """
    recordings = datasets.simulate_words(count=60, seed=seed, vot_ms=40, s_vot_ms=40)
    clips, _ = datasets.collect_onsets(recordings)
    table = measurement.measure(clips)
    errors_ms = table.vot_ms - recordings.table.true_vot_ms.to_numpy()
    return estimate_vot_gap([table.assign(vot_ms=errors_ms)])


def tabulate_vot(table: pd.DataFrame, speakers: pd.Series) -> pd.DataFrame:
    """Summarize the VOT of onsets without and with [s].

    Parameters
    ----------
    table : DataFrame
        The result of `measure`.
    speakers : Series
        The speaker of each row. If there are at least five, speakers are resampled, not rows.

    Returns
    -------
    summary : DataFrame with one row for each kind of onset
    """
    groups = speakers if speakers.nunique() >= MIN_SPEAKER_COUNT else table.index.to_series()
    rows = {}
    for name, mask in {"without [s]": ~table.has_s, "after [s]": table.has_s}.items():
        vot_ms = table.vot_ms.where(mask)
        rows[name] = {
            "onsets": int(mask.sum()),
            "with a VOT": int(vot_ms.count()),
            "mean VOT (ms)": intervals.mean(vot_ms, groups),
            "standard deviation (ms)": vot_ms.std(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def shuffle_s_labels(tables: Sequence[pd.DataFrame], *, seed: int) -> list[pd.DataFrame]:
    """Permute the column `has_s` of each table, as a negative control.

    Parameters
    ----------
    tables : sequence of DataFrame
        Equally long results of `measure`.
    seed : int

    Returns
    -------
    shuffled : list of DataFrame
    """
    labels = np.random.default_rng(seed).permuted(stack_column(tables, "has_s"), axis=1)
    return [table.assign(has_s=has_s) for table, has_s in zip(tables, labels, strict=True)]


def flag_novel_forms(table: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Flag the three forms that the paper found in outputs and not in the training data.

    Parameters
    ----------
    table, reference : DataFrame
        Results of `measure`. A VOT after [s] is long if it exceeds 99% of those in `reference`.

    Returns
    -------
    flags : DataFrame of bool, with the columns "#sV", "#TTV" and "long #sTV"
    """
    threshold_ms = reference.vot_ms[reference.has_s].quantile(LONG_VOT_QUANTILE)
    return pd.DataFrame(
        {
            "#sV": table["shape"] == "#sV",
            "#TTV": table["shape"] == "#TTV",
            _LONG_FORM: table.has_s & (table.vot_ms > threshold_ms),
        }
    )


def estimate_excess(form: str, tables: Sequence[pd.DataFrame], reference: pd.DataFrame) -> Estimate:
    """Estimate how many more of a novel form there are than in the training data.

    Parameters
    ----------
    form : {"#sV", "#TTV", "long #sTV"}
    tables : sequence of DataFrame
        Equally long results of `measure`.
    reference : DataFrame
        The result of `measure` for the training data.

    Returns
    -------
    excess : Estimate
        Per 100 clips.
    """
    flags = [flag_novel_forms(pd.concat([table, reference]), reference) for table in tables]
    rows = np.arange(len(flags[0]))
    is_output = rows < len(tables[0])
    return intervals.estimate_difference(100 * stack_column(flags, form), is_output, rows)


def count_form(
    form: str, tables: Sequence[pd.DataFrame], reference: pd.DataFrame
) -> dict[str, int]:
    """Count the outputs and the training clips that the annotator flags as a novel form.

    Parameters
    ----------
    form, tables, reference
        As in `estimate_excess`.

    Returns
    -------
    counts : dict of str to int
        `flagged_outputs` of `output_count`, and `flagged_clips` of `clip_count`.
    """
    outputs = pd.concat(tables)
    return {
        "flagged_outputs": int(flag_novel_forms(outputs, reference)[form].sum()),
        "output_count": len(outputs),
        "flagged_clips": int(flag_novel_forms(reference, reference)[form].sum()),
        "clip_count": len(reference),
    }


def add_simulated_forms(table: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """Append the measurements of 30 simulated tokens of each novel form, as a positive control.

    Parameters
    ----------
    table : DataFrame
        The result of `measure`.
    seed : int

    Returns
    -------
    extended : DataFrame
    """
    clips = datasets.simulate_novel_forms(count=_SYNTHETIC_FORM_COUNT, seed=seed)
    return pd.concat([table, measurement.measure(clips)], ignore_index=True)


def select_novel_examples(
    outputs: Sequence[NDArray],
    tables: Sequence[pd.DataFrame],
    reference: pd.DataFrame,
    *,
    seed: int,
) -> dict[str, NDArray | None]:
    """Select a simulated example of each novel form, and the best candidate of each training run.

    Parameters
    ----------
    outputs : sequence of ndarray of shape (n_outputs, n_samples)
    tables : sequence of DataFrame
        The result of `measure` for each of `outputs`.
    reference : DataFrame
        As in `flag_novel_forms`.
    seed : int
        Seed for the simulated examples.

    Returns
    -------
    examples : dict of str to ndarray or None
        By title. The best #sV has the longest vowel, and the other two forms have the annotator's
        highest confidence. None means that no output of that run has the form.
    """
    simulated = datasets.simulate_novel_forms(count=1, seed=seed)
    examples: dict[str, NDArray | None] = {
        f"simulated {form}": clip for form, clip in zip(_NOVEL_FORMS, simulated, strict=True)
    }
    for number, (clips, table) in enumerate(zip(outputs, tables, strict=True), start=1):
        for form, mask in flag_novel_forms(table, reference).items():
            scores = table.loc[mask, "vowel_ms" if form == "#sV" else "confidence"].dropna()
            examples[f"run {number}, {form}"] = clips[scores.idxmax()] if len(scores) else None
    return examples


def select_examples(table: pd.DataFrame, count: int) -> NDArray:
    """Select the first rows without [s], followed by the first rows with it.

    Parameters
    ----------
    table : DataFrame
        The result of `measure`.
    count : int
        Maximum number of rows of each kind.

    Returns
    -------
    indices : ndarray of int
    """
    return table.groupby("has_s").head(count).sort_values("has_s", kind="stable").index.to_numpy()


def tabulate_vot_ratios(
    tables: Sequence[pd.DataFrame], reference: pd.DataFrame | None
) -> pd.DataFrame:
    """Summarize the VOT of #sTV divided by the duration of its [s], which removes speech rate.

    Parameters
    ----------
    tables : sequence of DataFrame
        Results of `measure` for the outputs.
    reference : DataFrame or None
        The result of `measure` for the generator's training data, if it is available.

    Returns
    -------
    summary : DataFrame with a row for the training data and one for each run
    """
    named_tables = {} if reference is None else {DATA_ROW: reference}
    named_tables |= {f"run {number}": table for number, table in enumerate(tables, start=1)}
    ratios = {name: (table.vot_ms / table.s_ms).dropna() for name, table in named_tables.items()}
    rows = {}
    for name, values in ratios.items():
        rows[name] = {"#sTV clips": len(values), "median": values.median(), "largest": values.max()}
        if reference is not None:
            is_long = values > ratios[DATA_ROW].quantile(LONG_VOT_QUANTILE)
            rows[name]["share above 99% of the data"] = intervals.proportion(is_long)
    return pd.DataFrame.from_dict(rows, orient="index")
