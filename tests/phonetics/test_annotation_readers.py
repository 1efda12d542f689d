# ruff: noqa: RUF001
import pytest

from speechlab.errors import RecordingError
from speechlab.phonetics.annotation_readers import read_sidecar_phones
from speechlab.phonetics.textgrids import write_textgrid


@pytest.fixture
def read_phrase(tmp_path):
    """Write alternating word and phone tiers for "pit spit the key", and read them back."""

    def read(labels, tier_names):
        phones = [(i / 10, (i + 1) / 10, label) for i, label in enumerate(labels.split())]
        words = [(0, 0.3, "pit"), (0.3, 0.7, "spit"), (0.7, 0.9, "the"), (0.9, 1.1, "key")]
        tiers = {name: phones if index % 2 else words for index, name in enumerate(tier_names)}
        write_textgrid(tmp_path / "a.TextGrid", tiers, 1.2)
        return read_sidecar_phones(tmp_path / "a.wav")

    return read


@pytest.mark.parametrize(
    ("labels", "tier_names"),
    [
        ("P IH1 T S P IH1 T DH AH0 K IY1", ["Words", "Phones"]),
        ("p_B ih_I t_E s_B p_I ih_I t_E dh_B ah_E k_B iy_E", ["word", "segments"]),
        ("pʰ ɪ t s pʲ ɪ t d̪ ə cʰ iː", ["words", "phones"]),
        ("p I t s p I t D @ k i:", ["ORT-MAU", "MAU"]),
        ("p_h I t s p I t D @ k_h i:", ["TokensAlign", "PhonAlign"]),
    ],
)
def test_read_sidecar_phones_converts_every_alphabet(read_phrase, labels, tier_names):
    phones = read_phrase(labels, tier_names)[""]
    assert " ".join(phone.label for phone in phones) == "P IH T S P IH T DH AH K IY"
    assert [phone.word for phone in phones if phone.initial] == ["pit", "spit", "the", "key"]


@pytest.mark.parametrize("diphthong", ["Ae", "OY"], ids=["Australian", "German"])
def test_read_sidecar_phones_detects_sampa_despite_arpabet_lookalike(read_phrase, diphthong):
    phones = read_phrase(f"p I t s p {diphthong} t T @ k i:", ["ORT-MAU", "MAU"])[""]
    assert [phone.label for phone in phones[7:]] == ["TH", "AH", "K", "IY"]


def test_read_sidecar_phones_returns_every_speaker(read_phrase):
    tier_names = ["Ann - words", "Ann - phones", "word@B", "phone@B"]
    phones = read_phrase("p ɪ t s p ɪ t ð ə k i", tier_names)
    assert list(phones) == ["Ann", "B"]
    assert phones["B"][0] == phones["Ann"][0] == ("P", 0, 0.1, True, "pit")


def test_read_sidecar_phones_rejects_unknown_tiers_and_alphabets(read_phrase):
    with pytest.raises(RecordingError, match=r"no tier of phones among \['Mary', 'John'\]"):
        read_phrase("p ɪ t", ["Mary", "John"])
    with pytest.raises(RecordingError, match="no phone is a vowel"):
        read_phrase("п и т", ["words", "phones"])


@pytest.mark.parametrize("extra_name", ["KAS-MAU", "KAN-MAU", "MAU 2"])
def test_read_sidecar_phones_takes_no_extra_tier_for_speaker(read_phrase, extra_name):
    phones = read_phrase("p I t s p I t D @ k i:", ["ORT-MAU", "MAU", "notes", extra_name])
    assert list(phones) == [""]


def test_read_sidecar_phones_keeps_repeated_tier_with_other_speech(tmp_path):
    tiers = {"phones": [(0, 0.1, "P"), (0.1, 0.2, "IY")], "phones 2": [(0.5, 0.6, "AA")]}
    write_textgrid(tmp_path / "a.TextGrid", tiers, 1)
    assert list(read_sidecar_phones(tmp_path / "a.wav")) == ["", "2"]


def test_read_sidecar_phones_drops_timit_pauses(read_phrase):
    phones = read_phrase("h# p iy pau t aa epi m iy", ["words", "phones"])[""]
    assert [phone.label for phone in phones] == ["P", "IY", "T", "AA", "M", "IY"]
    assert phones[0].initial
