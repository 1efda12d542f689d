"""The file format of an index.

Format 3 holds four arrays: the utterance-level codes that remain from release 0.2.0, the
concatenated frame-level codes of all channels, their packed speech masks, and the length of both
for each channel. The metadata lists the files, and the content that each code sequence belongs to.
"""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from numpy.typing import NDArray

from speechlab.errors import InputError
from speechlab.retrieval import sentence_encoder
from speechlab.retrieval.phrase_search import hasher, pretrained
from speechlab.retrieval.phrase_search.hasher import FrameCodes
from speechlab.retrieval.phrase_search.indexed_files import IndexedFile
from speechlab.retrieval.sentence_encoder import SentenceEncoder
from speechlab.storage.arrays import load_arrays, save_arrays

_KIND = "search index"
_FORMAT = 3

ChannelCodes = dict[int | None, FrameCodes]  # by channel number; None is a mono file or a mix


@dataclass
class IndexContents:
    """Files by absolute path, and codes by content id, so that identical files share codes.

    `hasher_name` applies to every entry that is not outdated.
    """

    files: dict[str, IndexedFile] = field(default_factory=dict)
    frame_codes: dict[str, ChannelCodes] = field(default_factory=dict)
    sentence_codes: dict[str, NDArray] = field(default_factory=dict)
    hasher_name: str = pretrained.DEFAULT_HASHER

    def get_hasher_name(self, file: IndexedFile) -> str:
        """Return the name of the hasher that made a file's codes."""
        return pretrained.OUTDATED_HASHER if file.is_outdated else self.hasher_name

    def set_hasher_name(self, name: str) -> None:
        """Choose the hasher of new entries, unless another one has made current entries."""
        pretrained.check_hasher_name(name)
        if name != self.hasher_name and not all(file.is_outdated for file in self.files.values()):
            raise InputError(
                f"This index has codes of hasher={self.hasher_name!r}, which cannot be compared "
                f"with those of hasher={name!r}. Make a new index."
            )
        self.hasher_name = name


def lock_index(path: str | Path) -> filelock.BaseFileLock:
    """Return the reentrant lock of an index file, which is the same through any symbolic link."""
    real_path = Path(path).resolve()
    return filelock.FileLock(real_path.with_name(f".{real_path.name}.lock"), is_singleton=True)


def save_contents(path: Path, contents: IndexContents, encoder: SentenceEncoder | None) -> None:
    """Write `contents` to the resolved `path`, without the codes that no file refers to."""
    files = contents.files.values()
    content_ids = dict.fromkeys(file.content_id for file in files)
    sentence_ids = [key for key in content_ids if key not in contents.frame_codes]
    sequences = {
        (content_id, channel): frame_codes
        for content_id in content_ids
        for channel, frame_codes in contents.frame_codes.get(content_id, {}).items()
    }
    sentence_codes = [contents.sentence_codes[content_id] for content_id in sentence_ids]
    arrays = [
        np.array(sentence_codes, np.uint8).reshape(-1, sentence_encoder.BYTE_COUNT),
        *_pack_sequences(list(sequences.values())),
    ]
    metadata = {
        "encoder": _get_encoder_hash(encoder) if sentence_ids else "",
        "hasher_name": contents.hasher_name,
        "hasher_hashes": {
            name: pretrained.compute_weights_hash(name)
            for name in sorted(set(map(contents.get_hasher_name, files)))
        },
        # Needed to resolve the relative paths if the index is moved without its recordings.
        "directory": str(path.parent),
        "paths": _make_relative(list(contents.files), path.parent),
        "content_ids": [file.content_id for file in files],
        "sizes": [file.size for file in files],
        "alternative_paths": [file.alternative_paths for file in files],
        "sentence_ids": sentence_ids,
        "sequence_keys": list(sequences),
    }
    save_arrays(path, arrays, metadata, kind=_KIND, format_version=_FORMAT)


