"""Text normalization: from English as it is typed to the words that may have been spoken.

A text is a sequence of tokens, and a token has one or more readings. For example, "1851" may be
read as a year or as a quantity. ``alignment.select_reading`` picks the one in a recording.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from speechlab.phonetics import numerals

Reading = tuple[str, ...]  # lowercase words; empty if nothing is spoken

MAX_TOKEN_READINGS = 48
# A longer passage in parentheses is part of the sentence, and never a transcriber's note.
MAX_NOTE_WORDS = 4


class Token(NamedTuple):
    """A word or an expression, such as "$40,000", with its ``readings``, the most usual first."""

    text: str
    readings: tuple[Reading, ...]


def tokenize(text: str) -> list[Token]:
    """Split English text into tokens, and list the readings of each.

    Numbers, dates, times, money, units and abbreviations are spelled out. Accents, punctuation,
    letters of other scripts and a transcriber's notes, such as "[noise]", are removed.

    Parameters
    ----------
    text : str

    Returns
    -------
    tokens : list of Token
    """
    text = _ANGLE_BRACKET_PASSAGE.sub(r"(\1)", _fold_characters(text))
    text = _NOTE.sub(" ", text)
    tokens = []
    position = 0
    while position < len(text):
        for pattern, expand in _RULES:
            if (match := pattern.match(text, position)) and (phrases := expand(match)):
                readings = dict.fromkeys(tuple(phrase.split()) for phrase in phrases)
                tokens.append(Token(match[0], tuple(readings)[:MAX_TOKEN_READINGS]))
                position = match.end()
                break
        else:
            position += 1
    return tokens


def split_words(text: str) -> list[str]:
    """Convert English text to the lowercase words of its most usual reading.

    Parameters
    ----------
    text : str

    Returns
    -------
    words : list of str

    Examples
    --------
    >>> split_words("Dr. Lee paid $40 (laughs).")
    ['doctor', 'lee', 'paid', 'forty', 'dollars']
    """
    return [word for token in tokenize(text) for word in token.readings[0]]


def list_readings(text: str, *, max_count: int = 16) -> list[list[str]]:
    """List the ways to read English text aloud, the most usual first.

    Parameters
    ----------
    text : str
    max_count : int, default=16
        Maximum number of readings.

    Returns
    -------
    readings : list of list of str
        The words of each reading. The first is ``split_words(text)``, and plain text has no other.
    """
    tokens = tokenize(text)
    readings = []
    for choices in islice(_iterate_choices(tokens), max_count):
        parts = [token.readings[choice] for token, choice in zip(tokens, choices, strict=True)]
        readings.append([word for part in parts for word in part])
    return readings


def has_non_latin_letters(text: str) -> bool:
    """Test whether ``text`` has letters that ``tokenize`` ignores, such as Cyrillic ones."""
    return any(letter.isalpha() and not letter.isascii() for letter in _fold_characters(text))


def _iterate_choices(tokens: list[Token]) -> Iterator[tuple[int, ...]]:
    """Yield the index of a reading for each token, in ascending order of the indices' sum."""
    level = [(0,) * len(tokens)]
    while level:
        yield from level
        successors = (
            (*choices[:index], choices[index] + 1, *choices[index + 1 :])
            for choices in level
            for index, token in enumerate(tokens)
            if choices[index] + 1 < len(token.readings)
        )
        level = list(dict.fromkeys(successors))


# Characters

_CHARACTER_MAP = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201b\u02b9\u02bb\u02bc\u2032\uff07\u00b4`", "'")
    | {"\u2212": "-", "\u2013": "-", "\u200b": " ", "º": "°"}
    | {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th"}
    | {"Æ": "Ae", "Œ": "Oe", "Ø": "O", "Ł": "L", "Đ": "D", "Þ": "Th", "\u0131": "i"}
    | {fraction: f" {fraction}" for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"}
)


def _fold_characters(text: str) -> str:
    """Remove accents and invisible characters, and replace typographic variants with ASCII."""
    if text.isascii():
        return text.replace("`", "'")
    decomposed = unicodedata.normalize("NFKD", text.translate(_CHARACTER_MAP))
    visible = (char for char in decomposed if unicodedata.category(char) not in ("Mn", "Cf"))
    return "".join(visible).replace("\u2044", "/")


# Vocabulary

