"""Selection of the table columns that a model may use. Warnings name columns, never values."""

import difflib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation import column_roles, confounders
from speechlab.evaluation.column_roles import ColumnRole
from speechlab.evaluation.confounders import AuditWarning
from speechlab.parameters import normalize_column_name

# Balanced accuracies of one column alone. The first allows for a few typing errors.
RESTATED_LABEL_ACCURACY = 0.97
STRONG_COLUMN_ACCURACY = 0.93

_MIN_CLASS_SIZE = 5
_MAX_UNORDERED_VALUE_COUNT = 10
_EXCLUSION_REASONS = {
    ColumnRole.IDENTIFIER: "it holds names, notes or ids",
    ColumnRole.SERIAL_NUMBER: "it numbers the rows or the people",
    ColumnRole.DATE: "it holds dates",
    ColumnRole.DIAGNOSIS: "it is a diagnosis or a test's result",
    ColumnRole.SETTING: "it describes the site, form, device or staff, and not a symptom",
}


def choose(
    recordings: Recordings, not_inputs: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[AuditWarning]]:
    """Select the columns that a model may use as symptoms.

    Identifiers, dates, settings such as the site, and restatements of the label are excluded.
    Blanks that predict the label are filled in with randomly drawn values of their column.

    Parameters
    ----------
    recordings : Recordings
        Labeled recordings.
    not_inputs : sequence of str, default=()
        Columns to exclude. Like the date and the file properties, they get no warning.

    Returns
    -------
    symptoms : DataFrame of shape (n_recordings, n_symptoms)
        The selected columns, indexed by recording name.
    warnings : list of AuditWarning
        A warning for each column that was excluded or filled in, or that may not be a symptom.

    Raises
    ------
    InputError
        If a name in `not_inputs` is not a column, but is spelled almost like one.
    """
    table = recordings.table
    speaker_ids = table.get("speaker", table.index.to_series())
    # The statistics count a speaker once for each of their labels.
    is_subject_row = ~pd.concat([speaker_ids, table.label], axis=1).duplicated()
    labels = table.label[is_subject_row]

    selected = {}
    unrecognized_names = []
    warnings = []
    for name, column in _get_candidates(recordings, not_inputs).items():
        role = column_roles.classify_column(column, speaker_ids)
        if role in _EXCLUSION_REASONS:
            warnings.append(_make_exclusion_warning(str(name), _EXCLUSION_REASONS[role]))
            continue

        column = _mask_rare_categories(column, speaker_ids)
        accuracy = _compute_best_accuracy(column[is_subject_row], labels)
        if accuracy >= RESTATED_LABEL_ACCURACY:
            reason = f"it restates the label (balanced accuracy {accuracy:.2f} alone)"
            warnings.append(_make_exclusion_warning(str(name), reason))
            continue

        selected[name] = column
        if accuracy >= STRONG_COLUMN_ACCURACY:
            text = (
                f"The column {name!r} alone has a balanced accuracy of {accuracy:.2f}. It stays "
                "an input. If it was filled in after the diagnosis, or is a site or a form, add "
                "it to `not_inputs`."
            )
            warnings.append(AuditWarning("strong column", text))
        elif role is ColumnRole.UNRECOGNIZED and not recordings.public:
            unrecognized_names.append(name)
    symptoms = pd.DataFrame(selected, table.index).dropna(axis=1, how="all")

    is_blank = column_roles.find_blanks(symptoms)
    for name in _find_predictive_blanks(is_blank[is_subject_row], labels):
        symptoms[name] = _fill_blanks(symptoms[name], is_blank[name], speaker_ids)
        text = (
            f"Blanks in the column {name!r} predict the label, as when the classes fill in "
            "different forms. Each blank was replaced by a random other person's value, so that "
            "no score rests on the blanks."
        )
        warnings.append(AuditWarning("blanks", text))

    unrecognized = symptoms.filter(unrecognized_names)[is_subject_row]
    for name in confounders.find_associated_columns(
        column_roles.convert_codes_to_text(unrecognized), labels
    ):
        accuracy = _compute_best_accuracy(unrecognized[name], labels)
        text = (
            f"The column {name!r} predicts the label (balanced accuracy {accuracy:.2f} alone), and "
            "is counted as a symptom although its name is not a known one. If it is a site, a "
            "form or a device, the symptoms' scores are too high: add it to `not_inputs`."
        )
        warnings.append(AuditWarning("unrecognized column", text))
    return symptoms, warnings


