import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from speechlab import audio, defects
from speechlab.audio import RATE, augmentation
from speechlab.defects import assessment, datasets
from speechlab.defects.assessment import assessor
from speechlab.errors import InputError
from speechlab.phonetics import acoustic_model, normalization, synthesis
from speechlab.weights import get_pretrained_path

SHORT_TEXT = "he spoke with pronounced deliberation startling bobby"


def load_utterance(sample, utterance_id):
    (path,) = sample.glob(f"librispeech/*/*/*/{utterance_id}.flac")
    return audio.load(path)


def assert_same_assessment(actual, expected):
    assert actual.total == expected.total
    pd.testing.assert_frame_equal(actual.phones, expected.phones)


@pytest.fixture
def short_signal(sample):
    """A native speaker's reading of SHORT_TEXT."""
    return load_utterance(sample, "118-47824-0065")


def test_assess_marks_omitted_word(short_signal):
    result = defects.assess(short_signal, SHORT_TEXT.replace("with", "with great"))

    assert list(result.words.status) == ["correct"] * 3 + ["omitted"] + ["correct"] * 4
    assert result.words.loc[3, ["start_s", "end_s", "score"]].isna().all()
    assert "great" not in set(result.phones.word)
    duration_s = result.words.end_s.max() - result.words.start_s.min()
    assert result.words_correct_per_minute == pytest.approx(7 * 60 / duration_s)


def test_assess_scores_words_before_early_stop_as_in_whole_reading(short_signal):
    plain = defects.assess(short_signal, SHORT_TEXT)

    result = defects.assess(
        short_signal, f"{SHORT_TEXT} and then he left the room without another word"
    )

    assert result.matches_text
    assert list(result.words.status[7:]) == ["not reached"] * 9
    assert_same_assessment(result, plain)


def test_assess_ignores_trailing_speech(sample, short_signal):
    plain = defects.assess(short_signal, SHORT_TEXT)
    other_voice = load_utterance(sample, "2416-152139-0009")[:80_000]

    result = defects.assess(np.append(short_signal, other_voice), SHORT_TEXT)

    assert result.total == pytest.approx(plain.total, abs=0.2)
    assert result.words.end_s.max() == pytest.approx(plain.words.end_s.max(), abs=0.1)
    assert list(result.extra_speech.kind) == ["other speech"]


def test_assess_counts_word_said_three_times(short_signal):
    plain = defects.assess(short_signal, SHORT_TEXT)
    start, end = (RATE * plain.words.loc[3, ["start_s", "end_s"]]).astype(int)
    repeats = np.tile(np.pad(short_signal[start:end], (0, 2000)), 2)

    result = defects.assess(np.insert(short_signal, start, repeats), SHORT_TEXT)

    assert list(result.words.status) == ["correct"] * 3 + ["repeated"] + ["correct"] * 3
    assert result.counts == plain.counts | {"repetitions": 2}
    assert result.fluency < plain.fluency


def test_assess_scores_and_marks_other_text(short_signal):
    result = defects.assess(short_signal, "purple monkeys juggle fresh cheese")

    assert not result.matches_text
    assert result.total < defects.assess(short_signal, SHORT_TEXT).total - 3
    assert result.words.score.notna().all()


def test_assess_gives_no_score_to_fricative_in_telephone_speech(short_signal):
    wideband = defects.assess(short_signal, SHORT_TEXT)

    result = defects.assess(augmentation.limit_bandwidth(short_signal), SHORT_TEXT)

    assert wideband.words.confident.all()
    assert list(result.phones.score.isna()) == list(result.phones.phone.isin(["S", "TH"]))
    confident = result.words.set_index("word").confident
    assert list(confident[["spoke", "deliberation", "startling"]]) == [False, True, False]


@pytest.mark.parametrize(
    ("word", "minimal_pair", "phone"), [("spoke", "spote", "T"), ("bobby", "dobby", "D")]
)
def test_assess_flags_close_substitution(short_signal, word, minimal_pair, phone):
    phones = defects.assess(short_signal, SHORT_TEXT.replace(word, minimal_pair)).phones

    assert phone in set(phones.phone[(phones.heard != "") & (phones.word == minimal_pair)])


