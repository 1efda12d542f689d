import datetime
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab import corpora
from speechlab.corpora import column_parsers, tables
from speechlab.errors import InputError
from speechlab.evaluation import inputs

CLEAN = "path,speaker,label,age,fever\nsub/é 1.wav,007,ill,31.5,yes\nb.wav,7,healthy,40,no\n"
VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("31.5", "31,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal comma": CLEAN.replace("31.5", '"31,5"'),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and blank rows": "My study, 2026\n\n" + CLEAN.replace("\nb", "\n,,,,\n\nb") + "\n",
    "case and spaces": CLEAN.replace("path,speaker", " Path , SPEAKER").replace("ill", " ILL\xa0"),
    "TRUE and FALSE": CLEAN.replace("yes", "TRUE").replace("no\n", "FALSE\n"),
    "one and zero": CLEAN.replace("yes", "1").replace("no\n", "0\n"),
    "backslash": CLEAN.replace("/", "\\"),
    "decomposed accent": unicodedata.normalize("NFD", CLEAN),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a key above the data": "path,the file\nlabel,ill or healthy\n\n" + CLEAN,
    "a title that is a header's word": "Recordings\n" + CLEAN,
    "a repeated header": CLEAN.replace("\nb", "\npath,speaker,label,age,fever\nb"),
    "other headers": CLEAN.replace(
        "path,speaker,label,age", "File name,Patient ID,Diagnosis,Age (y)"
    ),
    "no last line end": CLEAN.strip(),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
}