def _get_candidates(recordings: Recordings, not_inputs: Sequence[str]) -> pd.DataFrame:
    """Get the extra columns that are not in `not_inputs`, and check it for misspellings."""
    excluded_names = [normalize_column_name(name) for name in not_inputs]
    candidates = column_roles.get_extra_columns(recordings)
    candidates = candidates.drop(columns=excluded_names, errors="ignore")
    for name in excluded_names:
        close_matches = difflib.get_close_matches(name, list(candidates), n=1, cutoff=0.85)
        if close_matches and name not in recordings.table:
            raise InputError(
                f"`not_inputs` has {name!r}, but the column is called {close_matches[0]!r}, so the "
                "models would see it. Correct the name, or take it off the list."
            )
    return candidates


def _make_exclusion_warning(name: str, reason: str) -> AuditWarning:
    text = f"The column {name!r} is not an input, because {reason}. No score rests on it."
    return AuditWarning("column", text)


def _mask_rare_categories(column: pd.Series, speaker_ids: pd.Series) -> pd.Series:
    """Replace by NaN each text that so few speakers share that it could identify them."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    speaker_counts = speaker_ids.groupby(column).transform("nunique")
    return column.where(speaker_counts >= column_roles.MIN_SPEAKERS_PER_CATEGORY)


def _find_predictive_blanks(is_blank: pd.DataFrame, labels: pd.Series) -> list[str]:
    """Find the columns whose blanks are associated with `labels`, singly or in total."""
    indicators = is_blank.astype(float)
    predictive_names = confounders.find_associated_columns(indicators, labels)
    blank_counts = indicators.drop(columns=predictive_names).sum(axis=1)
    if confounders.find_associated_columns(blank_counts.to_frame(), labels):
        return list(is_blank.columns)
    return predictive_names


def _fill_blanks(column: pd.Series, is_blank: pd.Series, speaker_ids: pd.Series) -> pd.Series:
    """Impute one random observed value per speaker (hot-deck imputation), ignoring the label.

    A constant such as the mode would still show which cells were blank.
    """
    observed_values = column[~is_blank].groupby(speaker_ids).first()
    speaker_codes, speakers = pd.factorize(speaker_ids)
    seed = list(str(column.name).encode())
    drawn_values = np.random.default_rng(seed).choice(observed_values.to_numpy(), len(speakers))
    return column.mask(is_blank, pd.Series(drawn_values[speaker_codes], column.index))


def _compute_best_accuracy(column: pd.Series, labels: pd.Series) -> float:
    """Compute the best one-versus-rest balanced accuracy of a column's values or its blanks."""
    is_filled = column.notna()
    is_ordered = (
        pd.api.types.is_numeric_dtype(column) and column.nunique() > _MAX_UNORDERED_VALUE_COUNT
    )
    return max(
        _compute_rule_accuracy(is_filled, labels, use_threshold=False),
        _compute_rule_accuracy(column[is_filled], labels[is_filled], use_threshold=is_ordered),
    )


def _compute_rule_accuracy(values: pd.Series, labels: pd.Series, *, use_threshold: bool) -> float:
    """Compute the balanced accuracy of the best threshold on `values`, or the best set of them."""
    counts = pd.crosstab(values.to_numpy(), labels.to_numpy()).to_numpy()
    best_accuracy = 0.0
    for class_counts in counts.T:
        other_counts = counts.sum(axis=1) - class_counts
        if min(class_counts.sum(), other_counts.sum()) < _MIN_CLASS_SIZE:
            continue
        differences = class_counts / class_counts.sum() - other_counts / other_counts.sum()
        if use_threshold:
            youden_index = np.abs(differences.cumsum()).max()
        else:
            youden_index = differences.clip(0).sum()
        best_accuracy = max(best_accuracy, (1 + youden_index) / 2)
    return best_accuracy
