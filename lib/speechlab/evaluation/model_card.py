"""The model card that is stored with a trained model, and accompanies each of its results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation.confounders import AuditWarning
from speechlab.evaluation.intervals import Estimate

RESEARCH_NOTICE = "These scores are for research, not diagnosis."


@dataclass(frozen=True)
class ModelCard:
    """A model's training data, held-out scores and audit warnings.

    Attributes
    ----------
    trained_on : str
        A description of the training data that is safe to share.
    scores : mapping of str to Estimate
        Scores on held-out speakers, each named as in a sentence ("the CNN's AUC").
    chance : float
        The score of a model that guesses.
    warnings : tuple of str
        The audit's warnings.
    depends_on : mapping of str to str
        The fingerprint of each pretrained network whose output the model reads.
    simulated : bool
        Whether the training data was simulated.
    """

    trained_on: str
    scores: Mapping[str, Estimate] = field(default_factory=dict)
    chance: float = 0.5
    warnings: tuple[str, ...] = ()
    depends_on: Mapping[str, str] = field(default_factory=dict)
    simulated: bool = False

    @classmethod
    def from_recordings(
        cls,
        recordings: Recordings,
        scores: Mapping[str, Estimate],
        *,
        chance: float = 0.5,
        warnings: Iterable[AuditWarning] = (),
        depends_on: Mapping[str, str] | None = None,
    ) -> Self:
        """Create the card of a model that was trained on `recordings`.

        Parameters
        ----------
        recordings : Recordings
            The training data. It is named only if it is a public corpus.
        scores, chance, depends_on
            As the attributes.
        warnings : iterable of AuditWarning, default=()
            The audit's warnings.

        Returns
        -------
        card : ModelCard
        """
        if recordings.simulated:
            trained_on = "simulated speech"
        elif recordings.public:
            trained_on = recordings.name
        else:
            trained_on = "private recordings"
        texts = tuple(warning.text for warning in warnings)
        return cls(trained_on, scores, chance, texts, depends_on or {}, recordings.simulated)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        """Read the card from the metadata of a model file of any release."""
        metadata = _upgrade_metadata(metadata)
        return cls(
            trained_on=metadata["trained_on"],
            scores={name: Estimate(*numbers) for name, numbers in metadata["scores"].items()},
            chance=metadata["chance"],
            warnings=tuple(metadata["warnings"]),
            depends_on=metadata["depends_on"],
            simulated=metadata["simulated"],
        )

    def to_metadata(self) -> dict[str, Any]:
        """Convert the card to the JSON keys that a model file stores."""
        return {
            "trained_on": self.trained_on,
            "scores": {name: [s.value, s.low, s.high] for name, s in self.scores.items()},
            "chance": self.chance,
            "warnings": list(self.warnings),
            "depends_on": dict(self.depends_on),
            "simulated": self.simulated,
        }

    def add_warning(self, text: str) -> Self:
        """Return a copy of the card with `text` as a further warning."""
        return replace(self, warnings=(*self.warnings, text))

    def check_dependency(self, network: str, fingerprint: str) -> None:
        """Raise InputError if the model was trained with another version of `network`."""
        expected = self.depends_on.get(network, fingerprint)
        if expected != fingerprint:
            raise InputError(
                f"This model was trained with another {network} ({expected}, not {fingerprint}), "
                "so its scores would be wrong. Use that one, or train the model again."
            )

    def format_scores(self) -> str:
        """Format the held-out scores and the chance level as sentences.

        Returns
        -------
        str
        """
        if not self.scores:
            return (
                "This model holds no held-out score, so it may be no better than chance. "
                "Train it again."
            )
        scores = "; ".join(f"{name} is {score:.2f}" for name, score in self.scores.items())
        return f"On held-out people, {scores}. Chance is {self.chance:.2f}."

    def list_warnings(self) -> list[str]:
        """List the stored warnings, after any about weak scores or simulated training data."""
        warnings = []
        for name, score in self.scores.items():
            is_above_chance = score.low > self.chance
            if not is_above_chance:
                warnings.append(f"Do not rely on it: {name} is not clearly above chance.")
        if self.simulated:
            warnings.append(
                "It was trained on simulated speech, and says nothing about real people."
            )
        return [*warnings, *self.warnings]

    def add_columns(self, results: pd.DataFrame) -> pd.DataFrame:
        """Return `results` with the card on every row, so that no row is copied without it."""
        return results.assign(
            trained_on=self.trained_on,
            held_out=self.format_scores(),
            warnings=" ".join(self.list_warnings()),
        )

    def __str__(self) -> str:
        summary = f"Trained on {self.trained_on}. {self.format_scores()}"
        warnings = [f"Warning: {text}" for text in self.list_warnings()]
        return "\n".join([summary, *warnings, RESEARCH_NOTICE])


def _upgrade_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Add the keys that earlier releases did not store.

    0.2.0 stored only ``trained_on``, and up to 0.3.0 a simulation was marked only by its value.
    """
    defaults = {
        "scores": {},
        "chance": 0.5,
        "warnings": [],
        "depends_on": {},
        "simulated": metadata["trained_on"] == "simulated speech",
    }
    return {**defaults, **metadata}
