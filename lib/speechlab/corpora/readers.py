"""One reader per corpus layout. Each lists the audio that is present and joins metadata to it.

A reader returns a table with a `path` column. A row with text in `problem` is skipped for that
reason. Recordings are named by their relative path, unless the table has a `name` column.
"""

import hashlib
import json
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from speechlab.corpora.file_tree import find_files
from speechlab.errors import InputError
from speechlab.progress import show_progress
from speechlab.storage.arrays import write_atomically
from speechlab.storage.cache import compute_sha256, get_cache_directory

# Marks the parts of a split archive, which a reader extracts itself.
ARCHIVE_PART_INFIX = ".tar.gz."
# SPEAKER/SENTENCE, such as FCJF0/SA1.
TIMIT_STEM = r"(?i:[fm][a-z]{3}\d/s[aix]\d+)"
# From Coswara's column names to ours.
COSWARA_SYMPTOMS = {
    "cough": "cough",
    "cold": "cold",
    "fever": "fever",
    "st": "sore_throat",
    "bd": "breathing_difficulty",
    "loss_of_smell": "loss_of_smell",
    "ftg": "fatigue",
    "mp": "muscle_pain",
    "diarrhoea": "diarrhoea",
    "pneumonia": "pneumonia",
    "asthma": "asthma",
    "cld": "lung_disease",
    "ht": "hypertension",
    "ihd": "heart_disease",
    "diabetes": "diabetes",
    "smoker": "smoker",
    "others_resp": "other_respiratory",
    "others_preexist": "other_condition",
}
_COSWARA_FILE_NAME = "cough-heavy.wav"
_CACHE_KEY_LENGTH = 16
_DAYS_PER_YEAR = 365.25
_VCC2016_LAST_TEST_SENTENCE = "100100"
_ARABIC_LAST_VALIDATION_SPEAKER = 17
_EMODB_HELD_OUT_SPLITS = {"09": "validation", "15": "test", "16": "test"}


def join_metadata(
    paths: list[Path], keys: Iterable[object], metadata: pd.DataFrame
) -> pd.DataFrame:
    """Return the row of `metadata` for each path's key, with a `problem` if it has none."""
    table = metadata.reindex(list(keys))
    is_unlisted = ~table.index.isin(metadata.index)
    problems = table.get("problem", pd.Series("", table.index))
    table["problem"] = problems.mask(is_unlisted, "not in the corpus's metadata")
    return table.assign(path=paths).reset_index(drop=True)


def read_voiced(directory: Path) -> pd.DataFrame:
    """Read VOICED. The label is the diagnosis without its subtype."""
    rows = []
    for path in find_files(directory, "voice*.dat"):
        text = path.with_name(f"{path.stem}-info.txt").read_text(encoding="latin-1")
        fields = dict(re.findall(r"^(Age|Gender|Diagnosis):\s*([^(\r\n]+)", text, re.MULTILINE))
        rows.append(
            {
                "path": path,
                "speaker": path.stem,
                "label": fields["Diagnosis"].split()[0].lower(),
                "age": float(fields["Age"]),
                "sex": "male" if fields["Gender"].strip().lower() == "m" else "female",
            }
        )
    return pd.DataFrame(rows)


def read_svd(directory: Path) -> pd.DataFrame:
    """Read the Saarbrücken Voice Database. Men are skipped, since only one control is a man."""
    paths = find_files(directory, "*-phrase.wav")
    # A file's number identifies a session, not a speaker.
    session_ids = [int(path.name.split("-")[0]) for path in paths]
    summary = pd.read_csv(directory / "summary.csv", index_col="AufnahmeID")
    summary = summary[summary.index.isin(session_ids)]

    is_singer = summary.Pathologien.astype(str).str.contains("Gesangsstimme|Sängerstimme")
    group_count = summary.groupby("SprecherID").AufnahmeTyp.transform("nunique")
    problem_masks = {
        "a singer's voice, filed as pathological": is_singer,
        "the speaker is in both groups": group_count > 1,
        "a man: the corpus has almost no male controls": summary.Geschlecht != "w",
    }
    age = pd.to_datetime(summary.AufnahmeDatum) - pd.to_datetime(summary.Geburtsdatum)
    metadata = pd.DataFrame(
        {
            "speaker": summary.SprecherID.astype(str),
            "label": summary.AufnahmeTyp.map({"n": "healthy", "p": "pathological"}),
            "age": (age.dt.days / _DAYS_PER_YEAR).round(1),
            "problem": np.select(list(problem_masks.values()), list(problem_masks), ""),
        }
    )
    return join_metadata(paths, session_ids, metadata)


