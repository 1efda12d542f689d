"""Parse a column of text, as people type it, into numbers, labels, ages, sexes, splits or dates.

Each parser takes a Series of normalized text (see `normalize_text`) that is named by its header and
indexed by row number, so that an error can name both.
"""

import re
from typing import NamedTuple

import pandas as pd

from speechlab.errors import InputError


class ParsedColumn(NamedTuple):
    """A parsed column, and a sentence on how it was interpreted that quotes none of its values."""

    column: pd.Series
    note: str = ""


def _map_spellings(**spellings: str) -> dict[str, str]:
    """Map each of a keyword's comma-separated `spellings` to that keyword."""
    return {
        spelling: canonical
        for canonical, alternatives in spellings.items()
        for spelling in alternatives.split(",")
    }


# These are missing values in any column.
MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")
# These are missing values too, except in a column of free categories.
UNKNOWN_VALUES = (
    *MISSING_VALUES,
    *"n.a.,n.a,<na>,--,---,\u2013,\u2014,.,??,???,#value!,#ref!,#div/0!,#name?,#null!,missing,"
    "unknown,unk,not known,don't know,unsure,unclear,uncertain,undetermined,indeterminate,"
    "inconclusive,pending,tbd,tbc,untested,not tested,not available,not applicable,not recorded,"
    "no data,no result,unlabeled,unlabelled,prefer not to say".split(","),
)
SPLIT_NAMES = _map_spellings(
    train="train,training,trn,tr",
    validation="validation,validate,valid,val,dev,devel,development",
    test="test,testing,tst,te,eval,evaluation,holdout,hold-out,held out,held-out",
)
_SEXES = _map_spellings(
    female="f,female,fem,woman,women,girl,w,weiblich",
    male="m,male,man,men,boy,männlich",
)
_BINARY_LABELS = _map_spellings(
    positive="positive,pos,+,yes,y,true,1,1.0",
    negative="negative,neg,-,no,n,false,0,0.0",
)
_BOOLEANS = {
    **dict.fromkeys(["yes", "y", "true", "1", "1.0"], 1.0),
    **dict.fromkeys(["no", "n", "false", "0", "0.0"], 0.0),
}

_NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?"
# 1,234.5 or 1.234,5 or 1 234
_GROUPED_NUMBER = r"[+-]?\d{1,3}((,\d{3})+\.\d+|(\.\d{3})+,\d+|( \d{3})+([.,]\d+)?)"
_THOUSANDS_SEPARATOR = r" |[.,](?=.*[.,])"
# 1,234
_AMBIGUOUS_NUMBER = r"[+-]?[1-9]\d{0,2},\d{3}"
# 7.5 or 7;6 or 7y 6m or 90 months
_AGE = (
    r"^(?:(?P<years>\d+(?:[.,]\d+)?) ?(?:;|y/?o|y(?:ea)?r?s?\.?(?: old)?|$),? ?)?"
    r"(?:(?P<months>\d+)(?:\.\d*)? ?(?P<unit>m(?:o|onth|th)?s?\.?)?)?$"
)
_MONTHS_HEADER = r"mo(nth)?s?\b|mths"
_MONTHS_PER_YEAR = 12

_TIME_OF_DAY = r"[ t,]+\d{1,2}:\d\d.*$"
_ISO_DATE = r"\d{4}-\d\d-\d\d"
# 25/03/2024 or 3.25.24, whose field order only the whole column can determine.
_NUMERIC_DATE = r"\d\d?([-/. ]+)\d\d?[-/. ]+(\d\d|\d{4})"
# "3 March" and "Mar-24" lack a field, and do not match.
_COMPLETE_DATE = r"\d{4}|\d\d?\D+\d\d"
_SERIAL_DATE = r"[2-6]\d{4}(\.\d+)?"
_SERIAL_DATE_ORIGIN = "1899-12-30"
# A workbook's date cell is read as text with this suffix.
_DATE_CELL_SUFFIX = " 00:00:00"
_DATE_FORMATS = {"day first": "%d %m %y", "month first": "%m %d %y", "year first": "%y %m %d"}
_MIN_YEAR = 1900

# If more than this fraction of a column has one type, its other values are typing errors.
_MIN_NUMERIC_FRACTION = 0.5
_MIN_BOOLEAN_FRACTION = 0.9


def raise_if_invalid(column: pd.Series, is_invalid: pd.Series, cause: str) -> None:
    """Raise InputError with the row, header and value of the first invalid entry of `column`."""
    invalid_count = is_invalid.sum()
    if not invalid_count:
        return
    row_number = is_invalid.idxmax()
    message = f"row {row_number}: {column.name} {column[row_number]!r} {cause}"
    if invalid_count > 1:
        message += f" (and {invalid_count - 1} more rows)"
    raise InputError(f"{message}.")