@pytest.fixture
def read_text(tmp_path, write_audio, speech):
    write_audio(tmp_path / "sub" / "é 1.wav", speech)
    write_audio(tmp_path / "b.wav", speech[::-1])

    def read_text(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        table, _ = tables.read_table(tmp_path / "t.csv")
        return table

    return read_text


def test_read_table_parses_clean_table(read_text, tmp_path):
    assert read_text(CLEAN).to_dict("list") == {
        "path": [tmp_path / "sub" / "é 1.wav", tmp_path / "b.wav"],
        "speaker": ["007", "7"],
        "label": ["ill", "healthy"],
        "age": [31.5, 40],
        "fever": [1, 0],
    }


@pytest.mark.parametrize("name", VARIANTS)
def test_read_table_gives_same_result_for_variant(read_text, name):
    pd.testing.assert_frame_equal(read_text(VARIANTS[name]), read_text(CLEAN))


def test_read_table_ignores_workbook_title_and_notes_sheet(read_text, tmp_path):
    rows = [["My study", *[""] * 4], [""] * 5, ["Path", "Speaker", "Label", "Age", "Fever"]]
    rows += [["sub\\é 1.wav", "007", "ill", 31.5, True], ["b.wav", 7, "healthy", 40, False]]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        pd.DataFrame([["Notes"]]).to_excel(writer, sheet_name="notes", header=False, index=False)
        pd.DataFrame(rows, dtype=object).to_excel(
            writer, sheet_name="data", header=False, index=False
        )
    table, _ = tables.read_table(tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(table, read_text(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("path", "where"), "t.csv has no column called 'path'"),
        (CLEAN.replace("b.wav", "c.wav"), "t.csv, row 3: path 'c.wav' is not a file"),
        (CLEAN + "./b.wav,8,ill,1,no\n", "row 4: path './b.wav' is listed twice"),
        (CLEAN.replace(",7,", ",,"), "row 3: speaker '' is empty"),
        (CLEAN.replace("31.5", "31,5"), "row 2: more cells"),
        (CLEAN.replace("31.5", '"1,234"'), "row 2: age '1,234' may be a decimal or thousands"),
        (CLEAN.replace("fever", "age"), "two columns are called 'age'"),
        ("path,label\n", "no rows"),
        (CLEAN.replace("b.wav", "https://example.invalid/b.wav"), "is not a file"),
    ],
)
def test_read_table_names_row_and_cause_of_error(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_read_table_decodes_excel_encodings(read_text, encoding):
    pd.testing.assert_frame_equal(read_text(CLEAN.replace(",", "\t"), encoding), read_text(CLEAN))


def test_excluded_column_matches_header_as_typed(read_text, tmp_path):
    read_text(CLEAN.replace("age", "Test Result"))
    recordings = corpora.load(tmp_path / "t.csv")
    assert list(inputs.choose(recordings, ["date", "Test result"])[0]) == ["fever"]
    with pytest.raises(InputError, match="is called 'test_result'"):
        inputs.choose(recordings, ["test results"])


HEADER = ["path", "speaker", "label"]
ROWS = [
    [f"{name}.wav", name, label] for name, label in zip("abcd", ["well", "ill"] * 2, strict=True)
]


@pytest.fixture
def list_table(tmp_path):
    """List a table of four files, with columns added, replaced or (as None) removed."""
    for name, *_ in ROWS:
        (tmp_path / name).touch()

    def listing(labels=tables.LABEL_HEADERS, **changes):
        columns = dict(zip(HEADER, zip(*ROWS, strict=True), strict=True)) | changes
        columns = {name: values for name, values in columns.items() if values}
        lines = map(",".join, [columns, *zip(*columns.values(), strict=True)])
        (tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
        return corpora.listing(tmp_path / "t.csv", labels=labels)

    return listing


@pytest.fixture
def list_workbook(tmp_path, list_table):
    def listing(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            sheet.sheet_state = "hidden" if title == "old" else "visible"
            for row in rows:
                sheet.append(row)
        workbook.active = len(sheets) - 1
        workbook.save(tmp_path / "t.xlsx")
        return corpora.listing(tmp_path / "t.xlsx")

    return listing


@pytest.mark.parametrize(
    "other",
    [
        {"old": [HEADER, *([*row[:2], "swapped"] for row in ROWS)]},
        {"key": [["path", "the file, such as a.wav"], ["speaker", "who"], ["label", "class"]]},
        {"key": [HEADER, ["the file", "who spoke", "the class"]]},
        {"empty": []},
    ],
)
def test_listing_reads_only_visible_recording_sheet(list_workbook, other):
    assert list_workbook(**other, data=[HEADER, *ROWS]).table.label.tolist() == ["well", "ill"] * 2


@pytest.mark.parametrize(
    "south", [[HEADER, *ROWS[2:]], ROWS[2:], [HEADER, ["gone.wav", "x", "ill"]]]
)
def test_listing_rejects_several_recording_sheets(list_workbook, south):
    with pytest.raises(InputError, match="several sheets: 'north', 'south'"):
        list_workbook(north=[HEADER, *ROWS[:2]], south=south)


def test_listing_rejects_dates_that_excel_may_have_swapped(list_workbook):
    def list_dates(*days):
        rows = [[*row, day] for row, day in zip(ROWS, days, strict=False)]
        return list_workbook(data=[[*HEADER, "date"], *rows])

    assert list_dates(datetime.date(2024, 1, 24), "25/03/2024").table.date.tolist() == [
        "2024-01-24",
        "2024-03-25",
    ]
    with pytest.raises(InputError, match=r"row 2: .* swapped by Excel"):
        list_dates(datetime.date(2024, 1, 4), "25/03/2024")


@pytest.mark.parametrize("content", [b"", b"PK\3\4 broken", b"\xd0\xcf\x11\xe0 with a password"])
@pytest.mark.parametrize("name", ["t.xlsx", "t.csv", "t.xls"])
def test_listing_rejects_file_that_is_not_a_table(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        corpora.listing(tmp_path / name)


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("age", ["7;6", "8;0", "6;03.15", "9"], [7.5, 8, 6.25, 9]),
        ("age", ["7y", "7 years 6 months", "90 mo", "unknown"], [7, 7.5, 7.5, np.nan]),
        ("age", ["7y6m", "7.5 yrs", "40", ""], [7.5, 7.5, 40, np.nan]),
        ("age", ["20-29", "30-39", "20-29", "60+"], ["20-29", "30-39", "20-29", "60+"]),
        ("Age (months)", ["90", "6", "12", "NA"], [7.5, 0.5, 1, np.nan]),
        ("Gender", ["M", "male", "Woman", "other"], ["male", "male", "female", "other"]),
        ("sex", ["1", "2", "1", "?"], [1, 2, 1, np.nan]),
        (
            "split",
            ["Training", "dev", "TEST set", "Testing"],
            ["train", "validation", "test", "test"],
        ),
        ("label", ["1", "2.0", '"2,5"', "10"], ["1", "2", "2.5", "10"]),
        ("label", ["+", "-", "POS", "negative"], ["positive", "negative"] * 2),
        ("label", ["1.0", "0", "yes", "FALSE"], ["positive", "negative"] * 2),
        ("label", ["ill.", "Ill", "well", "well"], ["ill", "ill", "well", "well"]),
        ("dose", ['"1,200.5"', '"1.200,5"', "1 200", "7"], [1200.5, 1200.5, 1200, 7]),
        ("fever", ["yes", "no", "unknown", ""], [1, 0, np.nan, np.nan]),
    ],
)
def test_listing_normalizes_column_values(list_table, column, values, expected):
    recordings = list_table(**{column: values})
    name = {"Age (months)": "age", "Gender": "sex"}.get(column, column)
    np.testing.assert_equal(recordings.table[name].tolist(), expected)


@pytest.mark.parametrize(
    "values",
    [
        ["25/03/2024", "1/4/2024"],
        ["3/25/24", "4/1/24 2:30 PM"],
        ["25.03.2024", "01.04.24"],
        ["2024-03-25T23:30:00+05:00", "2024/4/1"],
        ["25 March 2024", '"Apr 1, 2024"'],
        ["25-Mar-24", "20240401"],
        ["45376", "45383.5"],
    ],
)
def test_listing_infers_date_format_from_column(list_table, values):
    dates = list_table(**{"Recording date": [*values, "", "n/a"]}).table.date
    np.testing.assert_equal(dates.tolist(), ["2024-03-25", "2024-04-01", np.nan, np.nan])


@given(
    st.lists(
        st.dates(datetime.date(1990, 1, 1), datetime.date(2030, 1, 1)), min_size=1, max_size=3
    ),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%y-%m-%d", "%d-%m-%y", "%d %b %Y"]),
)
def test_parse_dates_is_correct_or_reports_ambiguity(days, date_format):
    column = pd.Series([day.strftime(date_format).lower() for day in days])
    try:
        parsed = column_parsers.parse_dates(column)
    except InputError as error:
        assert "may have the" in str(error)
    else:
        assert parsed.column.tolist() == [day.isoformat() for day in days]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"notes": ['"hoarse', "", "", ""]}, "row 2: a quote"),
        ({"notes": ["", '"hoarse', "", 'quiet"']}, "row 3: a quote"),
        ({"notes": ["", "", "", '"hoarse']}, "row 5: a quote"),
        ({"notes": ['"' + "long" * 50_000, "", "", ""]}, "row 2: a quote"),
        ({"date": ["01/03/2024"] * 4}, "row 2: .* the day first or the month first"),
        ({"date": ["25/03/2024"] * 3 + ["03/25/2024"]}, "row 5: .* not a date with the day first"),
        ({"date": ["2024-03-01"] * 3 + ["3 March"]}, "row 5: .* not a date"),
        ({"age": ["7;6", "7;13", "8", "9"]}, "row 3: age '7;13' is not an age"),
        ({"split": ["train", "test", "", "spare"]}, "row 4: split '' is not train"),
        ({"label": None, "group": [*"abab"], "class": [*"aabb"]}, "'group' and 'class'"),
        ({"speaker": None, "child": [*"abab"], "subject": [*"aabb"]}, "could be the speaker"),
        ({"path": ["a.wav", "b.wav", "c.wav", "x" * 999]}, "row 5: .* is not a file"),
    ],
)
def test_listing_reports_ambiguity(list_table, columns, message):
    with pytest.raises(InputError, match=message):
        list_table(**columns)


