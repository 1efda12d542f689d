"""A searchable collection of recordings that is stored in one file."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

import pandas as pd
from numpy.typing import NDArray

from speechlab import audio, corpora
from speechlab.corpora import file_cache
from speechlab.corpora.recordings import validate_stream
from speechlab.errors import InputError, RecordingError
from speechlab.progress import log_message, show_progress
from speechlab.retrieval.phrase_search import (
    excerpts,
    indexed_files,
    legacy_index,
    pretrained,
    serialization,
)
from speechlab.retrieval.phrase_search.dtw import CodeDatabase
from speechlab.retrieval.phrase_search.hasher import FrameCodes, Hasher
from speechlab.retrieval.phrase_search.indexed_files import IndexedFile
from speechlab.retrieval.phrase_search.serialization import IndexContents
from speechlab.retrieval.phrase_search.whisper_hasher import ModelError
from speechlab.retrieval.sentence_encoder import SentenceEncoder, load_pretrained_encoder

_CHARACTERS_PER_SECOND = 15
_FOUND_BONUS = 10  # exceeds any difference in cost, so that every found match ranks first
_MATCH_COLUMNS = ["path", "start_s", "end_s", "bit_error_rate", "found", "channel", "probability"]

_SequenceKey = tuple[str, int | None]  # path and channel


class Index:
    """Frame-level codes of recordings, in which spoken or typed phrases can be searched.

    Parameters
    ----------
    encoder : SentenceEncoder, optional
        Needed only for entries that release 0.2.0 made with a retrained encoder.
    hasher : {"whisper", "compact"}, default="whisper"
        The model that makes the codes. "whisper" is the more accurate, and downloads Whisper tiny
        once. "compact" is faster, needs no download, and gives no probabilities.

    Examples
    --------
    >>> index = Index()
    >>> skipped = index.add("my_recordings/")
    >>> matches = index.query(text="the north wind")
    """

    def __init__(
        self, encoder: SentenceEncoder | None = None, *, hasher: str = pretrained.DEFAULT_HASHER
    ) -> None:
        pretrained.check_hasher_name(hasher)
        self.encoder = encoder
        self._contents = IndexContents(hasher_name=hasher)
        self._databases: list[tuple[CodeDatabase, list[_SequenceKey]]] | None = None
        # The index file that was last read or written, and the files that it then listed.
        self._stored_path: Path | None = None
        self._stored_files: dict[str, IndexedFile] = {}

    def __len__(self) -> int:
        return len(self._contents.files)

    def __repr__(self) -> str:
        return f"<Index of {len(self)} recordings>"

    @property
    def paths(self) -> list[str]:
        """The absolute path of each recording, as of the last `add` or `prune`."""
        return list(self._contents.files)

    def add(self, data: str | Path) -> list[dict[str, str]]:
        """Add recordings, or bring them up to date. Only new content is encoded.

        Moved files keep their codes, and deleted ones are dropped. Files that may be on an
        unplugged disk are kept. Entries of earlier releases are encoded again.

        Parameters
        ----------
        data : str or Path
            A directory, a table with a ``path`` column, or one audio file.

        Returns
        -------
        skipped : list of dict
            The ``recording`` and ``reason`` of each file that could not be used.
        """
        recordings = corpora.listing(str(data), labels=())
        resolved_paths = indexed_files.resolve_paths(recordings.table.path)
        path_by_name = dict(zip(recordings.table.index, resolved_paths, strict=True))
        listed_paths = set(resolved_paths)
        present_files, missing_files = indexed_files.relocate_files(self._contents.files)

        outdated_paths = [path for path, file in present_files.items() if file.is_outdated]
        encoded_files, errors = self._encode_files(
            dict.fromkeys([*resolved_paths, *outdated_paths]), cache_key=recordings.source
        )
        skip_reasons = {name: errors[path] for name, path in path_by_name.items() if path in errors}
        if len(skip_reasons) == len(recordings) and listed_paths.isdisjoint(present_files):
            recordings.skip(skip_reasons)  # raises, since no recording is usable

        # A file that can be read but not used was emptied or damaged.
        dropped_paths = {path for path in listed_paths & errors.keys() if os.access(path, os.R_OK)}
        dropped_paths |= indexed_files.find_removed_paths(
            missing_files,
            present_files,
            encoded_files,
            root=str(recordings.source),
            listed_paths=listed_paths,
        )
        files = missing_files | present_files | encoded_files
        self._set_files({path: file for path, file in files.items() if path not in dropped_paths})

        if missing_count := len(missing_files.keys() - dropped_paths - encoded_files.keys()):
            log_message(
                f"Kept {missing_count} missing recordings, which may be on an unplugged disk. "
                "If they were moved, add their new directory. If they were deleted, use `prune`."
            )
        unusable = [{"recording": name, "reason": reason} for name, reason in skip_reasons.items()]
        return recordings.skipped + unusable

    def prune(self, *, force: bool = False) -> None:
        """Drop every recording whose file cannot be found, even if its disk is only unplugged.

        Parameters
        ----------
        force : bool, default=False
            Whether to allow dropping all recordings.

        Raises
        ------
        InputError
            If no file can be found and `force` is false. The index is then unchanged.
        """
        present_files, missing_files = indexed_files.relocate_files(self._contents.files)
        if missing_files and not present_files and not force:
            example = corpora.escape_surrogates(next(iter(missing_files)))
            raise InputError(
                f"None of the {len(self)} recordings, such as {example}, can be found, so nothing "
                "was pruned. If they were moved, add their new directory. To empty the index, "
                "use --force (force=True)."
            )
        self._set_files(present_files)

    def query(
        self,
        recording: str | Path | NDArray | None = None,
        k: int = 10,
        *,
        text: str | None = None,
        start_s: float | None = None,
        end_s: float | None = None,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """Find where a phrase is spoken.

        Parameters
        ----------
        recording : str, Path or ndarray of shape (n_samples,), optional
            The phrase, as an audio file or a 16 kHz signal of at most 120 s.
        k : int, default=10
            Maximum number of matches.
        text : str, optional
            The phrase in English, in place of `recording`.
        start_s, end_s : float, optional
            The time range of the phrase in a longer `recording`. By default, all of it.
        channel : int, optional
            The phrase's channel in the file `recording`, counted from 1. By default, the mix.

        Returns
        -------
        matches : DataFrame
            Indexed by rank, which equally good matches share. The columns are ``path``,
            ``start_s``, ``end_s``, ``bit_error_rate``, ``found`` (whether the match is probably
            the phrase), ``channel`` (counted from 1; missing unless the file's channels hold
            different speakers), ``probability`` (NaN for the compact hasher's codes) and
            ``file_status`` ("ok", "changed" or "missing").
        """
        if (recording is None) == (text is None):
            raise InputError("Give either recording or text to search for, and not both.")
        if recording is None:
            if (start_s, end_s, channel) != (None, None, None):
                raise InputError("start_s, end_s and channel apply to a recording, not to text.")
            phrase: NDArray | str = text or ""
        else:
            phrase = excerpts.load_excerpt(recording, start_s, end_s, channel)
        self._report_outdated_files()
        return self._locate_matches(self._search(phrase, k))

    def query_terms(self, terms: Iterable[str], k: int = 10) -> pd.DataFrame:
        """Find where each of several typed phrases is spoken.

        Parameters
        ----------
        terms : iterable of str
            English words or phrases. A repeated term is searched once.
        k : int, default=10
            Maximum number of matches of each term.

        Returns
        -------
        matches : DataFrame
            The results of `query` in the order of `terms`, with a first column ``term``.
        """
        unique_terms = [terms] if isinstance(terms, str) else list(dict.fromkeys(terms))
        if not unique_terms:
            raise InputError("terms is empty, so there is nothing to search for.")
        if invalid_terms := [term for term in unique_terms if not isinstance(term, str)]:
            raise InputError(f"terms must be strings, but contains {invalid_terms[0]!r}.")
        self._report_outdated_files()
        tables = []
        for term in unique_terms:
            matches = self._search(term, k)
            matches.insert(0, "term", term)
            tables.append(matches)
        return self._locate_matches(pd.concat(tables))

    def save(self, path: str | Path) -> None:
        """Write the index atomically.

        If the index was opened from `path`, recordings that another process has since added to
        that file are kept.

        Parameters
        ----------
        path : str or Path
            A new file, or an index to replace. Any other existing file is refused.
        """
        path = Path(path).resolve()
        with serialization.lock_index(path):
            if path == self._stored_path and path.exists():
                self._merge_additions(serialization.load_contents(path, self.encoder))
            else:
                serialization.check_replaceable(path)
            serialization.save_contents(path, self._contents, self.encoder)
        self._record_stored_state(path)

    @classmethod
    def open(
        cls, path: str | Path, encoder: SentenceEncoder | None = None, *, hasher: str | None = None
    ) -> Self:
        """Read an index that this or an earlier release saved.

        Parameters
        ----------
        path : str or Path
        encoder : SentenceEncoder, optional
            Needed only for entries that release 0.2.0 made with a retrained encoder.
        hasher : {"whisper", "compact"}, optional
            The model with which `add` upgrades an index of an earlier release. By default, the
            index's own, or "whisper" if it has none.

        Returns
        -------
        index : Index
        """
        index = cls(encoder)
        index._contents = serialization.load_contents(Path(path), encoder)
        if hasher is not None:
            index._contents.set_hasher_name(hasher)
        index._record_stored_state(Path(path).resolve())
        return index

    def _encode_files(
        self, paths: Collection[str], *, cache_key: object
    ) -> tuple[dict[str, IndexedFile], dict[str, str]]:
        """Encode any new content. Return the usable files, and why the others are unusable."""
        files = {}
        errors = {}
        frame_codes = self._contents.frame_codes
        hasher = pretrained.load_hasher(self._contents.hasher_name)
        with file_cache.cache_file_results(_identify_file, "index", cache_key) as identify_file:
            for path in show_progress(paths, "Encoding"):
                try:
                    file = IndexedFile(*identify_file(Path(path)))
                    if file.content_id not in frame_codes:
                        frame_codes[file.content_id] = _encode_file(path, hasher)
                    files[path] = file
                except ModelError:
                    raise
                except InputError as error:
                    prefix = corpora.escape_surrogates(f"{os.path.basename(path)}: ")
                    errors[path] = corpora.escape_surrogates(error).removeprefix(prefix)
        return files, errors

    def _set_files(self, files: dict[str, IndexedFile]) -> None:
        self._contents.files = files
        self._databases = None

    def _record_stored_state(self, path: Path) -> None:
        self._stored_path = path
        self._stored_files = dict(self._contents.files)

    def _merge_additions(self, stored: IndexContents) -> None:
        """Take over the entries that another process has written since this index was read."""
        additions = {
            path: file
            for path, file in stored.files.items()
            if file != self._stored_files.get(path)
        }
        if additions:
            if not all(file.is_outdated for file in additions.values()):
                self._contents.set_hasher_name(stored.hasher_name)
            self._contents.frame_codes |= stored.frame_codes
            self._contents.sentence_codes |= stored.sentence_codes
            self._set_files(self._contents.files | additions)

    def _get_sentence_codes(self) -> dict[str, NDArray]:
        """Return, by path, the utterance-level code of each file without frame-level codes."""
        contents = self._contents
        if not contents.sentence_codes:
            return {}
        return {
            path: contents.sentence_codes[file.content_id]
            for path, file in contents.files.items()
            if file.content_id not in contents.frame_codes
        }

    def _report_outdated_files(self) -> None:
        """Say what entries of earlier releases cannot do, and how to update them."""
        sentence_code_count = len(self._get_sentence_codes())
        if sentence_code_count:
            log_message(
                f"{sentence_code_count} recordings were indexed by 0.2.0, and match only as whole "
                "spoken sentences. Add their directory again to search within them."
            )
        outdated_count = sum(file.is_outdated for file in self._contents.files.values())
        if outdated_count > sentence_code_count:
            log_message(
                f"{outdated_count - sentence_code_count} recordings were indexed by 0.3.0, which "
                "mixed channels and ignored timestamps. Add their directory again to update them."
            )

    def _search(self, phrase: NDArray | str, k: int) -> pd.DataFrame:
        """Return the `k` best matches of a signal or a text, by rank, with their indexed paths."""
        if k < 1:
            raise InputError(f"k={k} must be at least 1.")
        if isinstance(phrase, str):
            excerpts.check_query_duration(len(phrase) / _CHARACTERS_PER_SECOND)
        tables = [
            _search_frame_codes(database, keys, phrase, k)
            for database, keys in self._get_databases()
        ]
        sentence_codes = self._get_sentence_codes()
        if sentence_codes and not isinstance(phrase, str):
            encoder = self.encoder or load_pretrained_encoder()
            tables.append(legacy_index.search_sentence_codes(sentence_codes, phrase, encoder, k))

        matches = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        matches = matches.reindex(columns=_MATCH_COLUMNS)
        matches["channel"] = pd.array(matches.channel, "Int64")
        # Matches without a probability, those of the compact hasher, go by their bit error rate.
        costs = (-matches.probability.astype(float)).fillna(matches.bit_error_rate)
        ranks = (costs - _FOUND_BONUS * matches.found).rank(method="min").astype(int)
        return matches.set_axis(pd.Index(ranks, name="rank")).sort_index(kind="stable")[:k]

    def _get_databases(self) -> list[tuple[CodeDatabase, list[_SequenceKey]]]:
        """Return the current and the outdated frame-level codes, with each sequence's key."""
        if self._databases is None:
            files = self._contents.files
            # An empty index has a database too, so that it validates a query.
            groups: dict[bool, dict[_SequenceKey, FrameCodes]] = {} if files else {False: {}}
            for path, file in files.items():
                for channel, codes in self._contents.frame_codes.get(file.content_id, {}).items():
                    groups.setdefault(file.is_outdated, {})[path, channel] = codes
            self._databases = []
            for is_outdated, sequences in groups.items():
                name = pretrained.OUTDATED_HASHER if is_outdated else self._contents.hasher_name
                database = CodeDatabase(
                    list(sequences.values()), pretrained.load_hasher(name), is_outdated=is_outdated
                )
                self._databases.append((database, list(sequences)))
        return self._databases

    def _locate_matches(self, matches: pd.DataFrame) -> pd.DataFrame:
        """Replace each path with the file's present one, and add the file's status."""
        files = self._contents.files
        present_paths = indexed_files.locate_files(files, set(matches.path))
        paths = [present_paths.get(path, path) for path in matches.path]
        statuses = [
            indexed_files.get_file_status(present_path, files[indexed_path])
            for present_path, indexed_path in zip(paths, matches.path, strict=True)
        ]
        if stale_count := len(statuses) - statuses.count("ok"):
            log_message(
                f"{stale_count} of the matches are in files that are missing or have changed. "
                "Plug in their disk, or add the directory where they are now."
            )
        return matches.assign(path=pd.Series(paths, matches.index, object), file_status=statuses)


def _identify_file(path: Path) -> tuple[str, int]:
    """Return a file's content id, and its size in bytes."""
    try:
        return indexed_files.compute_content_id(path), path.stat().st_size
    except OSError as error:
        raise RecordingError(f"cannot be read ({error.strerror})") from error


def _encode_file(path: str, hasher: Hasher) -> serialization.ChannelCodes:
    """Decode, validate and encode a recording."""
    stream = audio.open_stream(path)
    validate_stream(stream)
    return hasher.encode_stream(stream)


def _search_frame_codes(
    database: CodeDatabase, keys: list[_SequenceKey], phrase: NDArray | str, k: int
) -> pd.DataFrame:
    """Return the `k` best matches of a signal or a text, with their paths and channels."""
    hasher = database.hasher
    readings = (
        hasher.encode_text(phrase) if isinstance(phrase, str) else [hasher.encode_query(phrase)]
    )
    if not any(len(reading.codes) for reading in readings):
        raise InputError("No speech was detected in the query.")
    matches = database.search(readings, k)
    match_keys = [keys[position] for position in matches.recording]
    # The object dtype can hold file names that are not valid UTF-8.
    matches["path"] = pd.Series([path for path, _ in match_keys], dtype=object)
    matches["channel"] = pd.array([channel for _, channel in match_keys], "Int64")
    return matches
