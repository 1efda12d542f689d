"""The open corpora and the sample: their files, layouts, readers and credits."""

import csv
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import pandas as pd

from speechlab.corpora import readers, speechocean
from speechlab.errors import InputError
from speechlab.storage.cache import compute_sha256, get_data_directory

SAMPLE = "sample"
_MANIFEST_DIRECTORY = Path(__file__).parent / "manifests"


class ManifestEntry(NamedTuple):
    """One file of a dataset, and where to download it."""

    file: str  # Relative to the dataset's directory.
    sha256: str
    source: str  # "owner/repository@commit"
    path: str  # Within the repository. "a.zip!b" is the member b of a.zip.

    @property
    def repository_path(self) -> str:
        """The repository file that is, or contains, this file."""
        return self.path.partition("!")[0]

    @property
    def is_zip_member(self) -> bool:
        return "!" in self.path


@dataclass(frozen=True, kw_only=True)
class Dataset(ABC):
    """A set of files that can be downloaded into the data directory."""

    name: str
    megabytes: int
    credit: str
    # Whether a repository's whole archive may be streamed, to save requests.
    use_archives: ClassVar[bool] = True

    @property
    def directory(self) -> Path:
        return get_data_directory() / self.name

    @abstractmethod
    def read_manifest(self) -> list[ManifestEntry]:
        """List the dataset's files."""

    def count_missing_files(self) -> int:
        """Count the manifest's files that are absent from the dataset's directory."""
        directory = self.directory
        return sum(
            not os.path.isfile(os.path.join(directory, entry.file))
            for entry in self.read_manifest()
        )


@dataclass(frozen=True, kw_only=True)
class Corpus(Dataset):
    """A published corpus, with the reader of its directory layout."""

    title: str
    reader: Callable[[Path], pd.DataFrame]
    # A directory has this layout if each regular expression matches a relative path in it.
    layout_patterns: tuple[str, ...]
    # Whether the same audio is published under several names.
    has_duplicates: bool = False

    def read_manifest(self) -> list[ManifestEntry]:
        """List the corpus's files, or none if it cannot be downloaded."""
        if self.name not in CORPORA:
            return []
        with (_MANIFEST_DIRECTORY / f"{self.name}.csv").open(encoding="utf-8", newline="") as file:
            return [ManifestEntry(**row) for row in csv.DictReader(file)]

    def verify_files(self, paths: pd.Series) -> bool:
        """Check that all `paths`, indexed by their names in the corpus, are its published files."""
        checksums = {entry.file: entry.sha256 for entry in self.read_manifest()}
        installed_directory = self.directory.absolute()
        for name, path in paths.items():
            if name not in checksums:
                return False
            # An installed file was verified when it was written.
            if path != installed_directory / name and compute_sha256(path) != checksums[name]:
                return False
        return True


@dataclass(frozen=True, kw_only=True)
class Sample(Dataset):
    """A small subset of several corpora, with one subdirectory for each."""

    # The archives are many times larger than the sample.
    use_archives: ClassVar[bool] = False

    def list_files(self) -> list[str]:
        """List the sample's files, as "CORPUS/FILE"."""
        return (_MANIFEST_DIRECTORY / "sample.txt").read_text(encoding="utf-8").splitlines()

    def list_corpora(self) -> list[str]:
        """List the names of the corpora that the sample draws on."""
        return sorted({file.partition("/")[0] for file in self.list_files()})

    def read_manifest(self) -> list[ManifestEntry]:
        """List the sample's files, with the checksums and sources of the corpora's manifests."""
        entries = {
            f"{corpus_name}/{entry.file}": entry
            for corpus_name in self.list_corpora()
            for entry in CORPORA[corpus_name].read_manifest()
        }
        return [entries[file]._replace(file=file) for file in self.list_files()]