def test_listing_keeps_multiline_value_in_one_cell(list_table):
    assert list_table(notes=['"hoarse,\nthen quiet"', "", "", '5" away']).table.notes.count() == 2


@pytest.mark.parametrize("unknown", ["", "NA", "n/a", "?", "-", "Unknown", "pending", "#N/A"])
def test_listing_skips_unknown_label(list_table, unknown):
    recordings = list_table(label=["yes", "no", "yes", unknown])
    assert recordings.table.label.tolist() == ["positive", "negative", "positive"]
    assert recordings.skipped == [
        {"recording": "d.wav", "reason": "its label is missing or unknown"}
    ]


def test_listing_keeps_every_row_without_label_headers(list_table):
    recordings = list_table(labels=(), label=["ill", "", "", ""], date=["01/03/2024"] * 4)
    assert (len(recordings), "label" in recordings.table) == (4, False)


def test_listing_prefers_standard_header_and_never_takes_id_as_speaker(list_table):
    table = list_table(speaker=None, id=[*"1234"], diagnosis=[*"wxyz"], recording=[*"1234"]).table
    assert list(table) == ["path", "label", "id", "diagnosis", "recording"]
    assert table.label.tolist() == ["well", "ill"] * 2


@pytest.mark.parametrize("header", ["pupil", "Student ID", "learner_name"])
def test_listing_reads_school_header_as_speaker(list_table, header):
    assert list_table(speaker=None, **{header: [*"abab"]}).table.speaker.tolist() == [*"abab"]


def test_listing_keeps_yes_no_student_column_as_covariate(list_table):
    table = list_table(speaker=None, patient=[*"abcd"], student=["yes", "no"] * 2).table
    assert table.speaker.tolist() == [*"abcd"]
    assert table.student.tolist() == [1, 0, 1, 0]


def test_listing_notes_describe_parsing_without_quoting_values(list_table):
    columns = {"Patient": ["Zed"] * 4, "Gender": [*"MFMF"], "age": ["47;11"] * 4}
    recordings = list_table(speaker=None, date=["25/03/1999"] * 4, **columns)
    notes = " ".join(recordings.notes)
    assert all(word in notes for word in ("'patient'", "'gender'", "months", "day first"))
    assert not any(word in notes.lower() for word in ("zed", "47", "1999", ".wav", "t.csv"))
    assert not recordings.public


def test_read_raw_columns_returns_values_under_original_headers(list_table):
    recordings = list_table(Gender=[*"MFMF"], age=["7;6"] * 4, fever=["yes"] * 4)
    raw_columns = recordings.subset(["d.wav", "a.wav"]).read_raw_columns()
    assert raw_columns.to_dict("index") == {
        "d.wav": {"gender": "f", "age": "7;6"},
        "a.wav": {"gender": "m", "age": "7;6"},
    }
