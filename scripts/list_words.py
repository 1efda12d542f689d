"""Write the vocabulary of `recognition`: the most frequent words of CMU Sphinx's English model."""

import re
from pathlib import Path

import pocketsphinx

from speechlab.phonetics.recognition import VOCABULARY_PATH

WORD_COUNT = 10_000
PLAIN_WORD = re.compile(r"[a-z0-9]+(?:'[a-z]+)*")  # no variants, hyphens or periods


def main() -> None:
    model = pocketsphinx.NGramModel.readfile(pocketsphinx.get_model_path("en-us/en-us.lm.bin"))
    dictionary_path = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict"))
    entries = [line.split()[0] for line in dictionary_path.read_text(encoding="utf-8").splitlines()]
    words = [entry for entry in entries if PLAIN_WORD.fullmatch(entry)]
    words.sort(key=lambda word: -model.prob([word]))
    VOCABULARY_PATH.write_text("\n".join(words[:WORD_COUNT]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