def read_coswara_metadata(directory: Path) -> pd.DataFrame:
    """Read every participant of Coswara's table, recorded or not. A blank symptom is absent.

    The test, CT, vaccination and location columns leak the label, so they are not read.
    """
    raw = pd.read_csv(directory / "combined_data.csv", dtype=str).set_index("id", drop=False)
    metadata = pd.DataFrame(
        {
            "speaker": raw.id,
            "label": np.where(raw.covid_status.str.startswith("positive"), "positive", "negative"),
            "date": raw.record_date,
            "age": raw.a.astype(float),
            "sex": raw.g,
            "problem": np.where(raw.covid_status == "under_validation", "no test result yet", ""),
        }
    )
    symptoms = raw[list(COSWARA_SYMPTOMS)].isin(["True", "y"]).astype(float)
    return metadata.join(symptoms.rename(columns=COSWARA_SYMPTOMS))


def read_coswara(directory: Path) -> pd.DataFrame:
    """Read Coswara's heavy coughs, from ID/cough-heavy.wav or the publisher's split archives."""
    paths = [*_extract_coswara_archives(directory), *find_files(directory, _COSWARA_FILE_NAME)]
    paths_by_speaker = {path.parent.name: path for path in paths}
    metadata = read_coswara_metadata(directory)
    table = join_metadata(list(paths_by_speaker.values()), paths_by_speaker, metadata)
    return table.assign(name=[f"{speaker}/{_COSWARA_FILE_NAME}" for speaker in paths_by_speaker])


def _extract_coswara_archives(directory: Path) -> list[Path]:
    """Extract the coughs in DATE/DATE.tar.gz.aa, .ab, ... into the cache once, and list them."""
    paths = []
    for first_part in show_progress(sorted(directory.glob("*/*.tar.gz.aa")), "Unpacking Coswara"):
        parts = sorted(first_part.parent.glob(f"{first_part.stem}.??"))
        checksum = hashlib.sha256("".join(map(compute_sha256, parts)).encode()).hexdigest()
        output_directory = get_cache_directory() / "coswara" / checksum[:_CACHE_KEY_LENGTH]
        completion_marker = output_directory / "done"
        if not completion_marker.exists():
            _extract_coswara_archive(parts, output_directory)
            completion_marker.touch()
        paths += sorted(output_directory.glob(f"*/{_COSWARA_FILE_NAME}"))
    return paths