def normalize_text(column: pd.Series) -> pd.Series:
    """Normalize the Unicode form, case and white space of each value."""
    return column.str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)


def parse_values(column: pd.Series) -> pd.Series:
    """Convert a numeric or yes/no column to floats, and leave any other column as text."""
    non_missing = _drop_unknown(column)
    is_grouped = non_missing.str.fullmatch(_GROUPED_NUMBER)
    ungrouped = non_missing[is_grouped].str.replace(_THOUSANDS_SEPARATOR, "", regex=True)
    non_missing[is_grouped] = ungrouped

    is_numeric = non_missing.str.fullmatch(_NUMBER)
    if is_numeric.all():
        with_comma = non_missing[non_missing.str.contains(",")]
        is_ambiguous = with_comma.str.fullmatch(_AMBIGUOUS_NUMBER)
        if is_ambiguous.all():
            raise_if_invalid(with_comma, is_ambiguous, "may be a decimal or thousands; use a point")
        return non_missing.str.replace(",", ".").astype(float).reindex(column.index)

    is_boolean = non_missing.isin(_BOOLEANS)
    if is_boolean.all():
        return non_missing.map(_BOOLEANS).reindex(column.index)

    cause = "is unlike the rest of its column; leave it blank if unknown"
    if is_numeric.mean() > _MIN_NUMERIC_FRACTION:
        raise_if_invalid(non_missing, ~is_numeric, cause)
    if is_boolean.mean() > _MIN_BOOLEAN_FRACTION:
        raise_if_invalid(non_missing, ~is_boolean, cause)
    return column.mask(column.isin(MISSING_VALUES)).str.removesuffix(_DATE_CELL_SUFFIX)


def parse_labels(column: pd.Series) -> ParsedColumn:
    """Parse labels as text, with one spelling for each number and NaN for unknown labels."""
    column = column.str.removesuffix(".")
    is_known = ~column.isin(UNKNOWN_VALUES)
    if (column == "+").any():
        is_known |= column == "-"
    labels = column[is_known]

    if labels.str.fullmatch(_NUMBER).all():
        labels = labels.str.replace(",", ".").str.replace(r"(?<=\d)\.0+$", "", regex=True)
    if labels.isin(_BINARY_LABELS).all() and not labels.isin(["positive", "negative"]).all():
        note = "Labels such as yes, true or 1 were read as positive, and the others as negative."
        return ParsedColumn(labels.map(_BINARY_LABELS).reindex(column.index), note)
    return ParsedColumn(labels.reindex(column.index))


def parse_ages(column: pd.Series) -> ParsedColumn:
    """Parse ages in years. A bare number counts months if the header says so."""
    non_missing = _drop_unknown(column)
    is_bare_number = non_missing.str.fullmatch(_NUMBER)
    is_in_months = re.search(_MONTHS_HEADER, str(column.name).replace("_", " "))
    if is_bare_number.all():
        if is_in_months:
            note = "Ages were given in months, and turned into years."
            return ParsedColumn(parse_values(column) / _MONTHS_PER_YEAR, note)
        return ParsedColumn(parse_values(column))

    fields = non_missing.str.extract(_AGE)
    years = fields.years.str.replace(",", ".").astype(float)
    if is_in_months:
        years = years.mask(is_bare_number, years / _MONTHS_PER_YEAR)
    months = fields.months.astype(float)
    has_valid_years = years.notna() & ~(months >= _MONTHS_PER_YEAR)
    has_only_months = years.isna() & fields.unit.notna()
    is_valid = has_valid_years | has_only_months

    if is_valid.mean() <= _MIN_NUMERIC_FRACTION and not non_missing.str.contains(";").any():
        note = "Ages are not numbers, so they were read as groups."
        return ParsedColumn(parse_values(column), note)
    raise_if_invalid(non_missing, ~is_valid, "is not an age such as 7.5, 7;6, 7y 6m or 90 months")
    ages = years.fillna(0) + months.fillna(0) / _MONTHS_PER_YEAR
    note = "Ages were turned into years; a number after a semicolon counts months."
    return ParsedColumn(ages.reindex(column.index), note)


