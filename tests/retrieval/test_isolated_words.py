import pandas as pd

from speechlab import corpora
from speechlab.retrieval.experiment import isolated_words
from speechlab.retrieval.phrase_search.hasher import load_pretrained_hasher


def test_mark_relevant_requires_match_to_lie_on_its_word():
    targets = pd.DataFrame({"speaker": ["a"], "start_s": [2.0], "end_s": [3.0]})
    matches = pd.DataFrame(
        [("b", 2.0, 3.0), ("a", 2.0, 3.9), ("a", 1.8, 2.1), ("a", 1.9, 2.5), ("a", 2.5, 3.0)],
        columns=["speaker", "start_s", "end_s"],
    )

    is_relevant = isolated_words._mark_relevant(matches, targets)

    assert is_relevant.tolist() == [False, False, False, True, False]


def test_matches_lie_on_arabic_words_between_pauses(sample):
    recordings = corpora.listing(sample / "arabic")

    scores = isolated_words.score_isolated_words(recordings, load_pretrained_hasher(), seed=0)

    assert scores.score().value > 0.85