_NOTE_WORD = (
    r"(?:laugh|chuckl|giggl|cough|sigh|sneez|sniff|breath|inhal|exhal|yawn|gasp|whisper|mumbl"
    r"|paus|nois|clear)(?:e|s|es|ed|ing|ter)?"
    r"|inaudible|unintelligible|unclear|crosstalk|applause|music|silence|throat|sic"
)
# Several words in angle brackets may be spoken, as in parentheses. A tag has one, or attributes.
_ANGLE_BRACKET_PASSAGE = re.compile(r"<([^\W\d_][^<>=\s]*\s+[^<>=/\s][^<>=]*)>")
_NOTE = re.compile(
    r"\[[^\[\]]*\]|\{[^{}]*\}|</?[a-z][^<>]*>|\(\([^()]*\)\)"
    rf"|\((?:\w+ )?(?:{_NOTE_WORD})(?: [\w:]+)?[.!]?\)|\*(?:{_NOTE_WORD})\*",
    re.IGNORECASE,
)

_MONTHS = (
    "january february march april may june july august september october november december"
).split()
_MONTH_ABBREVIATIONS = {month[:3]: month for month in _MONTHS} | {"sept": "september"}

# These are not English words, so they are expanded with or without a period.
_ABBREVIATIONS = {
    "dr": ["doctor", "drive"],
    "st": ["saint", "street"],
    "mt": ["mount"],
    "jr": ["junior"],
    "sr": ["senior", "sister"],
    "lt": ["lieutenant"],
    "sgt": ["sergeant"],
    "capt": ["captain"],
    "rd": ["road"],
    "blvd": ["boulevard"],
    "ltd": ["limited"],
    "dept": ["department"],
    "approx": ["approximately"],
    "vs": ["versus"],
    "mme": ["madame"],
    "mlle": ["mademoiselle"],
}
# These may also be said as they are written, and are expanded only before a period.
_DOTTED_ABBREVIATIONS = {
    "prof": "professor",
    "gen": "general",
    "col": "colonel",
    "maj": "major",
    "rev": "reverend",
    "hon": "honorable",
    "gov": "governor",
    "sen": "senator",
    "rep": "representative",
    "pres": "president",
    "fr": "father",
    "ave": "avenue",
    "co": "company",
    "inc": "incorporated",
    "esq": "esquire",
}
_NUMBER_PREFIXES = {
    "no": "number",
    "vol": "volume",
    "ch": "chapter",
    "fig": "figure",
    "p": "page",
    "pp": "pages",
}
_LATIN_PHRASES = {"e.g": ["for example", "e g"], "i.e": ["that is", "i e"]}
_SYMBOLS = {"&": ["and"], "+": ["plus", "and", ""], "=": ["equals", ""], "@": ["at", ""]}


class _Unit(NamedTuple):
    singular: str
    plural: str


_CENT = _Unit("cent", "cents")
_CURRENCIES = {
    "$": (_Unit("dollar", "dollars"), _CENT),
    "€": (_Unit("euro", "euros"), _CENT),
    "£": (_Unit("pound", "pounds"), _Unit("penny", "pence")),
    "¥": (_Unit("yen", "yen"), _Unit("sen", "sen")),
}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_UNITS = {
    "%": _Unit("percent", "percent"),
    "¢": _CENT,
    "°": _Unit("degree", "degrees"),
    "°c": _Unit("degree celsius", "degrees celsius"),
    "°f": _Unit("degree fahrenheit", "degrees fahrenheit"),
    "km": _Unit("kilometer", "kilometers"),
    "cm": _Unit("centimeter", "centimeters"),
    "mm": _Unit("millimeter", "millimeters"),
    "kg": _Unit("kilogram", "kilograms"),
    "mg": _Unit("milligram", "milligrams"),
    "ml": _Unit("milliliter", "milliliters"),
    "ft": _Unit("foot", "feet"),
    "lb": _Unit("pound", "pounds"),
    "lbs": _Unit("pound", "pounds"),
    "oz": _Unit("ounce", "ounces"),
    "mph": _Unit("mile per hour", "miles per hour"),
} | {symbol: unit for symbol, (unit, _) in _CURRENCIES.items()}


# Expansion of one match to phrases. An empty list passes the match on to the next rule.


def _combine(*alternatives: Iterable[str]) -> list[str]:
    """Join one phrase of each list of ``alternatives``, in every combination."""
    return [" ".join(parts) for parts in product(*alternatives)]


def _list_unit_names(number: str, unit: _Unit) -> list[str]:
    """List the forms of ``unit`` after ``number``. The singular occurs in "a $5 bill"."""
    return [unit.singular] if number == "1" else [unit.plural, unit.singular]


