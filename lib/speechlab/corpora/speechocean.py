"""speechocean762: sentences read by learners of English, with experts' ratings.

The edition in our manifest has every rater's values in `train/utt2score` and `test/utt2score`. The
publisher's has one value for each sentence, word and phone in `resource/scores.json`.
"""

import json
import re
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from speechlab.corpora.file_tree import find_files
from speechlab.corpora.readers import join_metadata
from speechlab.corpora.recordings import Recordings
from speechlab.errors import InputError

SENTENCE_RATINGS = ("total", "accuracy", "fluency", "prosodic")
WORD_RATINGS = ("total", "accuracy", "stress")
_SPLITS = ("train", "test")
_SEXES = {"m": "male", "f": "female"}
# A rater writes {accented} and (wrong or missing) phones in brackets.
_CORRECT_RATING = 2
_RATING_AFTER_BRACKET = {"{": 1, "(": 0, "}": _CORRECT_RATING, ")": _CORRECT_RATING}
# The raters' symbols that CMUdict lacks. This follows the corpus's phoneme_set.tsv, except that EE,
# IR, OO and UR become what CMUdict has in "her", "here", "not" and "poor".
_CMUDICT_PHONES = {
    "AR": "EH R",
    "AX": "AH",
    "AXR": "ER",
    "DR": "D R",
    "DZ": "D Z",
    "EE": "ER",
    "IR": "IH R",
    "OO": "AA",
    "TR": "T R",
    "TS": "T S",
    "UR": "UH R",
}


def read_speechocean(directory: Path) -> pd.DataFrame:
    """Read one row per recording, with its mean sentence ratings from 0 to 10."""
    mean_ratings = {
        utterance: [_average_rating(scores[rating]) for rating in SENTENCE_RATINGS]
        for utterance, scores in _read_scores(directory).items()
    }
    rating_table = pd.DataFrame.from_dict(mean_ratings, orient="index", columns=SENTENCE_RATINGS)
    metadata = pd.concat(_read_split_metadata(directory, split) for split in _SPLITS)
    metadata = metadata.join(rating_table, how="inner")
    paths = find_files(directory, "WAVE/*/*.WAV")
    return join_metadata(paths, (path.stem for path in paths), metadata)


def ratings(recordings: Recordings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the experts' ratings of every word and phone, averaged over the raters.

    Parameters
    ----------
    recordings : Recordings
        Any subset of speechocean.

    Returns
    -------
    words : DataFrame
        One row per word: `recording`, `word_index`, `word`, and `total`, `accuracy` and `stress`,
        each up to 10.
    phones : DataFrame
        One row per phone: `recording`, `word_index`, `phone_index` within the word, `phone` in
        CMUdict's symbols without stress, and `accuracy`, where 2 is correct, 1 accented, and 0
        wrong or missing.
    """
    if recordings.name != "speechocean" or recordings.source is None:
        raise InputError(f"{recordings.name} has no ratings of words and phones; speechocean has.")
    scores = _read_scores(recordings.source)
    word_rows = []
    phone_rows = []
    for name in recordings.table.index:
        for word_index, word in enumerate(scores[Path(name).stem]["words"]):
            word_ratings = [_average_rating(word[rating]) for rating in WORD_RATINGS]
            word_rows.append((name, word_index, word["text"].lower(), *word_ratings))
            for phone_index, (phone, accuracy) in enumerate(_get_phone_ratings(word)):
                phone_rows.append((name, word_index, phone_index, phone, accuracy))

    key_columns = ["recording", "word_index"]
    words = pd.DataFrame(word_rows, columns=[*key_columns, "word", *WORD_RATINGS])
    phones = pd.DataFrame(phone_rows, columns=[*key_columns, "phone_index", "phone", "accuracy"])
    return words, phones


def _read_split_metadata(directory: Path, split: str) -> pd.DataFrame:
    """Read the speaker, age, sex and text of each utterance in `split`."""
    split_directory = directory / split
    speakers = pd.Series(_read_kaldi_table(split_directory / "utt2spk"))
    metadata = {
        "speaker": speakers,
        "age": speakers.map(_read_kaldi_table(split_directory / "spk2age")).astype(float),
        "sex": speakers.map(_read_kaldi_table(split_directory / "spk2gender")).map(_SEXES),
        "text": pd.Series(_read_kaldi_table(split_directory / "text")),
    }
    return pd.DataFrame(metadata).assign(split=split)


def _read_kaldi_table(path: Path) -> dict[str, str]:
    """Read a text file that has a key and a value on each line."""
    return dict(re.findall(r"^(\S+)[ \t]+(.*\S)", path.read_text(encoding="utf-8"), re.MULTILINE))


def _read_scores(directory: Path) -> dict[str, Any]:
    """Read each utterance's ratings from either edition."""
    publisher_path = directory / "resource" / "scores.json"
    if publisher_path.exists():
        return json.loads(publisher_path.read_bytes())
    return {
        utterance: json.loads(line)
        for split in _SPLITS
        for utterance, line in _read_kaldi_table(directory / split / "utt2score").items()
    }


def _average_rating(rating: float | list[float]) -> float:
    """Average the raters' values, or return the publisher's single value."""
    return fmean(rating) if isinstance(rating, list) else float(rating)


def _get_phone_ratings(word: dict[str, Any]) -> list[tuple[str, float]]:
    """Return each canonical phone of `word` with its mean rating."""
    if "phones-accuracy" in word:
        # This is the publisher's edition, whose phones are a list or one string.
        symbols = re.findall("[A-Z]+", str(word["phones"]))
        return list(zip(symbols, map(float, word["phones-accuracy"]), strict=True))

    # Raters may start from different pronunciations. The most common one is canonical, and a
    # rater who chose another counts only for the phones that correspond one to one.
    annotations = [_parse_annotation(annotation) for annotation in word["phones"]]
    pronunciation_counts = Counter(phones for phones, _ in annotations)
    canonical_phones = max(pronunciation_counts, key=pronunciation_counts.__getitem__)
    ratings_by_phone: list[list[int]] = [[] for _ in canonical_phones]
    for rater_phones, rater_ratings in annotations:
        matcher = SequenceMatcher(None, canonical_phones, rater_phones)
        for _, start, stop, rater_start, rater_stop in matcher.get_opcodes():
            if stop - start == rater_stop - rater_start:
                for phone_index, rating in enumerate(rater_ratings[rater_start:rater_stop], start):
                    ratings_by_phone[phone_index].append(rating)
    return list(zip(canonical_phones, map(fmean, ratings_by_phone), strict=True))


def _parse_annotation(annotation: str) -> tuple[tuple[str, ...], list[int]]:
    """Parse one rater's phones and their ratings, ignoring [inserted] phones."""
    phones: list[str] = []
    phone_ratings: list[int] = []
    current_rating = _CORRECT_RATING
    without_insertions = re.sub(r"\[.*?\]", "", annotation)
    for token in re.findall(r"[A-Z]+|[{}()]", without_insertions):
        if token in _RATING_AFTER_BRACKET:
            current_rating = _RATING_AFTER_BRACKET[token]
            continue
        for phone in _CMUDICT_PHONES.get(token, token).split():
            phones.append(phone)
            phone_ratings.append(current_rating)
    return tuple(phones), phone_ratings