def _extract_coswara_archive(parts: list[Path], output_directory: Path) -> None:
    """Concatenate `parts`, and extract each ID/cough-heavy.wav into `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=output_directory) as archive_file:
        for part in parts:
            with part.open("rb") as file:
                shutil.copyfileobj(file, archive_file)
        archive_file.seek(0)
        try:
            with tarfile.open(fileobj=archive_file) as archive:
                for member in archive:
                    member_path = PurePosixPath(member.name)
                    speaker = member_path.parent.name
                    is_cough = member.isfile() and member_path.name == _COSWARA_FILE_NAME
                    # Only an alphanumeric id is taken from the member's name, never a path.
                    if is_cough and speaker.isalnum():
                        content = archive.extractfile(member).read()  # type: ignore[union-attr]
                        with write_atomically(
                            output_directory / speaker / member_path.name
                        ) as output_path:
                            output_path.write_bytes(content)
        except (tarfile.TarError, EOFError) as error:
            raise InputError(f"{parts[0].stem} is damaged, or lacks one of its parts.") from error


def read_covid19_cough(directory: Path) -> pd.DataFrame:
    """Read the COVID-19 Cough Dataset, without the label leaks `verified` and `asymptomatic`."""
    raw = pd.read_json(directory / "metadata.json").set_index("filename")
    labels = raw.covid19.map({True: "positive", False: "negative"})
    metadata = pd.DataFrame({"label": labels, "channel": raw.source})
    paths = find_files(directory, "raw/*.mp3")
    return join_metadata(paths, (path.name for path in paths), metadata)


def read_vcc2016(directory: Path) -> pd.DataFrame:
    """Read VCC 2016. The label is the sentence, which also determines the split."""
    return pd.DataFrame(
        {
            "path": path,
            "speaker": path.parent.name,
            "label": path.stem,
            "split": "test" if path.stem <= _VCC2016_LAST_TEST_SENTENCE else "validation",
        }
        for path in find_files(directory, "vcc2016_training/*/*.wav")
    )


def read_arctic(directory: Path) -> pd.DataFrame:
    """Read CMU ARCTIC: one cmu_us_SPEAKER_arctic directory, or several. The label is the sentence.

    Prompts come from each speaker's etc/txt.done.data, or else from a shared cmuarctic.data.
    """
    paths_by_directory: dict[Path, list[Path]] = {}
    for path in find_files(directory, "wav/*.wav"):
        paths_by_directory.setdefault(path.parent.parent, []).append(path)

    speaker_tables = []
    for speaker_directory, paths in paths_by_directory.items():
        prompt_path = speaker_directory / "etc" / "txt.done.data"
        if not prompt_path.exists():
            prompt_path = directory / "cmuarctic.data"
        prompts = re.findall(r'\(\s*(\S+)\s+"(.*)"\s*\)', prompt_path.read_text(encoding="utf-8"))
        metadata = pd.DataFrame(prompts, columns=["label", "text"]).set_index("label", drop=False)
        table = join_metadata(paths, (path.stem for path in paths), metadata)
        speaker = speaker_directory.name.removeprefix("cmu_us_").removesuffix("_arctic")
        speaker_tables.append(table.assign(speaker=speaker))
    return pd.concat(speaker_tables, ignore_index=True)


def read_librispeech(directory: Path) -> pd.DataFrame:
    """Read LibriSpeech, with its transcripts."""
    transcripts = [
        line.split(" ", 1)
        for transcript_path in find_files(directory, "*.trans.txt")
        for line in transcript_path.read_text(encoding="utf-8").splitlines()
    ]
    metadata = pd.DataFrame(transcripts, columns=["utterance", "text"]).set_index("utterance")
    paths = find_files(directory, "*.flac")
    table = join_metadata(paths, (path.stem for path in paths), metadata)
    return table.assign(speaker=[path.stem.split("-")[0] for path in paths])


def read_autovot(directory: Path) -> pd.DataFrame:
    """Read AutoVOT's data. Its authors' annotations are in the `vot` tier of each TextGrid."""
    return _read_stop_tokens(directory, "cas7D_*.wav")


def read_deepvot(directory: Path) -> pd.DataFrame:
    """Read DeepVOT's data. Its authors' annotations are in the `VOT` tier of each TextGrid."""
    return _read_stop_tokens(directory, "*_picName*.wav")


def _read_stop_tokens(directory: Path, pattern: str) -> pd.DataFrame:
    """List the files that match `pattern` and are named LABEL/PREFIX_SPEAKER_*.wav."""
    return pd.DataFrame(
        {"path": path, "speaker": path.stem.split("_")[1], "label": path.parent.name}
        for path in find_files(directory, pattern)
    )


def read_emodb(directory: Path) -> pd.DataFrame:
    """Read EMO-DB. The label is the sentence, and the speaker determines the split.

    Its authors' phone labels are in lablaut/, under each recording's stem.
    """
    rows = []
    for path in find_files(directory, "wav/[0-9][0-9][ab]*.wav"):
        speaker = path.stem[:2]
        sentence = path.stem[2:5]
        split = _EMODB_HELD_OUT_SPLITS.get(speaker, "train")
        rows.append({"path": path, "speaker": speaker, "label": sentence, "split": split})
    return pd.DataFrame(rows)


def read_arabic(directory: Path) -> pd.DataFrame:
    """Read Arabic Speech Commands. The label is the word, and the speaker determines the split."""
    rows = []
    for path in find_files(directory, "[0-9]*_NO_*.wav"):
        speaker = path.stem.split("_")[0]
        split = "validation" if int(speaker) <= _ARABIC_LAST_VALIDATION_SPEAKER else "test"
        rows.append({"path": path, "speaker": speaker, "label": path.parent.name, "split": split})
    return pd.DataFrame(rows)


def read_harper_valley(directory: Path) -> pd.DataFrame:
    """Read the callers' channels of Harper Valley Bank, with their human transcripts.

    ``caller_name`` is the made-up name that the caller was given. A call is left out if its
    caller is on the second channel, because its audio file then holds the agent's speech.
    """
    rows = []
    for path in find_files(directory, "audio/*.wav"):
        caller = _read_call_file(path, "metadata")["caller"]
        segments = _read_caller_segments(path)
        has_agent_channel = any(segment["channel_index"] != 1 for segment in segments)
        transcripts = [segment["human_transcript"] for segment in segments]
        # Tags such as [noise] and <unk> are not speech.
        words = [word for word in " ".join(transcripts).split() if word[0] not in "[<"]
        rows.append(
            {
                "path": path,
                "speaker": str(caller["speaker_id"]),
                "text": " ".join(words),
                "caller_name": caller["metadata"]["first and last name"],
                "split": path.parent.parent.name,
                "problem": "it holds the agent's channel" if has_agent_channel else "",
            }
        )
    return pd.DataFrame(rows)


def read_harper_valley_words(path: Path) -> list[tuple[float, float, str]]:
    """List the (start_s, end_s, word) of the caller in the Harper Valley recording at `path`.

    The times are a speech recognizer's. Words that the human transcript lacks are left out.
    """
    intervals = []
    for segment in _read_caller_segments(path):
        words = segment["transcript"].split()
        columns = (words, segment["word_offsets_ms"], segment["word_durations_ms"])
        for word, offset_ms, duration_ms in zip(*columns, strict=False):
            if word in segment["human_transcript"].split():
                start_ms = segment["offset_ms"] + offset_ms
                intervals.append((start_ms / 1000, (start_ms + duration_ms) / 1000, word))
    return intervals


def _read_caller_segments(path: Path) -> list[dict[str, Any]]:
    """Read the caller's segments of the transcript of a Harper Valley recording."""
    segments = _read_call_file(path, "transcript")
    return [segment for segment in segments if segment["speaker_role"] == "caller"]


