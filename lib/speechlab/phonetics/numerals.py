"""The ways to say a number in English, on the Unicode CLDR spell-out rules.

Every function returns a list of readings, the most usual first. A reading is a string of words.
"""

from functools import cache

from unicode_rbnf import RbnfEngine

MAX_CARDINAL_DIGITS = 15  # longer numbers are read digit by digit
_USUAL_YEARS = range(1100, 2100)
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}
_DENOMINATORS = {2: ("half", "halves"), 4: ("quarter", "quarters")}


def spell_cardinal(value: int) -> list[str]:
    """Spell 101 as "one hundred one", "one hundred and one", "a hundred and one" and so on."""
    readings = [_spell(value, "cardinal"), _spell(value, "cardinal-verbose")]
    if value >= 100:
        readings += [
            "a " + reading.removeprefix("one ")
            for reading in readings
            if reading.startswith("one ")
        ]
    if 1000 < value < 10_000 and value % 100 == 0 and value % 1000:
        readings.append(f"{_spell(value // 100, 'cardinal')} hundred")
    return readings


def spell_ordinal(value: int) -> list[str]:
    """Spell 101 as "one hundred first" and "one hundred and first"."""
    return [_spell(value, "ordinal"), _spell(value, "ordinal-verbose")]


def spell_digits(digits: str) -> list[str]:
    """Spell "07" as "zero seven" and "oh seven"."""
    reading = " ".join(_spell(int(digit), "cardinal") for digit in digits)
    return [reading, reading.replace("zero", "oh")]


def spell_digit_pair(value: int) -> str:
    """Spell the last two digits of a year or a time: 5 is "oh five", and 0 is "hundred"."""
    if value == 0:
        return "hundred"
    words = _spell(value, "cardinal")
    return words if value >= 10 else f"oh {words}"


def spell_quantity(number: str) -> list[str]:
    """Spell an amount such as "40,000" or "0.25"."""
    whole, _, decimals = number.replace(",", "").partition(".")
    if len(whole) > MAX_CARDINAL_DIGITS:
        whole_readings = spell_digits(whole)
    else:
        whole_readings = spell_cardinal(int(whole or 0))
    if not decimals:
        return whole_readings

    if not whole:
        whole_readings = ["", "zero"]
    elif whole == "0":
        whole_readings = ["zero", "", "oh", "nought"]
    decimal_readings = spell_digits(decimals)
    if len(decimals) == 2 and decimals[0] != "0":
        decimal_readings.append(_spell(int(decimals), "cardinal"))
    return [f"{head} point {tail}" for head in whole_readings for tail in decimal_readings]


def spell_number(number: str) -> list[str]:
    """Spell a number that may be a quantity, a year, or an identifier such as a room number."""
    quantities = spell_quantity(number)
    if not number.isdigit() or len(number) > MAX_CARDINAL_DIGITS:
        return quantities
    if number == "0":
        return [*quantities, "oh", "nought"]
    if number.startswith("0"):
        return [*spell_digits(number), *quantities]
    if len(number) <= 2:
        return quantities
    if len(number) > 4:
        return [*quantities, *spell_digits(number)]

    value = int(number)
    century, remainder = divmod(value, 100)
    century_words = _spell(century, "cardinal")
    pairs = [f"{century_words} {spell_digit_pair(remainder)}"] if value % 1000 else []
    if value not in _USUAL_YEARS:
        return [*quantities, *pairs, *spell_digits(number)]

    years = [_spell(value, "numbering-year"), *pairs]
    if remainder and century % 10:
        remainder_words = _spell(remainder, "cardinal")
        years.append(f"{century_words} hundred and {remainder_words}")
        years.append(f"{century_words} hundred {remainder_words}")
    return [*years, *quantities, *spell_digits(number)]


def spell_fraction(numerator: int, denominator: int) -> list[str]:
    """Spell 3/4 as "three quarters" and "three fourths", and 1/2 also as "a half"."""
    ordinal = _spell(denominator, "ordinal")
    units = [_DENOMINATORS[denominator]] if denominator in _DENOMINATORS else []
    if denominator != 2:
        units.append((ordinal, f"{ordinal}s"))
    if numerator == 1:
        return [f"{count} {singular}" for singular, _ in units for count in ("one", "a", "")]
    return [f"{_spell(numerator, 'cardinal')} {plural}" for _, plural in units]


def parse_roman_numeral(numeral: str) -> int:
    """Convert a well-formed Roman numeral below 400, in either case, to an integer."""
    values = [_ROMAN_VALUES[letter] for letter in numeral.lower()]
    next_values = [*values[1:], 0]
    return sum(
        -value if value < next_value else value
        for value, next_value in zip(values, next_values, strict=True)
    )


@cache
def _load_engine() -> RbnfEngine:
    """Load CLDR's English rules."""
    return RbnfEngine.for_language("en")


def _spell(value: int, rule_set: str) -> str:
    """Spell ``value`` with one CLDR rule set, as words without punctuation."""
    text = _load_engine().format_number(value, ruleset_names=[f"spellout-{rule_set}"]).text
    return text.replace("-", " ").replace(",", "")
