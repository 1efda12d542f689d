"""Nuisance variables of recordings, and tests of their association with the label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, stats

from speechlab.corpora import Recordings
from speechlab.evaluation import column_roles
from speechlab.evaluation.column_roles import ColumnRole
from speechlab.evaluation.confounders import conditions

COVARIATES = ("age", "sex", "date", "channel", "sample_rate", "duration")
SETTING_COLUMNS = ("site", "place", "country", "device", "microphone", "text")
# The family-wise error rate of one call of `find_associated_columns`.
FALSE_ALARM_RATE = 0.03
# A weaker correlation is ignored, however significant it is.
MIN_EFFECT_SIZE = 0.1

_BLANK_COUNT_COLUMN = "blank cells"
_MIN_CATEGORY_SIZE = 5
_DESCRIPTIONS = {
    _BLANK_COUNT_COLUMN: "number of blank cells in a row of the table",
    "spectral gaps": "share of gaps in the spectrum",
    "silence": "share of silence",
    "text": "text that is read",
    "format": "file format",
    "pauses": "sound of the pauses",
    "recording conditions": "combination of recording conditions",
}


class AuditWarning(NamedTuple):
    """A finding of the audit. It names no speaker or file, so it may be shown on a shared page.

    Attributes
    ----------
    kind : str
        A short code, such as "bandwidth" or "copies".
    text : str
        What was found, and what it means for the scores.
    """

    kind: str
    text: str


def convert_dates_to_days(dates: pd.Series) -> pd.Series:
    """Convert ISO 8601 dates, as `corpora` provides them, to days since 1970."""
    timestamps = pd.to_datetime(dates, format="ISO8601", utc=True)
    return (timestamps - pd.Timestamp(0, tz="UTC")).dt.days.astype(float)


def get_covariates(recordings: Recordings, names: Sequence[str]) -> pd.DataFrame:
    """Get the columns among `names` that exist and vary, with dates converted to days."""
    table = _drop_constant_columns(recordings.table.filter(dict.fromkeys(names)))
    if "date" in table:
        table = table.assign(date=convert_dates_to_days(table.date))
    return table


def make_covariate_sets(names: Sequence[str]) -> dict[str, list[str]]:
    """Make the inputs of the covariate baselines: each covariate, age with sex, and all."""
    covariate_sets = {name: [name] for name in names}
    if "age" in names and "sex" in names:
        covariate_sets["age and sex"] = ["age", "sex"]
    if len(names) > 1:
        covariate_sets["all covariates"] = list(names)
    return covariate_sets


def collect_nuisance_variables(recordings: Recordings, covariates: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each recording's setting, conditions, pause spectrum and `covariates`."""
    table = get_covariates(recordings, SETTING_COLUMNS)
    table = table.assign(**conditions.measure_recordings(recordings))
    table = table.assign(**covariates)
    if not recordings.public:
        # A simulation or an open corpus has curated columns, which SETTING_COLUMNS covers.
        settings = _find_possible_settings(recordings)
        table = table.join(settings.drop(columns=table.columns, errors="ignore"))
    return _drop_constant_columns(table)


def pool_by_group(table: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Reduce `table` to a row per group: the mean of each number, and the first of each text."""
    means = table.select_dtypes("number").groupby(groups).mean()
    return table.groupby(groups).first().assign(**means)


def find_associated_columns(table: pd.DataFrame, y: pd.Series) -> list[str]:
    """Find the columns associated with the classes or ratings `y`, with Bonferroni's correction."""
    names = []
    for name, values in table.items():
        effect_size, p_value = _test_association(values, y)
        if effect_size > MIN_EFFECT_SIZE and p_value < FALSE_ALARM_RATE / table.shape[1]:
            names.append(str(name))
    return names


def describe_variable(name: str) -> str:
    """Describe a nuisance variable as the subject of a sentence."""
    if name in _DESCRIPTIONS:
        return f"The {_DESCRIPTIONS[name]}"
    if name in (*COVARIATES, *SETTING_COLUMNS, *conditions.UNITS):
        return f"The {name.replace('_', ' ')}"
    return f"The column {name!r}"


def format_class_means(name: str, values: pd.Series, labels: pd.Series) -> str:
    """Format each class's mean of a recording condition. A covariate is personal, and gets ""."""
    if name not in conditions.UNITS:
        return ""
    unit = conditions.UNITS[name]
    class_means = values.groupby(labels).mean()
    parts = [f"{mean:.1f} {unit} for {label}" for label, mean in class_means.items()]
    return f" (on average {', '.join(parts)})"


def _drop_constant_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, table.nunique() > 1]


def _find_possible_settings(recordings: Recordings) -> pd.DataFrame:
    """Find the categorical columns that may be a site or a form, and count each row's blanks."""
    # A rating is the outcome itself, from which the classes are derived.
    columns = column_roles.get_extra_columns(recordings).drop(columns="rating", errors="ignore")
    setting_names = []
    symptom_names = []
    for name, column in columns.items():
        role = column_roles.classify_column(column, recordings.table.speaker)
        if role in (ColumnRole.SETTING, ColumnRole.UNRECOGNIZED):
            setting_names.append(name)
        elif role is ColumnRole.SYMPTOM:
            symptom_names.append(name)

    settings = column_roles.convert_codes_to_text(columns[setting_names])
    settings = settings.select_dtypes(exclude="number")
    is_blank = column_roles.find_blanks(columns[setting_names + symptom_names])
    return settings.assign(**{_BLANK_COUNT_COLUMN: is_blank.sum(axis=1)})


def _test_association(values: pd.Series, y: pd.Series) -> tuple[float, float]:
    """Compute the canonical correlation of ranks or categories, and its p-value.

    With two, one or no numeric variables, this is the Spearman, Kruskal-Wallis or chi-square test.
    """
    is_valid = values.notna()
    correlations = _make_basis(values[is_valid]).T @ _make_basis(y[is_valid])
    if correlations.size == 0:
        return 0.0, 1.0
    statistic = (is_valid.sum() - 1) * np.sum(correlations**2)
    return linalg.norm(correlations), stats.chi2.sf(statistic, correlations.size)


def _make_basis(values: pd.Series) -> NDArray:
    """Make an orthonormal basis (n_samples, n_dimensions) of centered ranks or indicators."""
    if pd.api.types.is_numeric_dtype(values):
        columns = values.rank().to_frame().to_numpy(float)
    else:
        # Rare categories are merged, since each would fit its own few speakers.
        is_common = values.map(values.value_counts()) >= _MIN_CATEGORY_SIZE
        columns = pd.get_dummies(values.where(is_common)).to_numpy(float)
    if columns.size == 0:
        return np.empty((len(values), 0))
    return linalg.orth(columns - columns.mean(axis=0))