def _read_call_file(path: Path, kind: str) -> Any:
    """Read the "transcript" or "metadata" of the Harper Valley recording at `path`."""
    return json.loads((path.parent.parent / kind / f"{path.stem}.json").read_bytes())


def read_thchs30(directory: Path) -> pd.DataFrame:
    """Read THCHS-30. A file's name gives its group, speaker and sentence. Group D tests."""
    rows = []
    for path in find_files(directory, "data/*.wav"):
        transcript = path.with_name(f"{path.name}.trn").read_text(encoding="utf-8")
        characters, _pinyin, phones = transcript.strip().splitlines()
        rows.append(
            {
                "path": path,
                "speaker": path.stem[1:].split("_")[0],
                "label": characters.replace(" ", ""),
                "text": characters,
                "phones": phones,
                "split": "test" if path.stem.startswith("D") else "train",
            }
        )
    return pd.DataFrame(rows)


def read_timit(directory: Path) -> pd.DataFrame:
    """Read TIMIT's TRAIN/DR1/FCJF0/SA1.WAV, in either case. The label is the sentence.

    Some distributions hold each recording twice, the second time as SA1.WAV.wav.
    """
    paths_by_name = {
        path.relative_to(directory).as_posix().lower(): path for path in find_files(directory, "*")
    }
    rows = []
    for name, path in paths_by_name.items():
        match = re.fullmatch(rf"(?P<stem>(?:.*/)?{TIMIT_STEM})\.wav(?P<second_suffix>\.wav)?", name)
        if not match:
            continue
        stem = match["stem"]
        *_, speaker, sentence = stem.split("/")
        is_duplicate = match["second_suffix"] and f"{stem}.wav" in paths_by_name
        split = path.parent.parent.parent.name.lower()
        rows.append(
            {
                "path": path,
                "speaker": speaker,
                "label": sentence,
                "sex": "female" if speaker.startswith("f") else "male",
                "text": _read_timit_prompt(paths_by_name.get(f"{stem}.txt")),
                "split": split if split in ("train", "test") else "",
                "problem": "a converted copy of the file beside it" if is_duplicate else "",
            }
        )
    table = pd.DataFrame(rows)
    empty_columns = [column for column in ("text", "split") if (table[column] == "").all()]
    return table.drop(columns=empty_columns)


def _read_timit_prompt(path: Path | None) -> str:
    """Read the words of a .TXT file, which follow the first and last sample numbers."""
    if path is None:
        return ""
    return " ".join(path.read_text(encoding="latin-1").split()[2:])
