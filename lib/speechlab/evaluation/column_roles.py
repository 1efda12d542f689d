"""Classification of a table's extra columns by their headers and values, without the label."""

import enum
import re

import pandas as pd

from speechlab.corpora import Recordings, column_parsers
from speechlab.corpora.recordings import MEASURED_COLUMNS
from speechlab.corpora.tables import TEXT_COLUMNS

MAX_CATEGORY_COUNT = 20
MIN_SPEAKERS_PER_CATEGORY = 3  # A rarer text could identify a speaker.

_MIN_SERIAL_COUNT = 10
_MIN_CONSECUTIVE_FRACTION = 0.8
_MIN_IDENTIFIER_VALUE = 1_000_000


class ColumnRole(enum.Enum):
    """What a column records."""

    IDENTIFIER = enum.auto()  # Names, notes or ids.
    SERIAL_NUMBER = enum.auto()
    DATE = enum.auto()
    DIAGNOSIS = enum.auto()
    SETTING = enum.auto()  # The site, form, device or staff of the recording.
    SYMPTOM = enum.auto()  # Also a vital sign, a comorbidity, age or sex.
    UNRECOGNIZED = enum.auto()


def _compile_words(words: str) -> re.Pattern[str]:
    """Compile a pattern that finds any of the whitespace-separated patterns as a whole word."""
    return re.compile(rf"\b({'|'.join(words.split())})\b")


_HEADER_PATTERNS = {
    ColumnRole.IDENTIFIER: re.compile(
        r"\b(\w*name|initials|notes?|comments?|remarks?|(user|patient|subject|row|record|uu)?id"
        r"|mrn|ssn|e?mail|address|postcode|zip|unnamed)\b|^(index|row|no|nr|number|(tele)?phone)$"
        r"|\b(row|serial|case|record|patient|subject|participant|phone) (no|nr|number|code)\b"
    ),
    ColumnRole.DATE: _compile_words("date datetime timestamp dob birthday birthdate"),
    ColumnRole.DIAGNOSIS: re.compile(r"\b(pcr|label|diagnosis|test (result|status))\b"),
}
_SYMPTOM_HEADER = _compile_words(
    r"""age sex gender bmi mass weight height pregnan\w* smok\w* tobacco vap(e|ing) alcohol
    symptom\w* fever\w* febrile pyrexia temp(erature)? chills? sweat\w* cough\w* sputum phlegm
    mucus wheez\w* \w*breath\w* dyspno?ea sob respirat\w* chest lungs? throat hoarse\w* dysphonia
    swallow\w* dysphagia reflux cold flu nose nasal congest\w* sneez\w* rhin\w* smell taste anosmia
    ageusia fatigue tired\w* weak\w* malaise dizz\w* confusion pain\w* \w*aches? \w*algia \w*itis
    diarrho?ea nausea vomit\w* appetite rash spo2 oxygen saturation pulse heart blood pressure
    ha?emoptysis asthma copd pneumonia tuberculosis hiv diabet\w* hypertens\w* allerg\w* cancer
    obes\w* disease comorbid\w* hearing tremor"""
)
_SETTING_HEADER = _compile_words(
    r"""(study)?sites? hospitals? hosp clinics? cent(er|re)s? facility institut\w* practice wards?
    department dept unit lab(oratory)? school room location place city town village district county
    region province state country cohort batch wave arm study dataset source channel
    recruit\w* referr\w* forms? questionnaire survey version protocol language app platform
    devices? mic(rophone)?s? recorder (smart)?phone headset (face)?mask
    operator interviewer examiner clinician doctor physician nurse therapist technician"""
)
# As the last word of a header, these may qualify a symptom: "pain site", "cough form".
_SYMPTOM_QUALIFIERS = frozenset("site location place region form state source arm unit".split())
_SETTING_VALUE = _compile_words(
    r"""site hospital clinic cent(er|re) ward campus university (north|south)(ern|east|west)?
    (east|west)(ern)? (in|out)patient form version v\d paper online web app android ios iphone"""
)
_DATE_VALUE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b"


def get_extra_columns(recordings: Recordings) -> pd.DataFrame:
    """Get the non-empty columns other than the table's own, the date and the file properties."""
    reserved_names = [*TEXT_COLUMNS, *MEASURED_COLUMNS, "copy_id", "date"]
    columns = recordings.table.drop(columns=reserved_names, errors="ignore")
    return columns.dropna(axis=1, how="all")