_OPEN_CORPORA = (
    Corpus(
        name="voiced",
        title="VOICED, the Voice Icar Federico II Database",
        reader=readers.read_voiced,
        layout_patterns=(r"voice.*\.hea", r"voice.*-info\.txt"),
        megabytes=32,
        credit="Cesari et al. 2018 and PhysioNet, ODC-By 1.0",
    ),
    Corpus(
        name="svd",
        title="Saarbrücken Voice Database",
        reader=readers.read_svd,
        layout_patterns=(r"summary\.csv", r".*\d-phrase\.wav"),
        megabytes=97,
        credit="Pützer and Barry, Saarbrücken Voice Database, CC BY 4.0",
    ),
    Corpus(
        name="coswara",
        title="Coswara",
        reader=readers.read_coswara,
        layout_patterns=(r"combined_data\.csv", r".*/cough-heavy\.wav|.*\.tar\.gz\.aa"),
        megabytes=1260,
        credit="Sharma et al. 2020, CC BY 4.0",
    ),
    Corpus(
        name="covid19-cough",
        title="COVID-19 Cough Dataset",
        reader=readers.read_covid19_cough,
        layout_patterns=(r"metadata\.json", r"raw/[-0-9a-f]{36}\.mp3"),
        megabytes=22,
        credit="Ponomarchuk et al. 2021, CC0",
        has_duplicates=True,
    ),
    Corpus(
        name="vcc2016",
        title="Voice Conversion Challenge 2016",
        reader=readers.read_vcc2016,
        layout_patterns=("vcc2016_training/.*",),
        megabytes=186,
        credit="Toda et al. 2016, CC BY 4.0",
    ),
    Corpus(
        name="arctic",
        title="CMU ARCTIC",
        reader=readers.read_arctic,
        layout_patterns=(
            r"cmuarctic\.data|(.*/)?etc/txt\.done\.data",
            r".*cmu_us_\w+_arctic/wav/.*|(.*/)?wav/arctic_[ab]\d+\.wav",
        ),
        megabytes=207,
        credit="Kominek and Black 2003, CMU ARCTIC's free licence",
    ),
    Corpus(
        name="librispeech",
        title="LibriSpeech",
        reader=readers.read_librispeech,
        layout_patterns=(r".*-.*\.trans\.txt", r".*\.flac"),
        megabytes=345,
        credit="Panayotov et al. 2015, CC BY 4.0",
    ),
    Corpus(
        name="autovot",
        title="AutoVOT tutorial data",
        reader=readers.read_autovot,
        layout_patterns=(r"voiceless/cas7D_.*\.TextGrid",),
        megabytes=5,
        credit="Sonderegger and Keshet 2012, no data licence: do not redistribute",
    ),
    Corpus(
        name="speechocean",
        title="speechocean762",
        reader=speechocean.read_speechocean,
        layout_patterns=("WAVE/SPEAKER.*", "train/spk2age", "test/spk2age"),
        megabytes=592,
        credit="Zhang et al. 2021, CC BY 4.0",
    ),
    Corpus(
        name="arabic",
        title="Arabic Speech Commands",
        reader=readers.read_arabic,
        layout_patterns=(r"[^/\n]+/\d{8}_NO_\d+\.wav",),
        megabytes=23,
        credit="Ghandoura, Hjabo and Al Dakkak 2021, CC BY 4.0",
    ),
    Corpus(
        name="deepvot",
        title="DeepVOT example data",
        reader=readers.read_deepvot,
        layout_patterns=(r"prevoiced/.*_picName.*\.TextGrid",),
        megabytes=1,
        credit="Adi, Keshet, Dmitrieva and Goldrick 2016, no data licence: do not redistribute",
    ),
    Corpus(
        name="emodb",
        title="Berlin Database of Emotional Speech",
        reader=readers.read_emodb,
        layout_patterns=(r"wav/\d\d[ab]\d\d[A-Z][a-z]\.wav", r"lablaut/.*\.lablaut"),
        megabytes=33,
        credit="Burkhardt et al. 2005, CC0 or CC BY 4.0",
    ),
    Corpus(
        name="harper-valley",
        title="Harper Valley Bank",
        reader=readers.read_harper_valley,
        layout_patterns=(
            r"(validation|test)/audio/[0-9a-f]{16}\.wav",
            r"(validation|test)/transcript/[0-9a-f]{16}\.json",
            r"(validation|test)/metadata/[0-9a-f]{16}\.json",
        ),
        megabytes=224,
        credit="Gridspace and Stanford, arXiv:2010.13929, CC BY 4.0",
    ),
)
# These have no manifest, and are read from the user's own copy.
_USER_SUPPLIED_CORPORA = (
    Corpus(
        name="thchs30",
        title="THCHS-30",
        reader=readers.read_thchs30,
        layout_patterns=(r"data/.*\.wav\.trn",),
        megabytes=0,
        credit="Wang and Zhang 2015",
    ),
    Corpus(
        name="timit",
        title="TIMIT",
        reader=readers.read_timit,
        layout_patterns=(
            rf"(?i:(.*/)?(dr\d/{readers.TIMIT_STEM}\.wav.*|{readers.TIMIT_STEM}\.phn))",
        ),
        megabytes=0,
        credit="Garofolo et al. 1993, licensed by the Linguistic Data Consortium",
    ),
)

CORPORA = {corpus.name: corpus for corpus in _OPEN_CORPORA}
SAMPLE_DATASET = Sample(
    name=SAMPLE,
    megabytes=139,
    credit="parts of eight open corpora, each under its own credit and licence",
)
# Everything that `speechlab data` lists, downloads and installs.
DATASETS: dict[str, Dataset] = {SAMPLE: SAMPLE_DATASET, **CORPORA}


def get_dataset(name: str) -> Dataset:
    """Return the open corpus called `name`, or the sample."""
    if name not in DATASETS:
        raise InputError(f"No corpus is called {name!r}. Choose from: {', '.join(DATASETS)}.")
    return DATASETS[name]


def detect_corpus(relative_paths: list[str]) -> Corpus | None:
    """Return the corpus whose layout a directory's `relative_paths` match, if any."""
    lines = "\n".join(relative_paths)
    for corpus in (*_OPEN_CORPORA, *_USER_SUPPLIED_CORPORA):
        patterns = (f"^(?:{pattern})$" for pattern in corpus.layout_patterns)
        if all(re.search(pattern, lines, re.MULTILINE) for pattern in patterns):
            return corpus
    return None
