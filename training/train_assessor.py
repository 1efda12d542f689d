"""Train the models behind `defects.assess`: python training/train_assessor.py DIRECTORY

The training speakers are divided into six folds, of which the first is for validation. Each
acoustic model in ADAPTATIONS is adapted without that fold and one other. The later stages are
trained on a model's outputs for its held-out folds, so they see it only as it behaves on new
speakers. The test speakers give the model card's scores, and nothing else.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from assessor import data
from assessor.adaptation import adapt_acoustic_model
from assessor.data import VALIDATION_FOLD, RatedReading
from assessor.detector_training import fit_match_weights, train_substitution_detector
from assessor.held_out import HeldOutData, add_held_out_data
from assessor.regressor_training import train_regressor
from speechlab import corpora
from speechlab.corpora import Recordings
from speechlab.defects import experiment
from speechlab.defects.assessment import Assessor, assess_recordings
from speechlab.evaluation.model_card import ModelCard
from speechlab.phonetics import acoustic_model
from speechlab.phonetics.acoustic_model import Weights
from speechlab.storage.arrays import load_arrays, save_arrays
from speechlab.weights import get_pretrained_path


class AdaptationConfig(NamedTuple):
    """The settings of one acoustic model. With `use_teacher`, it also imitates Whisper."""

    held_out_fold: int
    step_count: int
    use_teacher: bool


ADAPTATIONS = (AdaptationConfig(held_out_fold=1, step_count=1600, use_teacher=True),)
NATIVE_READING_COUNT = 300
_ACOUSTIC_MODEL_KIND = "adapted acoustic model"


def adapt_acoustic_models(
    training: Recordings, native_readings: list[RatedReading], directory: Path
) -> list[Weights]:
    """Adapt and save each acoustic model that `directory` lacks, and return all of them."""
    fold_indices = data.assign_folds(training)
    models: list[Weights] = []
    for held_out_fold, step_count, use_teacher in ADAPTATIONS:
        path = directory / f"fold{held_out_fold}_steps{step_count}.npz"
        if not path.exists():
            is_held_out = fold_indices.isin([VALIDATION_FOLD, held_out_fold])
            readings = data.load_learner_readings(training.subset(~is_held_out))
            weights = adapt_acoustic_model(
                [*readings.values(), *native_readings],
                step_count=step_count,
                use_teacher=use_teacher,
                seed=held_out_fold,
            )
            save_arrays(path, weights, {}, kind=_ACOUSTIC_MODEL_KIND)
        weights, _ = load_arrays(path, kind=_ACOUSTIC_MODEL_KIND)
        models.append(weights)
    return models


def train_assessor(training: Recordings, acoustic_models: list[Weights]) -> Assessor:
    """Train the regressor, the substitution detector and the check of the text."""
    fold_indices = data.assign_folds(training)
    held_out_data = HeldOutData()
    for (held_out_fold, _, _), weights in zip(ADAPTATIONS, acoustic_models, strict=True):
        held_out = training.subset(fold_indices.isin([VALIDATION_FOLD, held_out_fold]))
        add_held_out_data(held_out_data, weights, held_out, seed=held_out_fold)

    card = ModelCard(
        "speechocean762",
        chance=0,
        warnings=("It has learnt from learners of English, and has not been tested on patients.",),
        depends_on={"recogniser": acoustic_model.get_pretrained_hash()},
    )
    return Assessor(
        acoustic_models,
        train_regressor(held_out_data.examples),
        train_substitution_detector(held_out_data.phone_examples),
        fit_match_weights(held_out_data.true_text_features, held_out_data.false_text_features),
        card,
    )


def add_test_scores(assessor: Assessor, test: Recordings) -> Assessor:
    """Print the agreement with the experts on `test`, and record it on the model card."""
    assessments = assess_recordings(test, partial(assessor.assess, check=False))
    pairs = experiment.join_expert_ratings(assessments, test)
    correlations = experiment.correlate_with_experts(pairs)
    print(correlations)
    scores = {
        "its correlation with experts for phones": correlations["everyone", "phones"],
        "that for words": correlations["everyone", "words"],
        "that for sentences": correlations["everyone", "sentences"],
        "that for children's sentences alone": correlations["children", "sentences"],
    }
    return replace(assessor, card=replace(assessor.card, scores=scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="keeps the adapted models for a later run")
    arguments = parser.parse_args()

    corpus = corpora.listing("speechocean")
    training = corpus.select_split("train")
    native_readings = data.load_native_readings(NATIVE_READING_COUNT)
    models = adapt_acoustic_models(training, native_readings, arguments.directory)
    assessor = train_assessor(training, models)
    add_test_scores(assessor, corpus.select_split("test")).save(get_pretrained_path("assessor"))


if __name__ == "__main__":
    main()
