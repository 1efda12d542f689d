"""eGeMAPS with logistic regression, through the folds and matching of the `open` profiles."""

import opensmile
import pandas as pd

from speechlab import audio, corpora
from speechlab.evaluation import audit, learners

INVERSE_PENALTIES = (0.01, 0.2)


def score_corpus(corpus_name: str, *, match_on: list[str], repeats: int) -> None:
    """Print the cross-validated AUC, for all speakers and for those matched on `match_on`."""
    extractor = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    recordings = audit.prepare(corpora.load(corpus_name))

    def extract_features(name: str) -> pd.Series:
        return extractor.process_signal(recordings.signal(name), audio.RATE).iloc[0]

    X = pd.DataFrame.from_dict(recordings.map(extract_features, corpus_name), orient="index")
    evaluator = audit.Audit(recordings, repeats=repeats)
    candidates = {str(value): learners.logistic(value) for value in INVERSE_PENALTIES}
    predictions = evaluator.by_person(learners.LearnerSelector(candidates), X)
    if len(predictions.classes) > 2:
        predictions = predictions.binarize("healthy", "disordered")
    matched_predictions = evaluator.matched(predictions, match_on)
    matched_auc = matched_predictions and matched_predictions.score("auc")
    print(f"eGeMAPS on {corpus_name}: AUC {predictions.score('auc')}, matched {matched_auc}")


def main() -> None:
    """Score the three health corpora."""
    score_corpus("voiced", match_on=["age", "sex"], repeats=5)
    score_corpus("svd", match_on=["age"], repeats=5)
    score_corpus("coswara", match_on=["date", "age", "sex"], repeats=2)


if __name__ == "__main__":
    main()