def load_contents(path: Path, encoder: SentenceEncoder | None) -> IndexContents:
    """Read an index of any format."""
    directory = str(path.resolve().parent)
    arrays, metadata = load_arrays(path, kind=_KIND, max_format_version=_FORMAT)
    if metadata["format"] < _FORMAT:
        arrays, metadata = _upgrade_format(arrays, metadata, directory)
    sentence_codes, *packed_sequences = arrays

    if metadata["sentence_ids"]:
        _check_weights_hash(path, "encoder", metadata["encoder"], _get_encoder_hash(encoder))
    for name, stored_hash in metadata["hasher_hashes"].items():
        _check_weights_hash(path, "hasher", stored_hash, pretrained.compute_weights_hash(name))

    contents = IndexContents(hasher_name=metadata["hasher_name"])
    contents.sentence_codes = dict(zip(metadata["sentence_ids"], sentence_codes, strict=True))
    sequences = _unpack_sequences(*packed_sequences)
    for (content_id, channel), sequence in zip(metadata["sequence_keys"], sequences, strict=True):
        contents.frame_codes.setdefault(content_id, {})[channel] = sequence

    columns = (metadata[key] for key in ("paths", "content_ids", "sizes", "alternative_paths"))
    for relative_path, content_id, size, alternative_paths in zip(*columns, strict=True):
        file_path = os.path.normpath(os.path.join(directory, relative_path))
        if metadata["directory"] != directory:
            saved_path = os.path.normpath(os.path.join(metadata["directory"], relative_path))
            candidates = dict.fromkeys([saved_path, *alternative_paths])
            alternative_paths = [candidate for candidate in candidates if candidate != file_path]
        contents.files[file_path] = IndexedFile(content_id, size, tuple(alternative_paths))
    return contents


def check_replaceable(path: Path) -> None:
    """Raise InputError if `path` exists and is not an index."""
    if path.exists():
        load_arrays(path, kind=_KIND, max_format_version=_FORMAT)


def _upgrade_format(
    arrays: list[NDArray], metadata: dict[str, Any], directory: str
) -> tuple[list[NDArray], dict[str, Any]]:
    """Convert format 1 (release 0.2.0) or 2 (release 0.3.0). Every entry becomes outdated."""
    if metadata["format"] == 1:  # utterance-level codes only
        arrays = [*arrays, *_pack_sequences([])]
        hasher_hashes = {}
    else:
        hasher_hashes = {pretrained.OUTDATED_HASHER: metadata["hasher"]}

    # Each file has one code sequence, and those with an utterance-level code come first.
    content_ids = metadata["audio"]
    sentence_count = len(arrays[0])
    return arrays, metadata | {
        "hasher_name": pretrained.DEFAULT_HASHER,
        "hasher_hashes": hasher_hashes,
        "directory": directory,
        "content_ids": content_ids,
        "sizes": [None] * len(content_ids),
        "alternative_paths": [()] * len(content_ids),
        "sentence_ids": content_ids[:sentence_count],
        "sequence_keys": [(content_id, None) for content_id in content_ids[sentence_count:]],
    }


def _pack_sequences(sequences: list[FrameCodes]) -> list[NDArray]:
    """Return the concatenated codes, the packed speech masks and the (n_sequences, 2) lengths."""
    codes, is_speech = hasher.concatenate_codes(sequences)
    lengths = [(len(sequence.codes), len(sequence.is_speech)) for sequence in sequences]
    return [codes, np.packbits(is_speech), np.array(lengths, np.int32).reshape(-1, 2)]


def _unpack_sequences(codes: NDArray, packed_masks: NDArray, lengths: NDArray) -> list[FrameCodes]:
    """Invert `_pack_sequences`."""
    is_speech = np.unpackbits(packed_masks).view(bool)
    stops = lengths.cumsum(axis=0, dtype=np.int64)
    bounds = np.hstack([stops - lengths, stops]).tolist()
    return [
        FrameCodes(codes[code_start:code_stop], is_speech[mask_start:mask_stop])
        for code_start, mask_start, code_stop, mask_stop in bounds
    ]


def _make_relative(paths: list[str], directory: Path) -> list[str]:
    """Express `paths` from `directory` with forward slashes, unless they are on another drive."""

    @cache
    def convert_parent(parent: str) -> Path:
        is_same_drive = Path(parent).drive == directory.drive
        return Path(os.path.relpath(parent, directory) if is_same_drive else parent)

    return [
        (convert_parent(parent) / name).as_posix() for parent, name in map(os.path.split, paths)
    ]


def _get_encoder_hash(encoder: SentenceEncoder | None) -> str:
    return (encoder or sentence_encoder.load_pretrained_encoder()).weights_hash


def _check_weights_hash(path: Path, model: str, stored_hash: str, expected_hash: str) -> None:
    if stored_hash != expected_hash:
        raise InputError(
            f"{path} was made by {model} {stored_hash}, but the current {model} is "
            f"{expected_hash}. Their codes cannot be compared, so index the recordings again."
        )