def _expand_parenthesis(match: re.Match[str]) -> list[str]:
    """Expand a short passage in parentheses, which may be spoken or be a note."""
    if len(match["passage"].split()) > MAX_NOTE_WORDS:
        return []
    spoken = [" ".join(words) for words in list_readings(match["passage"])]
    return [*spoken, ""] if any(spoken) else []


def _expand_money(match: re.Match[str]) -> list[str]:
    """Expand "$40,000", "$2.50" or "£3.5m"."""
    unit, subunit = _CURRENCIES[match["symbol"]]
    number = match["number"]
    if match["scale"]:
        scale = match["scale"].strip().lower()
        scale = _SCALES.get(scale, scale)
        return _combine(numerals.spell_quantity(number), [scale], [unit.plural, unit.singular, ""])

    whole, _, decimals = number.partition(".")
    if len(decimals) != 2:
        return _combine(numerals.spell_quantity(number), [*_list_unit_names(number, unit), ""])
    amounts = numerals.spell_quantity(whole)
    unit_names = _list_unit_names(whole, unit)
    cents = int(decimals)
    if not cents:
        return _combine(amounts, [*unit_names, ""])

    cent_amounts = numerals.spell_cardinal(cents)[:1]
    cent_phrases = _combine(cent_amounts, _list_unit_names(str(cents), subunit)[:1])
    if not whole.strip("0"):
        return cent_phrases
    return [
        *_combine(amounts, unit_names[:1], ["and", ""], cent_phrases),
        *_combine(amounts, [numerals.spell_digit_pair(cents)]),
        *_combine(amounts, unit_names[:1], cent_amounts),
        *_combine(numerals.spell_quantity(number), [unit.plural]),
    ]


def _expand_measure(match: re.Match[str]) -> list[str]:
    """Expand "12.5%" or "3 km"."""
    unit = _UNITS[match["unit"].lower().replace(" ", "")]
    unit_names = _list_unit_names(match["number"], unit)
    return _combine(numerals.spell_quantity(match["number"]), unit_names)


def _expand_time(match: re.Match[str]) -> list[str]:
    """Expand "3:05", "14:30" or "7 p.m."."""
    meridiem = match["meridiem"]
    if not meridiem and match["separator"] != ":":
        return []
    hour = int(match["hour"])
    minute = int(match["minute"] or 0)
    hours = [numerals.spell_cardinal(value)[0] for value in (hour, hour % 12 or 12)]
    next_hours = numerals.spell_cardinal(hour % 12 + 1)[:1]

    if minute == 0:
        endings = ["", "o'clock"] if meridiem else ["o'clock", "", "hundred"]
        clock_times = _combine(hours, endings)
    else:
        clock_times = _combine(hours, [numerals.spell_digit_pair(minute)])
        clock_times += _combine(hours[:1], numerals.spell_cardinal(minute)[:1])
        if minute <= 30:
            clock_times += _combine(_spell_minutes(minute), ["past"], hours[1:])
        else:
            clock_times += _combine(_spell_minutes(60 - minute), ["to"], next_hours)
    # The dictionary pronounces "a.m." and "p.m." as letters.
    return _combine(clock_times, [f"{meridiem.lower()}.m." if meridiem else ""])


def _spell_minutes(minute_count: int) -> list[str]:
    """Spell the minutes before "past" or "to"."""
    count = numerals.spell_cardinal(minute_count)[0]
    fractions = {15: ["quarter", "a quarter"], 30: ["half"]}
    return fractions.get(minute_count, [count, f"{count} minutes"])


def _get_month_name(month: str) -> str:
    """Return the full name of a month that may be abbreviated."""
    return _MONTH_ABBREVIATIONS[month[:3].lower()]


def _spell_month_first(month_name: str, day: int) -> list[str]:
    """Spell a date as "may tenth", "may the tenth" and "may ten"."""
    ordinal = numerals.spell_ordinal(day)[0]
    return _combine([month_name], [ordinal, f"the {ordinal}", numerals.spell_cardinal(day)[0]])


def _spell_day_first(month_name: str, day: int) -> list[str]:
    """Spell a date as "tenth of may", "the tenth of may", "tenth may" and "ten may"."""
    ordinal = numerals.spell_ordinal(day)[0]
    days = [f"{ordinal} of", f"the {ordinal} of", ordinal, numerals.spell_cardinal(day)[0]]
    return _combine(days, [month_name])


def _expand_month_and_day(match: re.Match[str]) -> list[str]:
    """Expand "May 10" or "Jan. 3rd"."""
    date = (_get_month_name(match["month"]), int(match["day"]))
    return [*_spell_month_first(*date), *_spell_day_first(*date)]


