"""Random sentences, and a simulated corpus of several voices that read them."""

import numpy as np

from speechlab.corpora import Recordings
from speechlab.phonetics.synthesis import Voice, synthesize_text

_WORDS_BY_POSITION = (
    "seven four three nine many five twelve some".split(),
    "red small yellow quiet sharp green heavy rusty thirsty brown".split(),
    "sailors rabbits teachers horses children spiders farmers lions sisters robots".split(),
    "carry share follow wash choose paint sell measure borrow push".split(),
    "shoes roses baskets chairs letters pictures boats oranges glasses wheels".split(),
)


def generate_sentences(count: int, rng: np.random.Generator) -> list[str]:
    """Generate distinct five-word sentences, which share words as real sentences do.

    Parameters
    ----------
    count : int
        Number of sentences.
    rng : numpy.random.Generator

    Returns
    -------
    sentences : list of str
    """
    choice_counts = [len(words) for words in _WORDS_BY_POSITION]
    sentence_indices = rng.choice(np.prod(choice_counts), count, replace=False)
    word_indices = np.column_stack(np.unravel_index(sentence_indices, choice_counts))
    return [
        " ".join(words[index] for words, index in zip(_WORDS_BY_POSITION, indices, strict=True))
        for indices in word_indices
    ]


def simulate_readings(*, voice_count: int, sentence_count: int, seed: int) -> Recordings:
    """Synthesize a corpus in which every voice reads the same sentences.

    Parameters
    ----------
    voice_count, sentence_count : int
    seed : int

    Returns
    -------
    recordings : Recordings
        With the columns ``speaker``, ``text``, and ``label``, which identifies the sentence.
    """
    rng = np.random.default_rng(seed)
    sentences = generate_sentences(sentence_count, rng)
    voices = [Voice.random(rng) for _ in range(voice_count)]

    rows = []
    for voice_number, voice in enumerate(voices, start=1):
        speaker = f"voice{voice_number:02}"
        for sentence_number, sentence in enumerate(sentences, start=1):
            label = f"sentence{sentence_number:02}"
            rows.append(
                {
                    "name": f"{speaker}-{label}",
                    "speaker": speaker,
                    "label": label,
                    "text": sentence,
                    "signal": synthesize_text(sentence, voice, rng),
                }
            )
    return Recordings.from_simulation(rows)
