# ruff: noqa: RUF001
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speechlab.phonetics import normalization
from speechlab.phonetics.normalization import list_readings, split_words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("worth $40,000.", "worth forty thousand dollars"),
        ("$1 or £2.50", "one dollar or two pounds and fifty pence"),
        ("$0.99, €3.5m", "ninety nine cents three point five million euros"),
        ("May 10, 1851", "may tenth eighteen fifty one"),
        ("3rd Jan. 1905", "third of january nineteen oh five"),
        ("1851-05-10", "may tenth eighteen fifty one"),
        ("the 1990s and '80s", "the nineteen nineties and eighties"),
        ("at 3:05 p.m. or 10:00", "at three oh five p.m. or ten o'clock"),
        ("12.5% of 3 km", "twelve point five percent of three kilometers"),
        ("21st, 102nd", "twenty first one hundred second"),
        ("2½ kg at −5°C", "two and one half kilograms at minus five degrees celsius"),
        ("pp. 10–12, No. 007", "pages ten to twelve number zero zero seven"),
        ("Chapter XIV. CHAPTER I", "chapter fourteen chapter one"),
        ("Henry VIII", "henry the eighth"),
        ("Dr. Lee of Main St. met Prof. Ng", "doctor lee of main street met professor ng"),
        ("St Paul & co", "saint paul and co"),
        ("délibération, Straße, Œuvre", "deliberation strasse oeuvre"),
        ("cafe\u0301 hy\u00adphen", "cafe hyphen"),
        ("don’t donʼt don´t don`t don‘t", "don't don't don't don't don't"),
        ("so (laughs) it [door slams] is <unk> *coughs* {NS}", "so it is"),
        ("it was (as he had often said) late", "it was as he had often said late"),
        ("<A WHOLE SENTENCE>", "a whole sentence"),
        ("<We call it a bear, he said.>", "we call it a bear he said"),
        ('<font color="red">so</font> <clears throat> it<br /> is', "so it is"),
        ("B12", "b twelve"),
    ],
)
def test_split_words_returns_usual_reading(text, expected):
    assert " ".join(split_words(text)) == expected


@pytest.mark.parametrize(
    ("text", "spoken"),
    [
        ("1851", "one thousand eight hundred and fifty one"),
        ("1851", "eighteen hundred and fifty one"),
        ("2005", "twenty oh five"),
        ("101", "a hundred and one"),
        ("101", "one oh one"),
        ("1,200", "twelve hundred"),
        ("May 10", "the tenth of may"),
        ("5/10/1851", "fifth of october eighteen fifty one"),
        ("a $5 bill", "a five dollar bill"),
        ("$2.50", "two fifty"),
        ("14:45", "quarter to three"),
        ("0.5", "point five"),
        ("Elm Dr.", "elm doctor"),
        ("well (aside) no", "well no"),
    ],
)
def test_list_readings_includes_alternative(text, spoken):
    assert spoken.split() in list_readings(text)


@pytest.mark.parametrize(
    "text",
    [
        "The part I played, Mr. O'Neil said, was no mix of civil war.",
        "IN THE PRECEDING CHAPTER I HAD THE BOOK I DID LIKE",
        "'Tis the dogs' well-known way; I may march, am I right? No.",
    ],
)
def test_split_words_only_lowercases_and_splits_plain_text(text):
    assert split_words(text) == re.findall(r"[a-z]+(?:'[a-z]+)*", text.lower())


def test_list_readings_is_bounded_and_starts_with_usual_reading():
    text = "1851 " * 50
    readings = list_readings(text, max_count=5)
    assert len({tuple(words) for words in readings}) == 5
    assert readings[0] == split_words(text)
    assert list_readings("plain text") == [["plain", "text"]]


def test_has_non_latin_letters_ignores_accents():
    assert normalization.has_non_latin_letters("go домой")
    assert not normalization.has_non_latin_letters("naïve Łódź donʼt")


@settings(max_examples=300)
@given(st.text() | st.text("0123456789 ,.:/-$%()IVXamstp'"))
@example("9" * 5000)
@example("1/0 0/0 00th 0s 24:00 $.5 $00.00 0/0/0000 1,000,000,000,000,000,000th")
def test_tokenize_returns_only_spelled_words(text):
    for token in normalization.tokenize(text):
        assert token.readings
        for reading in token.readings:
            assert all(re.fullmatch(r"[a-z][a-z'.]*", word) for word in reading)