def _expand_day_and_month(match: re.Match[str]) -> list[str]:
    """Expand "10 May"."""
    date = (_get_month_name(match["month"]), int(match["day"]))
    return [*_spell_day_first(*date), *_spell_month_first(*date)]


def _expand_numeric_date(match: re.Match[str]) -> list[str]:
    """Expand "5/10/1851", with the month first or second, or "1851-05-10"."""
    first = int(match["first"])
    second = int(match["second"])
    dates = []
    if 1 <= first <= len(_MONTHS):
        dates += _spell_month_first(_MONTHS[first - 1], second)
        dates += _spell_day_first(_MONTHS[first - 1], second)[:2]
    if 1 <= second <= len(_MONTHS) and match.start("year") > match.start("first"):
        dates += _spell_day_first(_MONTHS[second - 1], first)
    dates.append(f"{numerals.spell_cardinal(first)[0]} {numerals.spell_cardinal(second)[0]}")
    return _combine(dates, list(dict.fromkeys(numerals.spell_number(match["year"])))[:3])


def _expand_ordinal(match: re.Match[str]) -> list[str]:
    """Expand "21st"."""
    ordinals = numerals.spell_ordinal(int(match["number"].replace(",", "")))
    return [*ordinals, *_combine(["the"], ordinals)]


def _expand_decade(match: re.Match[str]) -> list[str]:
    """Expand "1990s" or "80's"."""
    readings = numerals.spell_number(match["number"])
    return [re.sub("y$", "ie", reading) + "s" for reading in readings[:2]]


def _expand_fraction(match: re.Match[str]) -> list[str]:
    """Expand "3/4" or "2 1/2". An improper fraction, as in "24/7", is read as two numbers."""
    numerator = int(match["numerator"])
    denominator = int(match["denominator"])
    numerators = numerals.spell_cardinal(numerator)[:1]
    denominators = numerals.spell_cardinal(denominator)[:1]
    fractions = _combine(numerators, ["", "over", "out of"], denominators)
    if 0 < numerator < denominator:
        fractions = [*numerals.spell_fraction(numerator, denominator), *fractions]
    if match["whole"]:
        return _combine(numerals.spell_quantity(match["whole"]), ["and", ""], fractions)
    return fractions


def _expand_numbered_heading(match: re.Match[str]) -> list[str]:
    """Expand "Chapter IV". The pronoun in "the part I played" is left as it is."""
    heading = match["heading"]
    numeral = match["numeral"].lower()
    value = numerals.parse_roman_numeral(numeral)
    numbers = [*numerals.spell_cardinal(value), f"the {numerals.spell_ordinal(value)[0]}"]
    if len(numeral) > 1:
        return _combine([heading.lower()], numbers)
    if not heading.istitle() and heading.lower() != "chapter":
        return []
    is_title = match.start() == 0 or not re.match(r" +\w", match.string[match.end() :])
    if numeral == "i" and not heading.istitle() and not is_title:
        return _combine([heading.lower()], [numeral, *numbers])
    return _combine([heading.lower()], [*numbers, numeral])


def _expand_regnal_number(match: re.Match[str]) -> list[str]:
    """Expand the numeral in "Henry VIII"."""
    value = numerals.parse_roman_numeral(match[0])
    return [f"the {numerals.spell_ordinal(value)[0]}", numerals.spell_cardinal(value)[0]]


def _expand_dotted_abbreviation(match: re.Match[str]) -> list[str]:
    """Expand "Prof.", which may also be said as it is written."""
    abbreviation = match["abbreviation"].lower()
    return [(_DOTTED_ABBREVIATIONS | _NUMBER_PREFIXES)[abbreviation], abbreviation]


def _expand_abbreviation(match: re.Match[str]) -> list[str]:
    """Expand "Dr" or "St.": a title before a name, and otherwise more often a kind of street."""
    expansions = _ABBREVIATIONS[match["abbreviation"].lower()]
    follows_name = re.search(r"[A-Z0-9]\w* $", match.string[: match.start()])
    precedes_name = re.match(r"\.? ?[A-Z]", match.string[match.end() :])
    if follows_name and not precedes_name and match["abbreviation"].lower() in ("dr", "st"):
        return expansions[::-1]
    return expansions


# Rules, in order of precedence


def _join_alternatives(options: Iterable[str]) -> str:
    """Build a pattern that matches the longest of the literal ``options``."""
    return "|".join(map(re.escape, sorted(options, key=len, reverse=True)))