def test_assess_finds_and_names_substituted_phone():
    correct_signal, _, substituted_signal = datasets.simulate_substitution(seed=0)

    correct = defects.assess(correct_signal, datasets.EXAMPLE_TEXT, check=False)
    substituted = defects.assess(substituted_signal, datasets.EXAMPLE_TEXT, check=False)

    score_drops = correct.phones.score - substituted.phones.score
    assert score_drops.groupby(correct.phones.phone).mean().idxmax() == "EH"
    assert assessment.summarize_missed_phones(substituted.phones).heard.EH == "IY"
    assert substituted.total < correct.total


def test_assess_orders_phones_and_ignores_gain(reading):
    signal, text = reading

    result = defects.assess(signal, text)
    quiet_result = defects.assess(signal / 30, f"{text.title()}!")

    assert list(result.words.word) == normalization.split_words(text)
    times_s = result.phones[["start_s", "end_s"]].to_numpy().ravel()
    assert (np.diff([0, *times_s, len(signal) / RATE]) >= 0).all()
    np.testing.assert_allclose(result.phones.score, quiet_result.phones.score, atol=0.01)


def test_assess_lowers_fluency_for_pauses(reading):
    signal, text = reading
    fluent = defects.assess(signal, text)
    words = np.split(signal, (RATE * fluent.words.end_s[:-1]).astype(int))

    halting = defects.assess(np.concatenate([np.pad(word, (0, 9000)) for word in words]), text)

    assert halting.fluency < fluent.fluency - 1


def test_assess_reads_amount_in_digits(sample):
    signal = load_utterance(sample, "460-172359-0054")[147_360:]
    prefix = "with a bunch of mining scrip in his hand that was worth "

    result = defects.assess(signal, prefix + "$40,000.")

    assert_same_assessment(result, defects.assess(signal, prefix + "forty thousand dollars"))
    assert assessment.summarize_missed_phones(result.phones).empty


@pytest.mark.parametrize(
    "typed_text",
    [
        "He spoke with pronounced délibération startling Bobby",
        "He spoke with pronounced deliberation (laughs) startling Bobby",
    ],
)
def test_assess_ignores_accents_and_notes(sample, typed_text):
    signal = load_utterance(sample, "118-47824-0065")

    expected = defects.assess(signal, "He spoke with pronounced deliberation startling Bobby")

    assert_same_assessment(defects.assess(signal, typed_text), expected)


@pytest.mark.parametrize(
    "spoken_text",
    ["on may tenth eighteen fifty one", "on the tenth of may eighteen hundred and fifty one"],
)
def test_assess_accepts_each_reading_of_date(spoken_text, rng):
    signal = synthesis.synthesize_text(spoken_text, synthesis.Voice(), rng)

    result = defects.assess(signal, "On May 10, 1851", check=False)

    assert " ".join(result.words.word) == spoken_text


def test_assess_refuses_unusable_input(reading):
    signal, text = reading
    cases = [
        (signal, "", "no English words"),
        (signal, "[noise]", "no English words"),
        (signal, np.nan, "no English words"),
        (signal[:800], text, "like speech|too short"),
        (np.zeros(RATE), text, "silent"),
        (np.append(signal, np.nan), text, "NaN"),
        (np.stack([signal, signal]), text, "one channel"),
        (np.resize(signal, (assessment.MAX_DURATION_S + 1) * RATE), text, "longer than"),
    ]
    for case_signal, case_text, message in cases:
        with pytest.raises(InputError, match=message):
            defects.assess(case_signal, case_text)


@pytest.mark.parametrize("text", ["see", "a", "we call it a bear today"])
def test_assess_refuses_non_speech(non_speech_signals, text):
    for signal in non_speech_signals.values():
        with pytest.raises(InputError, match="like speech"):
            defects.assess(signal, text)


@pytest.mark.parametrize("frame_count", [7, 1536, 1601])
def test_compute_logits_in_blocks_equals_one_pass(frame_count, rng):
    log_mel = rng.normal(size=(frame_count, 40)).astype(np.float32)

    logits = assessor.compute_logits_in_blocks(log_mel)

    np.testing.assert_allclose(logits, acoustic_model.compute_logits(log_mel), atol=1e-3)


def test_assess_is_small_and_imports_no_keras():
    paths = map(get_pretrained_path, ["assessor", acoustic_model.PRETRAINED_NAME])
    code = "import sys; from speechlab.defects import assess; sys.exit('keras' in sys.modules)"

    assert sum(path.stat().st_size for path in paths) < 10e6
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