def classify_column(column: pd.Series, speaker_ids: pd.Series) -> ColumnRole:
    """Determine the role of `column` from its name and its values."""
    header = re.sub(r"[\W_]+", " ", str(column.name)).strip()
    for role, pattern in _HEADER_PATTERNS.items():
        if pattern.search(header):
            return role

    is_repeated = pd.concat([speaker_ids, column], axis=1).duplicated()
    values = column[~is_repeated].dropna()
    if not pd.api.types.is_numeric_dtype(values):
        if role_of_text := _classify_text(values.astype(str)):
            return role_of_text
    elif column.name != "age" and _is_serial_number(values):
        return ColumnRole.SERIAL_NUMBER

    return _classify_header(header)


def find_blanks(columns: pd.DataFrame) -> pd.DataFrame:
    """Mark the cells that are empty or say "unknown", in the columns that have any.

    A column with one distinct value is a checkbox. Its blanks mean "no", and it is excluded.
    """
    is_blank = columns.isna() | columns.isin(column_parsers.UNKNOWN_VALUES)
    is_checkbox = columns.mask(is_blank).nunique() < 2
    return is_blank.loc[:, is_blank.any() & ~is_checkbox]


def convert_codes_to_text(columns: pd.DataFrame) -> pd.DataFrame:
    """Convert checkboxes and integer columns with few values, such as site codes, to text."""
    converted = {}
    for name, column in columns.items():
        value_count = column.nunique()
        if value_count == 1:
            converted[name] = column.notna().astype(str)
        elif column.dtype.kind in "fi" and value_count <= MAX_CATEGORY_COUNT:
            is_integer = not (column.dropna() % 1).any()
            converted[name] = column.map(str, na_action="ignore") if is_integer else column
        else:
            converted[name] = column
    return pd.DataFrame(converted, columns.index)


def _classify_header(header: str) -> ColumnRole:
    """Recognize a symptom or a setting. If `header` names both, its last word decides."""
    words = re.sub(r"\d", " ", header).split()
    setting_words = [word for word in words if _SETTING_HEADER.fullmatch(word)]
    if not _SYMPTOM_HEADER.search(header):
        return ColumnRole.SETTING if setting_words else ColumnRole.UNRECOGNIZED
    if not setting_words:
        return ColumnRole.SYMPTOM

    *modifiers, last_word = words
    if last_word not in setting_words:
        return ColumnRole.UNRECOGNIZED  # "hospital acquired pneumonia", "clinic for coughs"
    if last_word not in _SYMPTOM_QUALIFIERS:
        return ColumnRole.SETTING  # "chest clinic", "symptom form version"
    is_qualified_symptom = all(map(_SYMPTOM_HEADER.fullmatch, modifiers))
    return ColumnRole.SYMPTOM if is_qualified_symptom else ColumnRole.UNRECOGNIZED


def _classify_text(values: pd.Series) -> ColumnRole | None:
    """Recognize dates, free text and the names of settings, from one value per speaker."""
    if values.str.match(_DATE_VALUE).mean() > 0.5:
        return ColumnRole.DATE
    is_rare = values.map(values.value_counts()) < MIN_SPEAKERS_PER_CATEGORY
    if is_rare.mean() > 0.5 or values.nunique() > MAX_CATEGORY_COUNT:
        return ColumnRole.IDENTIFIER
    words = values.str.casefold().str.replace("_", " ")
    if words.map(lambda text: bool(_SETTING_VALUE.search(text))).mean() > 0.5:
        return ColumnRole.SETTING
    return None


def _is_serial_number(values: pd.Series) -> bool:
    """Test whether integers count along the table, fill a range, or are large and distinct."""
    if len(values) < _MIN_SERIAL_COUNT or (values % 1).any():
        return False
    steps = values.astype(float).diff().dropna()
    if (steps == 1).mean() > _MIN_CONSECUTIVE_FRACTION or (steps > 0).all() or (steps < 0).all():
        return True
    sorted_steps = values.sort_values().diff().dropna()
    fills_range = (sorted_steps == 1).mean() > _MIN_CONSECUTIVE_FRACTION
    return bool(values.is_unique and (fills_range or values.min() >= _MIN_IDENTIFIER_VALUE))