_INTEGER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_NUMBER = rf"(?P<number>{_INTEGER}(?:\.\d+)?|(?<![\w.])\.\d+)"
_MONTH = rf"(?P<month>{_join_alternatives([*_MONTHS, *_MONTH_ABBREVIATIONS])})\b"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?\b(?![.,:]\d|%)"
_ROMAN = r"(?=[CLXVI])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[CLXVI])\b(?!')"
_HEADING = "chapter|part|book|volume|act|scene|section|article|canto|psalm|war|type|phase|stage"
_WORD_END = r"(?![a-z]|'[a-z])"

_Expander = Callable[[re.Match[str]], list[str]]
_RULE_SOURCES: list[tuple[str, _Expander]] = [
    (r"\((?P<passage>[^()]+)\)", _expand_parenthesis),
    (
        rf"(?P<symbol>[{''.join(_CURRENCIES)}]) ?{_NUMBER}"
        r"(?P<scale> (?:thousand|[mb]illion|trillion)\b|(?:bn|[kmb])\b)?",
        _expand_money,
    ),
    (r"(?P<year>\d{4})-(?P<first>[01]\d)-(?P<second>[0-3]\d)\b", _expand_numeric_date),
    (
        r"(?P<first>[0-3]?\d)([/.-])(?P<second>[0-3]?\d)\2(?P<year>\d{4}|(?<=/)\d\d)\b",
        _expand_numeric_date,
    ),
    (
        r"(?P<hour>2[0-4]|[01]?\d)(?:(?P<separator>[:.])(?P<minute>[0-5]\d))?(?!\d)"
        r"(?: ?(?P<meridiem>[ap])\.? ?m\b)?",
        _expand_time,
    ),
    (rf"{_MONTH}\.? {_DAY}", _expand_month_and_day),
    (rf"{_DAY} (?:of )?{_MONTH}", _expand_day_and_month),
    (rf"{_MONTH}(?=\.? \d{{4}})", lambda match: [_get_month_name(match["month"])]),
    (r"(?P<number>\d{1,3}(?:,?\d{3}){0,3})(?:st|nd|rd|th)\b", _expand_ordinal),
    (r"(?P<number>\d{1,3}0)'?s\b", _expand_decade),
    (r"(?:(?P<whole>\d+) +)?(?P<numerator>\d\d?)/(?P<denominator>\d{1,3})\b", _expand_fraction),
    (
        rf"{_NUMBER} ?(?P<unit>° [cf]|{_join_alternatives(_UNITS)})(?!\w)",
        _expand_measure,
    ),
    (_NUMBER, lambda match: numerals.spell_number(match["number"])),
    (r"(?<=\d )(?:km|kg|cm|ft|lbs?|oz)\b", lambda match: list(_UNITS[match[0].lower()])[::-1]),
    (r"(?<=[\d%])-(?=[$£€]?\d)", lambda _: ["to", ""]),
    (r"(?<![^\s(])-(?=\.?\d)", lambda _: ["minus", "negative", ""]),
    (r"#(?=\d)", lambda _: ["number", ""]),
    (_join_alternatives(_SYMBOLS), lambda match: _SYMBOLS[match[0]]),
    (rf"(?P<heading>{_HEADING})\s+(?P<numeral>{_ROMAN})", _expand_numbered_heading),
    (r"(?-i:(?<=[a-z] )(?=[IVX]{2})X{0,2}(?:IX|IV|V?I{0,3})(?<=[IVX])\b)", _expand_regnal_number),
    (
        rf"(?:{_join_alternatives(_LATIN_PHRASES)})\b",
        lambda match: _LATIN_PHRASES[match[0].lower()],
    ),
    (
        rf"(?P<abbreviation>{_join_alternatives(_NUMBER_PREFIXES)})\.(?= ?\d)",
        _expand_dotted_abbreviation,
    ),
    (
        rf"(?=(?-i:[A-Z]))(?P<abbreviation>{_join_alternatives(_DOTTED_ABBREVIATIONS)})\.",
        _expand_dotted_abbreviation,
    ),
    (rf"(?P<abbreviation>{_join_alternatives(_ABBREVIATIONS)}){_WORD_END}", _expand_abbreviation),
    (r"[a-z]+(?:'[a-z]+)*", lambda match: [match[0].lower()]),
]
_RULES = [
    (re.compile(source, re.IGNORECASE | re.ASCII), expand) for source, expand in _RULE_SOURCES
]
