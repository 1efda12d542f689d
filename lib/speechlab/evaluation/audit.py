"""Cross-validation by speaker, and an audit of the confounders that could explain a score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation import confounders, duplicates, intervals, learners
from speechlab.evaluation.confounders import COVARIATES, AuditWarning, conditions, matching
from speechlab.evaluation.cross_validation import (
    Learner,
    assign_group_folds,
    cross_validate_by_group,
)
from speechlab.evaluation.intervals import MIN_GROUP_COUNT, Estimate
from speechlab.evaluation.predictions import Predictions
from speechlab.progress import show_progress

# A class with one of these labels is ordered first, as the negative class.
NEGATIVE_LABELS = ("negative", "healthy", "typical", "control", "normal")
# The sentence with which a report states what the audit cannot detect.
LIMITATIONS = (
    "The audit cannot rule out a difference between the classes that is not in the table and "
    "leaves the pauses unchanged, such as the microphone, its distance or a face mask, and it "
    "often misses one person who is recorded under two speaker ids."
)

# A warning is given if the lower bound of a nuisance model's AUC exceeds these.
_SINGLE_VARIABLE_MIN_AUC = 0.5
_COMBINED_VARIABLES_MIN_AUC = 0.6
_CONDITION_NAMES = (*conditions.UNITS, "format")
# The columns of `Audit.circumstances` that are recording conditions.
CONDITION_COLUMNS = (*_CONDITION_NAMES, "sample_rate", "duration")


def prepare(
    recordings: Recordings, *, one_file_per_person: bool = False, compare_voices: bool = True
) -> Recordings:
    """Check for labels and speakers, and keep duplicates on one side of every split.

    Identical audio is skipped, and other copies share a ``copy_id``. Speakers who have a recording
    or a voice in common get one ``speaker`` id. Each pair is added to ``duplicate_pairs``.

    Parameters
    ----------
    recordings : Recordings
        Modified in place. Call this before extracting features.
    one_file_per_person : bool, default=False
        If there is no ``speaker`` column, treat each file as a different speaker.
    compare_voices : bool, default=True
        Search for one voice under several ids. The ids of a public corpus are used as published.

    Returns
    -------
    recordings : Recordings
        The same object.

    Raises
    ------
    InputError
        If the labels or the speakers are unknown.
    """
    layout_hint = (
        "Use a table with path, speaker and label columns, or directories LABEL/SPEAKER/file."
    )
    recordings.require_column("label", layout_hint)
    if one_file_per_person and "speaker" not in recordings.table:
        recordings.table["speaker"] = recordings.table.index
    recordings.require_column(
        "speaker",
        "Without it one person could be in both training and test data, which inflates every "
        f"score. {layout_hint} If each file is a different person, set one_file_per_person=true.",
    )
    duplicates.merge_copies(recordings)
    if compare_voices and not recordings.public:
        duplicates.merge_matching_voices(recordings)
    return recordings


def require_apart(training: Recordings, test: Recordings) -> None:
    """Check that a training and a test corpus have no recording in common.

    Parameters
    ----------
    training, test : Recordings

    Raises
    ------
    InputError
        If a recording of `test` is also in `training`, in any encoding.
    """
    copy_ids = duplicates.compute_copy_ids(training, test)
    training_ids, test_ids = np.split(copy_ids, [len(training)])
    shared_names = test.table.index[np.isin(test_ids, training_ids)]
    if len(shared_names):
        raise InputError(
            f"{len(shared_names)} recordings of {test.name}, such as {shared_names[0]}, are also "
            f"in {training.name}. A model would be tested on its training data."
        )


def has_enough_speakers(recordings: Recordings, folds: int) -> bool:
    """Test whether there are two classes or more, each large enough for intervals and folds.

    Parameters
    ----------
    recordings : Recordings
    folds : int
        Number of cross-validation folds.

    Returns
    -------
    bool
    """
    speaker_counts = recordings.table.groupby("label").speaker.nunique()
    return len(speaker_counts) > 1 and speaker_counts.min() >= max(MIN_GROUP_COUNT, folds)


def filter_match_columns(recordings: Recordings, names: Sequence[str]) -> list[str]:
    """Remove from `names` the standard covariates, such as age, that `recordings` lacks.

    Parameters
    ----------
    recordings : Recordings
    names : sequence of str
        Variables to match on.

    Returns
    -------
    names : list of str
        Any other unknown name stays, so that `Audit.matched` reports a misspelling.
    """
    return [name for name in names if name in recordings.table or name not in COVARIATES]


class _Confounder(NamedTuple):
    """A nuisance variable, or a set of them, that predicts the label."""

    name: str
    description: str
    auc: Estimate
    matching_columns: pd.DataFrame  # A row per subject.


class Audit:
    """Cross-validation of any learner on one set of recordings, with tests for confounders.

    Model inputs have one row per segment, which may be a whole recording. Predictions are averaged
    from segments to recordings, and from recordings to subjects. A subject is a speaker with one
    label.

    Parameters
    ----------
    recordings : Recordings
        Labeled recordings, after `prepare`.
    folds : int, default=5
        Number of folds of speakers.
    repeats : int, default=3
        Number of cross-validations, each with different folds.
    seed : int, default=0
        Seed for the folds, the matching and the label permutations.
    covariates : sequence of str, default=COVARIATES
        Columns that get a baseline of their own, where they exist and vary.

    Attributes
    ----------
    classes : list of str
        The labels, with a negative one such as "healthy" first.
    table : DataFrame
        The speaker, label and covariates of each recording.
    subjects : DataFrame
        The same columns for each subject.
    """

    def __init__(
        self,
        recordings: Recordings,
        *,
        folds: int = 5,
        repeats: int = 3,
        seed: int = 0,
        covariates: Sequence[str] = COVARIATES,
    ) -> None:
        recordings.require_column("speaker", "Cross-validation needs it to keep speakers apart.")
        speaker_counts = recordings.table.groupby("label").speaker.nunique()
        if len(speaker_counts) < 2:
            raise InputError(
                f"Every recording of {recordings.name} is labeled {speaker_counts.index[0]!r}. "
                "Two classes are needed."
            )
        if speaker_counts.min() < folds:
            raise InputError(
                f"In {recordings.name}, the class {speaker_counts.idxmin()!r} has "
                f"{speaker_counts.min()} speakers, fewer than the {folds} folds. Add speakers, "
                "drop the class, or lower `folds`."
            )

        self.recordings = recordings
        self.folds = folds
        self.repeats = repeats
        self.seed = seed
        self.classes: list[str] = sorted(
            speaker_counts.index, key=lambda label: (label not in NEGATIVE_LABELS, label)
        )
        covariate_table = confounders.get_covariates(recordings, covariates)
        self.covariates = list(covariate_table)
        self.table = recordings.table[["speaker", "label"]].assign(**covariate_table)
        rows_by_subject = self.table.groupby(["speaker", "label"], as_index=False)
        self.subjects = rows_by_subject.first()
        self._subject_indices = rows_by_subject.ngroup()

    def get_targets(self, recording_ids: ArrayLike) -> tuple[NDArray, NDArray]:
        """Get the arguments `y` and `groups` of a learner.

        Parameters
        ----------
        recording_ids : array-like of shape (n_segments,)
            The name of each segment's recording.

        Returns
        -------
        y : ndarray of shape (n_segments,)
            Indices into `classes`.
        groups : ndarray of shape (n_segments,)
            Speaker identifiers.
        """
        rows = self.table.loc[np.asarray(recording_ids)]
        return pd.Index(self.classes).get_indexer(rows.label), rows.speaker.to_numpy()

    def pool_predictions(self, probabilities: NDArray, recording_ids: ArrayLike) -> Predictions:
        """Average probabilities over each recording's segments, and each subject's recordings.

        Parameters
        ----------
        probabilities : ndarray of shape (n_repeats, n_segments, n_classes)
        recording_ids : array-like of shape (n_segments,)
            The name of each segment's recording.

        Returns
        -------
        predictions : Predictions
        """
        subject_means = []
        for repeat in probabilities:
            recording_means = pd.DataFrame(repeat).groupby(np.asarray(recording_ids)).mean()
            subject_indices = self._subject_indices[recording_means.index]
            subject_means.append(recording_means.groupby(subject_indices).mean())
        subjects = self.subjects.loc[subject_means[0].index]
        return Predictions(subjects, self.classes, np.stack(subject_means))

    def by_person(
        self, learner: Learner, X: Any, recording_ids: ArrayLike | None = None, *, repeats: int = 0
    ) -> Predictions:
        """Generate cross-validated predictions, with repeated stratified folds of speakers.

        Every learner gets the same folds, so their scores can be compared in pairs.

        Parameters
        ----------
        learner : callable
            A function ``(X, y, groups) -> predictor``, as in `learners`.
        X : DataFrame or ndarray of shape (n_segments, ...)
            Model inputs.
        recording_ids : array-like of shape (n_segments,), optional
            The name of each row's recording. By default, the index of `X`.
        repeats : int, optional
            Number of cross-validations, if not the audit's own.

        Returns
        -------
        predictions : Predictions
        """
        recording_ids = np.asarray(X.index if recording_ids is None else recording_ids)
        y, groups = self.get_targets(recording_ids)
        table_rows = self.table.index.get_indexer(recording_ids)
        probabilities = []
        for repeat in range(repeats or self.repeats):
            recording_folds = assign_group_folds(
                self.table.label,
                self.table.speaker,
                n_splits=self.folds,
                random_state=self.seed + repeat,
            )
            fold_indices = recording_folds[table_rows]
            probabilities.append(self._cross_validate(learner, X, y, groups, fold_indices))
        return self.pool_predictions(np.stack(probabilities), recording_ids)

    def cross_validate_by_segment(
        self, learner: Learner, X: Any, recording_ids: ArrayLike | None = None
    ) -> Predictions:
        """Cross-validate with random folds of segments, to show how much speaker leakage inflates.

        Parameters
        ----------
        learner, X, recording_ids
            As in `by_person`.

        Returns
        -------
        predictions : Predictions
            With ``has_speaker_leakage=True``, because test speakers are in the training data.
        """
        recording_ids = np.asarray(X.index if recording_ids is None else recording_ids)
        y, _ = self.get_targets(recording_ids)
        segment_ids = np.arange(len(y))
        fold_indices = assign_group_folds(
            y, segment_ids, n_splits=self.folds, random_state=self.seed
        )
        probabilities = self._cross_validate(learner, X, y, segment_ids, fold_indices)
        predictions = self.pool_predictions(probabilities[np.newaxis], recording_ids)
        return replace(predictions, has_speaker_leakage=True)

    def shuffled_labels(
        self,
        learner: Learner,
        X: Any,
        recording_ids: ArrayLike | None = None,
        *,
        permutation_index: int = 0,
    ) -> Predictions:
        """Cross-validate once with the labels permuted among subjects, as a negative control.

        Parameters
        ----------
        learner, X, recording_ids
            As in `by_person`.
        permutation_index : int, default=0
            Selects the permutation.

        Returns
        -------
        predictions : Predictions
            Scored against the permuted labels.
        """
        rng = np.random.default_rng([self.seed, permutation_index])
        labels = rng.permutation(self.subjects.label)[self._subject_indices]
        recordings = self.recordings.subset(self.table.index).assign_labels(labels)
        audit = Audit(recordings, folds=self.folds, repeats=1, seed=self.seed, covariates=())
        return audit.by_person(learner, X, recording_ids)

    def run_permutation_test(
        self,
        learner: Learner,
        X: Any,
        recording_ids: ArrayLike | None = None,
        *,
        permutation_count: int,
        metric: str,
    ) -> tuple[Estimate, float]:
        """Test a cross-validated score against refits with permuted labels.

        Parameters
        ----------
        learner, X, recording_ids
            As in `by_person`.
        permutation_count : int
            Number of refits. The smallest p-value is ``1 / (permutation_count + 1)``.
        metric : str
            As in `Predictions.score`.

        Returns
        -------
        chance_score : Estimate
            The mean and the central 95% of the scores with permuted labels.
        p_value : float
        """
        observed_score = self.by_person(learner, X, recording_ids, repeats=1).score(metric).value
        chance_scores = []
        for index in show_progress(range(permutation_count), "Shuffling labels"):
            predictions = self.shuffled_labels(learner, X, recording_ids, permutation_index=index)
            chance_scores.append(predictions.score(metric).value)

        low, high = np.percentile(chance_scores, intervals.INTERVAL_PERCENTILES).tolist()
        exceeding_count = sum(score >= observed_score for score in chance_scores)
        p_value = (1 + exceeding_count) / (1 + permutation_count)
        return Estimate(float(np.mean(chance_scores)), low, high), p_value

    @cached_property
    def circumstances(self) -> pd.DataFrame:
        """The nuisance variables that vary, with a row per recording.

        They are the covariates, the setting, the recording conditions and the pause spectrum.
        """
        return confounders.collect_nuisance_variables(self.recordings, self.table[self.covariates])

    def covariates_alone(self) -> dict[str, Predictions]:
        """Predict the label from each covariate, and from their combinations, without audio.

        Returns
        -------
        baselines : dict of str to Predictions
        """
        learner = learners.logistic(c=1.0)
        return {
            name: (
                self._predict_from_variable(self.table[name])
                if len(columns) == 1
                else self.by_person(learner, self.table[columns])
            )
            for name, columns in confounders.make_covariate_sets(self.covariates).items()
        }

    def conditions_alone(self) -> dict[str, Predictions]:
        """Predict the label from the recording conditions, and from the spectrum of the pauses.

        Returns
        -------
        baselines : dict of str to Predictions
            The keys "recording conditions" and "pauses", where those vary.
        """
        baselines = {}
        condition_table = self.circumstances.filter(CONDITION_COLUMNS)
        if not condition_table.empty:
            forest = learners.make_forest(self.seed, min_leaf_size=3, tree_count=30)
            baselines["recording conditions"] = self.by_person(forest, condition_table, repeats=1)
        pause_table = self.circumstances.filter(conditions.PAUSE_COLUMNS)
        if not pause_table.empty:
            baselines["pauses"] = self.by_person(learners.logistic(c=1.0), pause_table, repeats=1)
        return baselines

    def matched(self, predictions: Predictions, on: Sequence[str]) -> Predictions | None:
        """Select subjects so that the classes are balanced on some variables. Nothing is refitted.

        Parameters
        ----------
        predictions : Predictions
            From this audit.
        on : sequence of str
            Columns of the recordings' table, or recording conditions.

        Returns
        -------
        predictions : Predictions or None
            None if fewer than five subjects per class can be matched, or if nothing in `on` varies.

        Raises
        ------
        InputError
            If a name in `on` is unknown. See `filter_match_columns` for optional covariates.
        """
        return self._match(predictions, self.get_subject_variables(predictions.subjects, on))

    def balance(self, predictions: Predictions, on: Sequence[str]) -> pd.Series:
        """Compute how far the classes of `predictions` differ on some variables.

        Parameters
        ----------
        predictions, on
            As in `matched`.

        Returns
        -------
        differences : Series
            Each variable's largest difference between two class means, in standard deviations.
        """
        variables = self.get_subject_variables(predictions.subjects, on)
        subjects = variables.assign(label=predictions.subjects.label)
        return matching.compute_imbalance(subjects, list(variables))

    def get_subject_variables(self, subjects: pd.DataFrame, on: Sequence[str]) -> pd.DataFrame:
        """Get each subject's value of some variables, omitting constant ones.

        Parameters
        ----------
        subjects : DataFrame
            Rows of the attribute `subjects`.
        on : sequence of str
            As in `matched`.

        Returns
        -------
        variables : DataFrame of shape (n_subjects, n_variables)
            Dates are in days.
        """
        table = self.recordings.table
        valid_names = [name for name in table if name not in ("path", "speaker", "label")]
        valid_names += _CONDITION_NAMES
        for name in on:
            if name not in valid_names:
                raise InputError(
                    f"Cannot match on {name!r}: it is not a column of the table or a recording "
                    f"condition. Choose from: {', '.join(valid_names)}."
                )

        variables = confounders.get_covariates(self.recordings, on).reindex(self.table.index)
        if condition_names := [name for name in on if name not in table]:
            variables = variables.join(self.circumstances.filter(condition_names))
        variables = confounders.pool_by_group(variables, self._subject_indices)
        # A covariate keeps the value that it has in `subjects`.
        variables = variables.drop(columns=self.covariates, errors="ignore")
        return subjects.assign(**variables).filter(dict.fromkeys(on))

    def warnings(self, predictions: Predictions, metric: str = "auc") -> list[AuditWarning]:
        """Report duplicates, and each nuisance variable that could explain a model's score.

        Parameters
        ----------
        predictions : Predictions
            The model's predictions, from this audit.
        metric : str, default="auc"
            The score that each warning gives for all subjects and for matched ones.

        Returns
        -------
        warnings : list of AuditWarning
            What no warning can cover is stated in `LIMITATIONS`.
        """
        warnings = duplicates.make_warnings(self.recordings)
        score = predictions.score(metric).value
        metric_title = "AUC" if metric == "auc" else metric.replace("_", " ")
        for confounder in self._find_confounders():
            text = (
                f"{confounder.description} alone predicts the label, with an AUC of "
                f"{confounder.auc:.2f}. "
            )
            matched = self._match(predictions, confounder.matching_columns)
            if matched is None:
                text += (
                    f"Too few people can be matched on it, so the model's {metric_title} of "
                    f"{score:.2f} may come from this alone."
                )
            else:
                text += (
                    f"Among {len(matched.subjects)} people matched on it, the model's "
                    f"{metric_title} goes from {score:.2f} to {matched.score(metric):.2f}."
                )
            warnings.append(AuditWarning(confounder.name, text))
        return warnings

    def _cross_validate(
        self, learner: Learner, X: Any, y: NDArray, groups: NDArray, fold_indices: NDArray
    ) -> NDArray:
        """Check that every training fold has every class, and compute out-of-fold probabilities."""
        for class_index in range(y.max() + 1):
            if len(set(fold_indices[y == class_index])) < 2:
                raise InputError(
                    f"The class {self.classes[class_index]!r} has too few speakers of its own to "
                    f"be in every training fold with folds={self.folds}."
                )
        return cross_validate_by_group(learner, X, y, groups, fold_indices)

    def _predict_from_variable(self, values: pd.Series) -> Predictions:
        """Cross-validate a logistic regression on one variable's ranks or categories."""
        if values.dtype.kind in "fi":
            values = values.rank()
        return self.by_person(learners.logistic(c=1.0), values.to_frame())

    def _find_confounders(self) -> Iterator[_Confounder]:
        """Find the single nuisance variables, and then the sets of them, that predict the label."""
        variables = self.circumstances.drop(columns=conditions.PAUSE_COLUMNS, errors="ignore")
        subject_variables = confounders.pool_by_group(variables, self._subject_indices)
        labels = self.subjects.label
        for name in confounders.find_associated_columns(subject_variables, labels):
            auc = self._predict_from_variable(variables[name]).score("auc")
            if auc.low > _SINGLE_VARIABLE_MIN_AUC:
                description = confounders.describe_variable(name)
                description += confounders.format_class_means(name, subject_variables[name], labels)
                yield _Confounder(name, description, auc, subject_variables[[name]])

        for name, baseline in self.conditions_alone().items():
            auc = baseline.score("auc")
            if auc.low > _COMBINED_VARIABLES_MIN_AUC:
                # The probabilities are propensity scores. The first class's is redundant.
                propensities = pd.DataFrame(
                    baseline.probabilities[0, :, 1:], baseline.subjects.index
                )
                description = confounders.describe_variable(name)
                yield _Confounder(name, description, auc, propensities.rename(columns=str))

    def _match(self, predictions: Predictions, variables: pd.DataFrame) -> Predictions | None:
        """Select the subjects matched on all `variables`, or None if there are too few."""
        if variables.empty:
            return None
        subjects = predictions.subjects[["label"]].join(variables)
        is_matched = matching.match_subjects(subjects, list(variables), seed=self.seed)
        if is_matched.sum() < MIN_GROUP_COUNT * len(predictions.classes):
            return None
        return predictions.subset(is_matched)
