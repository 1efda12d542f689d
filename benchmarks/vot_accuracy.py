"""Score the VOT annotator and the rules of release 0.3.0 on held-out speakers.

It needs the corpora emodb, autovot and deepvot, and prints the table of docs/vot.md.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from speechlab import corpora
from speechlab.evaluation.intervals import proportion
from speechlab.wavegan import validation

CORPORA = ("emodb", "autovot", "deepvot")
LEAST_CONFIDENT_FRACTION = 0.1


def compare_corpus(name: str) -> pd.DataFrame:
    """Pair a corpus's manual VOTs with those of the network and of the rules."""
    recordings = corpora.load(name, labels=())
    pairs = validation.compare_with_reference(recordings)
    return pairs.assign(
        corpus=name,
        speaker=recordings.table.speaker[pairs.index].to_numpy(),
        rules_ms=validation.compare_with_reference(recordings, legacy=True).predicted_ms.to_numpy(),
    ).reset_index()


def score_predictions(predicted_ms: pd.Series, reference_ms: pd.Series) -> dict[str, pd.Series]:
    """Return whether each token meets each criterion. A token without a VOT meets none."""
    errors_ms = (predicted_ms - reference_ms).abs()
    return {
        "has a VOT": predicted_ms.notna(),
        "right sign": np.sign(predicted_ms) == np.sign(reference_ms),
        "within 10 ms": errors_ms <= 10,
        "within 5 ms": errors_ms <= 5,
    }


def print_scores(title: str, pairs: pd.DataFrame) -> None:
    """Print a row for each method, with intervals from resampling tokens."""
    for method, column in {"network": "predicted_ms", "rules": "rules_ms"}.items():
        scores = score_predictions(pairs[column], pairs.reference_ms)
        cells = " | ".join(f"{name} {proportion(hits):.1%}" for name, hits in scores.items())
        print(f"{title} | {len(pairs)} | {method} | {cells}")


def print_calibrated_scores(pairs: pd.DataFrame) -> None:
    """Score the positive VOTs after subtracting each method's median error on the tuning tokens."""
    recordings = corpora.load("deepvot", labels=())
    # Under another name, the tuning tokens are not excluded.
    tuning = replace(
        recordings.subset(~recordings.table.index.isin(pairs.recording)), name="tuning"
    )
    positive_pairs = pairs[pairs.reference_ms > 0].copy()
    for column, legacy in {"predicted_ms": False, "rules_ms": True}.items():
        tuning_pairs = validation.compare_with_reference(tuning, legacy=legacy)
        tuning_pairs = tuning_pairs[tuning_pairs.reference_ms > 0]
        offset_ms = (tuning_pairs.predicted_ms - tuning_pairs.reference_ms).median()
        positive_pairs[column] -= offset_ms
        print(f"The median error of {column} on deepvot's tuning tokens is {offset_ms:.1f} ms.")
    print_scores("deepvot, positive, less that error", positive_pairs)


def main() -> None:
    """Print the scores by corpus and speaker, and how well the confidence predicts errors."""
    pairs = pd.concat(map(compare_corpus, CORPORA), ignore_index=True)
    for (corpus, speaker), speaker_pairs in pairs.groupby(["corpus", "speaker"]):
        print_scores(f"{corpus} {speaker}", speaker_pairs)
    print_scores("emodb", pairs[pairs.corpus == "emodb"])
    deepvot_pairs = pairs[pairs.corpus == "deepvot"]
    print_scores("deepvot, prevoiced", deepvot_pairs[deepvot_pairs.reference_ms < 0])
    print_calibrated_scores(deepvot_pairs)

    # The held-out tokens of deepvot are by the same speaker as those used for tuning.
    held_out = pairs[pairs.corpus != "deepvot"]
    print_scores("emodb and autovot", held_out)
    measured = held_out.dropna(subset="predicted_ms")
    is_error = (measured.predicted_ms - measured.reference_ms).abs() > 10
    ranks = measured.confidence.rank(method="first", pct=True)
    fraction = proportion(ranks[is_error] <= LEAST_CONFIDENT_FRACTION)
    print(f"Of {is_error.sum()} errors, the least confident tenth holds {fraction:.0%}.")
    print(f"The mean confidence is {measured.confidence.mean():.1%}.")


if __name__ == "__main__":
    main()