def parse_sexes(column: pd.Series) -> ParsedColumn:
    """Map the usual spellings to "female" and "male", and keep other words and codes."""
    non_missing = _drop_unknown(column)
    # In a Spanish table, H is "hombre" and M is "mujer".
    may_be_spanish = (non_missing == "h").any()
    if may_be_spanish or not non_missing.isin(_SEXES).any():
        return ParsedColumn(parse_values(column), "The codes for sex were kept as they are.")
    sexes = non_missing.replace(_SEXES)
    if sexes.equals(non_missing):
        return ParsedColumn(sexes.reindex(column.index))
    note = "Spellings such as F and M were read as female and male."
    return ParsedColumn(sexes.reindex(column.index), note)


def parse_splits(column: pd.Series) -> ParsedColumn:
    """Map each value to "train", "validation" or "test"."""
    splits = column.str.replace(r"[ _-](set|data)$", "", regex=True).map(SPLIT_NAMES)
    raise_if_invalid(column, splits.isna(), "is not train, validation or test")
    counts = ", ".join(f"{count} {split}" for split, count in splits.value_counts().items())
    return ParsedColumn(splits, f"The rows were split as the table says: {counts}.")


def parse_dates(column: pd.Series) -> ParsedColumn:
    """Parse dates as YYYY-MM-DD. The whole column determines the order of day and month."""
    non_missing = _drop_unknown(column)
    text = non_missing.str.replace(_TIME_OF_DAY, "", regex=True)
    if len(text) and text.str.fullmatch(_SERIAL_DATE).all():
        dates = pd.to_datetime(text.astype(float), unit="D", origin=_SERIAL_DATE_ORIGIN)
        note = "Dates were read as a spreadsheet's day numbers."
    else:
        dates, note = _parse_written_dates(non_missing, text)
    return ParsedColumn(dates.dt.strftime("%Y-%m-%d").reindex(column.index), note)


def _drop_unknown(column: pd.Series) -> pd.Series:
    """Drop the values that mean "unknown"."""
    return column[~column.isin(UNKNOWN_VALUES)]


def _parse_written_dates(column: pd.Series, text: pd.Series) -> ParsedColumn:
    """Parse `text`, which is `column` without times of day, as timestamps."""
    is_numeric = text.str.fullmatch(_NUMERIC_DATE)
    is_unambiguous = text.str.contains(_COMPLETE_DATE) & ~is_numeric
    dates = pd.to_datetime(text.where(is_unambiguous), format="mixed", errors="coerce")
    is_valid = is_numeric | (dates.dt.year >= _MIN_YEAR)
    raise_if_invalid(column, ~is_valid, "is not a date such as 2024-01-31")
    if column.str.match(_ISO_DATE).all():
        return ParsedColumn(dates)
    if not is_numeric.any():
        return ParsedColumn(dates, "Dates were read as they are spelt.")

    numeric_dates, note = _parse_numeric_dates(text[is_numeric])
    # A spreadsheet that expects the other field order converts only days up to 12, and wrongly.
    is_date_cell = column.str.endswith(_DATE_CELL_SUFFIX)
    date_cells_are_swappable = (dates[is_date_cell].dt.day <= _MONTHS_PER_YEAR).all()
    if date_cells_are_swappable and (numeric_dates.dt.day > _MONTHS_PER_YEAR).all():
        raise_if_invalid(column, is_date_cell, "may have had its day and month swapped by Excel")
    return ParsedColumn(pd.concat([dates[~is_numeric], numeric_dates]), note)


def _parse_numeric_dates(column: pd.Series) -> ParsedColumn:
    """Parse dates such as 25/03/24 as timestamps, in the only field order that fits them all."""
    text = column.str.replace(r"\D+", " ", regex=True)
    date_formats = dict(_DATE_FORMATS)
    if not column.str.fullmatch(r"\d\d-\d\d-\d\d").all():
        del date_formats["year first"]

    candidates = {}
    for order, date_format in date_formats.items():
        two_digit_years = pd.to_datetime(text, format=date_format, errors="coerce")
        full_years = pd.to_datetime(text, format=date_format.replace("y", "Y"), errors="coerce")
        candidates[order] = two_digit_years.fillna(full_years)
    best_order = min(candidates, key=lambda order: candidates[order].isna().sum())
    dates = candidates[best_order]
    cause = f"is not a date with the {best_order}, as the others are"
    raise_if_invalid(column, dates.isna(), cause)

    # With points as separators, the day comes first in every locale.
    if not column.str.contains(".", regex=False).all():
        for order, other_dates in candidates.items():
            if other_dates.notna().all():
                cause = f"may have the {best_order} or the {order}; write dates as 2024-01-31"
                raise_if_invalid(column, other_dates != dates, cause)
    return ParsedColumn(dates, f"Dates were read with the {best_order}.")
