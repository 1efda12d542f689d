"""One execution of a notebook. Each method displays a result and records it."""

import os
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from speechlab import corpora
from speechlab.audio import RATE
from speechlab.corpora import Recordings
from speechlab.errors import CheckError
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.verdicts import Rule, VerdictResult, untested
from speechlab.nn import checkpoints
from speechlab.notebook import display, plots, startup
from speechlab.notebook.claims import ClaimEvaluator, ClaimText, load_claims, report_claim
from speechlab.notebook.display import show_table, show_text
from speechlab.notebook.monitor import get_monitor
from speechlab.notebook.provenance import has_audio_outside
from speechlab.notebook.record import Record, expand_intervals, select_metrics
from speechlab.notebook.saving import Destination
from speechlab.notebook.settings import Settings
from speechlab.notebook.wording import describe_mismatch
from speechlab.parameters import profiles, redact_path
from speechlab.parameters.environment import STRICT_VARIABLE
from speechlab.progress import is_interactive
from speechlab.storage import files
from speechlab.storage.arrays import write_atomically

MAX_PLAYER_DURATION_S = 10
RESTART_ADVICE = "choose Kernel > Restart Kernel and Run All Cells"


class Run:
    """The parameters, outputs and results of one execution of a notebook.

    Create it as ``run``, directly after the parameters cell. It validates the parameters, and
    replaces each one that is "auto" with the value in the profile that `data` selects.

    Parameters
    ----------
    study : str
        The study's name, such as "cough".
    namespace : dict
        The notebook's ``globals()``.
    claims : mapping of str to ClaimText, optional
        The paper's claims, by id. By default they are read from the study's ``claims.yaml``.

    Attributes
    ----------
    parameters : dict
        The validated value of each parameter.
    profile : str
        The profile that supplied the "auto" values, such as "demo", "sample" or "own".
    output_directory : Path
        Files written here, such as ``models/NAME.npz``, are saved with the results.
    """

    _settings: Settings
    _record: Record
    _destination: Destination
    _evaluator: ClaimEvaluator

    def __init__(
        self, study: str, namespace: dict[str, Any], claims: Mapping[str, ClaimText] | None = None
    ) -> None:
        previous = namespace.get("run") if isinstance(namespace.get("run"), Run) else None
        self._settings = Settings(study, namespace, previous._settings if previous else None)
        self._history: list[str] = namespace.get("In", [])
        self.parameters = self._settings.values
        self.profile = self._settings.profile
        if any(map(corpora.is_sample_source, self._settings.data_sources)):
            corpora.fetch_sample()

        if previous and previous.parameters == self.parameters:
            self._record = previous._record
            self._destination = previous._destination
            self._evaluator = previous._evaluator
        else:
            self._record = Record(study, self.parameters)
            self._destination = Destination(study, self._settings)
            self._evaluator = ClaimEvaluator(load_claims(study) if claims is None else claims)
            checkpoints.set_reuse(True)
        self.output_directory = self._destination.staging_directory

        self._thread_count = startup.limit_threads()
        startup.hide_warning_paths()
        plots.use_style()
        self._start_time = time.monotonic()
        self._monitor = get_monitor()
        self._monitor.start_run(after_cell=self._settings.refresh_automatic_values)
        for sentence in (*self._settings.describe_misspellings(), self._settings.describe()):
            if sentence:
                show_text(sentence)

    @property
    def simulated(self) -> bool:
        """Whether the main data is simulated."""
        main_data = self._record.main_data
        return main_data is not None and main_data.simulated

    @property
    def own_data(self) -> bool:
        """Whether the main data is the user's own, rather than simulated or an open corpus."""
        main_data = self._record.main_data
        return main_data is not None and not main_data.public

    @property
    def public(self) -> bool:
        """Whether outputs may name files and speakers, because no data is the user's own."""
        data_sets = self._record.data_sets.values()
        return bool(data_sets) and all(recordings.public for recordings in data_sets)

    @property
    def metrics(self) -> dict[str, Estimate]:
        """The recorded metrics, by name."""
        return self._record.metrics

    def register_data(self, recordings: Recordings) -> Recordings:
        """Record a data set that the results depend on, and state its kind, size and credit.

        Parameters
        ----------
        recordings : Recordings
            The first that is registered is the main data.

        Returns
        -------
        recordings : Recordings
            The same object.
        """
        self._monitor.register_result("data", f"{recordings.name} {recordings.source}")
        self._record.add_data(recordings, replace=bool(self._monitor.unclean_reason))
        show_text(self._record.describe_data(recordings), *recordings.notes)
        return recordings

    def get_data_title(self, recordings: Recordings) -> str:
        """Return a title for `recordings` that discloses none of the user's file names.

        Parameters
        ----------
        recordings : Recordings

        Returns
        -------
        title : str
        """
        return self._record.get_title(recordings)

    def record_metric(self, name: str, value: Estimate | float) -> Estimate:
        """Record one entry of the metrics in ``results.json``.

        Parameters
        ----------
        name : str
            The metric's key.
        value : Estimate or float
            A float is recorded without an interval.

        Returns
        -------
        estimate : Estimate
        """
        self._monitor.register_result("metric", name)
        self.metrics[name] = value if isinstance(value, Estimate) else Estimate(float(value))
        return self.metrics[name]

    def record_metrics(
        self,
        metrics: pd.DataFrame | Mapping[str, Estimate | float],
        names: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        """Record several metrics.

        Parameters
        ----------
        metrics : DataFrame or mapping of str to Estimate or float
            A tidy table with the columns ``value`` and, optionally, ``low`` and ``high``; or the
            metrics by name.
        names : mapping of str to mapping, optional
            For a table: each metric's name, and the column values that select its row, as in
            ``{"fused_auc": {"model": "fused", "metric": "auc"}}``. A name that selects no row is
            omitted. By default every row is recorded, under its ``name`` column or its index.
        """
        if isinstance(metrics, pd.DataFrame):
            metrics = select_metrics(metrics, names)
        for name, value in metrics.items():
            self.record_metric(name, value)

    def warn(self, warnings: Iterable[Any], group: str = "") -> None:
        """Show the audit's warnings, and record them for the top of the page.

        Parameters
        ----------
        warnings : iterable
            Objects with the attributes ``kind`` and ``text``.
        group : str, default=""
            A later call with the same group replaces these warnings.
        """
        entries = [{"kind": warning.kind, "text": warning.text} for warning in warnings]
        self._record.warnings[group] = entries
        texts = [entry["text"] for entry in entries]
        show_text(*(texts or ["The audit found nothing to warn of."]))

    def record_findings(self, *sentences: str) -> None:
        """Show and record the sentences that open the page, the main finding first.

        Parameters
        ----------
        *sentences : str
            Empty strings are omitted.
        """
        self._record.findings = [sentence for sentence in sentences if sentence]
        show_text(*self._record.findings)

    def save_table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str = "",
        *,
        max_rows: int = 40,
        digits: int | None = None,
        private: bool = False,
    ) -> None:
        """Save a table as ``tables/NAME.csv``, and show its first rows.

        Parameters
        ----------
        name : str
            The file's stem.
        table : DataFrame
            In the file, a column of estimates becomes three columns.
        caption : str, default=""
            Text above the table.
        max_rows : int, default=40
            The number of rows to show.
        digits : int, optional
            The number of decimals to show.
        private : bool, default=False
            Whether the table has a row per person or file. On the user's own data such a table is
            saved but not shown, as is any table that names one of their files or speakers.
        """
        relative_path = f"tables/{name}.csv"
        files.write_table(expand_intervals(table), self.output_directory / relative_path)
        if not self.public and (private or self._record.has_identifiers(table)):
            notice = f"This table is about individuals, so it is only in {relative_path}."
            show_text(f"{caption} {notice}".strip())
            return
        if max_rows:
            show_table(table.head(max_rows), digits, caption, csv=relative_path)
        if len(table) > max_rows:
            notice = f"All {len(table)} rows are in {relative_path}."
            if max_rows:
                show_text(notice)
            else:
                show_text(f"{caption} {notice}".strip(), csv=relative_path)

    def save_figure(self, name: str, caption: str, *, headline: bool = False) -> None:
        """Save the current figure as ``figures/NAME.png``, show it and close it.

        A figure that is labelled with one of the user's own files or speakers is not shown.

        Parameters
        ----------
        name : str
            The file's stem.
        caption : str
            What the figure shows. It is also the image's alternative text.
        headline : bool, default=False
            Whether the front page shows this figure.
        """
        figure = plt.gcf()
        plt.close(figure)
        # A network's diagram has only boxes and text, and shows no data.
        shows_data = any(ax.axison or ax.images or ax.lines or ax.collections for ax in figure.axes)
        is_simulated = shows_data and self.simulated and not self._has_real_audio()
        if is_simulated and not figure.get_supxlabel():
            figure.supxlabel("simulated data", x=0.995, ha="right", size=8, color="0.35")
        png = display.encode_png(figure)
        relative_path = f"figures/{name}.png"
        with write_atomically(self.output_directory / relative_path) as temporary_path:
            temporary_path.write_bytes(png)
        if self._record.has_identifiers(pd.DataFrame(display.list_labels(figure))):
            show_text(f"This figure names individuals, so it is only in {relative_path}.")
            return
        display.show_image(png, caption, figure=relative_path, headline=headline)

    def play_audio(
        self, title: str, signal: NDArray, rate: int = RATE, *, generated: bool = False
    ) -> None:
        """Show a player for the first 10 s of a signal.

        A live kernel never saves the audio in the notebook's file. A batch run embeds it only if
        all the audio that it has read is the public sample's, or if `embed_audio` is set.

        Parameters
        ----------
        title : str
            The player's label.
        signal : ndarray of shape (n_samples,)
            The waveform.
        rate : int, default=16000
            The sample rate, in Hz.
        generated : bool, default=False
            Whether the signal is a generator's output, which a batch run always embeds.
        """
        sample_sources = filter(corpora.is_sample_source, self._settings.data_sources)
        embed = (
            generated
            or self.parameters.get("embed_audio", False)
            or not self._has_real_audio(except_in=map(corpora.resolve_data_path, sample_sources))
        )
        display.play_audio(title, signal[: MAX_PLAYER_DURATION_S * rate], rate, embed=embed)

    def compare_with_library(
        self,
        actual: ArrayLike,
        expected: ArrayLike | Callable[[], ArrayLike],
        name: str = "The result",
        *,
        rtol: float = 1e-5,
        atol: float = 1e-8,
    ) -> None:
        """Say whether a worked example agrees with the library.

        A difference does not stop the notebook, unless `SPEECHLAB_STRICT` is set, as in our tests.

        Parameters
        ----------
        actual : array-like
            What the notebook computed.
        expected : array-like or callable
            What the library computes, or a function that returns it. If the function raises an
            exception, that is reported as a difference.
        name : str, default="The result"
            The subject of the sentence, in the singular.
        rtol, atol : float
            The tolerances, as in `numpy.isclose`.
        """
        try:
            expected = expected() if callable(expected) else expected
            mismatch = describe_mismatch(actual, expected, rtol=rtol, atol=atol)
        except Exception as error:
            mismatch = f"the two cannot be compared ({type(error).__name__}: {error})"
        if not mismatch:
            show_text(f"{name} agrees with the library.")
            return
        message = f"{name} now differs from the library: {mismatch}."
        if os.environ.get(STRICT_VARIABLE):
            raise CheckError(message)
        show_text(f"{message} That is expected if you have edited the example.")

    def check(self, description: str, recovered: object, *, baseline: object) -> None:
        """On simulated data, check that a method recovers an effect that was simulated.

        A failed check is a sentence in a live kernel, and raises `CheckError` in a batch run.

        Parameters
        ----------
        description : str
            The simulated effect.
        recovered : bool
            Whether the method passes the test.
        baseline : bool
            Whether a trivial method passes the same test, which it must not.
        """
        if not self.simulated:
            return
        if recovered and not baseline:
            show_text(f"Recovered: {description}. The trivial baseline fails the same check.")
            return
        if recovered:
            message = f"A trivial baseline passes this check too: {description}."
        else:
            message = f"Not recovered from the simulation: {description}."
        if not is_interactive():
            raise CheckError(message)
        show_text(message)

    def configure_claims(
        self, rules: Mapping[str, Rule], *, training_count: int | None, **defaults: Any
    ) -> None:
        """Set the rule of every claim, and show the table of rules.

        Parameters
        ----------
        rules : mapping of str to rule
            By claim id, from `above`, `below`, `between`, `each` or `at_least`.
        training_count : int or None
            The number of training runs that the intervals cover, or None if nothing is trained.
        **defaults
            `baseline`, `substitute` and `changed`, as in `ClaimEvaluator.configure`.
        """
        self._evaluator.configure(rules, training_count=training_count, **defaults)

    def evaluate_claim(self, claim_id: str, *, observed: Any, **options: Any) -> None:
        """Apply a claim's rule to a result and its controls, and show and record the verdict.

        Simulated data and the sample give no verdicts.

        Parameters
        ----------
        claim_id : str
            A key of the study's ``claims.yaml``.
        observed : object or None
            The result. None gives "not tested".
        **options
            `statistic`, `positive`, `negative`, `values` and any overrides of the defaults, as in
            `ClaimEvaluator.evaluate`.
        """
        self._monitor.register_result("claim", claim_id)
        self._record.claims[claim_id] = self._evaluator.evaluate(
            claim_id, observed=observed, no_verdict_reason=self._get_no_verdict_reason(), **options
        )

    def claim(self, claim_id: str, our_figure: str, verdict_result: VerdictResult) -> None:
        """Show and record a verdict that `verdicts.judge` has already given.

        Parameters
        ----------
        claim_id : str
            The claim's id.
        our_figure : str
            What we measured.
        verdict_result : VerdictResult
            It is replaced with "not tested" on simulated data and on the sample.
        """
        self._monitor.register_result("claim", claim_id)
        if reason := self._get_no_verdict_reason():
            verdict_result = untested(reason)
        text = self._evaluator.texts[claim_id]
        self._record.claims[claim_id] = report_claim(claim_id, text, our_figure, verdict_result)

    def finish(self) -> None:
        """Save the results if they come from one clean run, and otherwise show them.

        A run is clean if, since this object was created, no cell has run twice, failed or been
        deleted, and no parameter has been reassigned.
        """
        for claim_id, text in self._evaluator.texts.items():
            if claim_id not in self._record.claims:
                verdict_result = untested("no cell evaluates it")
                self._record.claims[claim_id] = report_claim(claim_id, text, "", verdict_result)
        for number, recordings in enumerate(self._record.data_sets.values(), start=1):
            self._save_exclusions(recordings, recordings.name if recordings.public else number)

        if obstacle := self._describe_obstacle():
            if not is_interactive():
                raise CheckError(f"Nothing was saved, because {obstacle}.")
            self._show_results()
            show_text(f"These results were not saved, because {obstacle}.")
            return

        results = self._record.to_dict() | {"execution": self._describe_execution()}
        self._destination.save(results)
        summary = f"Saved {len(self.metrics)} metrics and {len(self._record.claims)} claims"
        if directory := self._destination.directory:
            # `speechlab report` finds the executed notebook by this id.
            show_text(
                f"{summary} in {redact_path(str(directory))}. To build the page from the saved "
                f"notebook, run: speechlab report {redact_path(str(directory.parent))}",
                execution_id=results["execution"]["id"],
            )
        else:
            show_text(f"{summary} in the run's directory.")

    def _has_real_audio(self, except_in: Iterable[Path] = ()) -> bool:
        """Return whether audio files have been read, other than in the directories `except_in`."""
        return has_audio_outside(list(except_in), self._record.data_sets.values(), self._history)

    def _get_no_verdict_reason(self) -> str:
        """Return why this run gives no verdicts, or "" if it does."""
        if self._record.main_data is None:
            return "no data has been loaded since the parameters changed"
        if self.simulated:
            return "the data is simulated"
        is_sample = corpora.is_sample_source(self.parameters["data"])
        if is_sample or self.profile == profiles.SAMPLE_PROFILE:
            return "the sample profile is too small for a verdict"
        return ""

    def _describe_obstacle(self) -> str:
        """Return why the results cannot be saved and what to do about it, or "" if they can."""
        if reason := self._monitor.unclean_reason:
            return (
                f"{reason}, so they may mix several runs. To save them, {RESTART_ADVICE}. "
                "Finished trainings are reused"
            )
        if names := self._settings.list_reassigned_names():
            return (
                f"the parameter {names[0]} was reassigned after the run began. Set it in the "
                f"parameters cell only, and {RESTART_ADVICE}"
            )
        if self._record.main_data is None:
            return f"no cell has called run.register_data. To run them all, {RESTART_ADVICE}"
        if is_interactive() and (
            names := self._destination.list_lost_metrics(self._record.to_dict())
        ):
            return (
                f"they would replace results that have {names[0]}, which this run lacks. "
                f"Set another output_dir if you removed it on purpose, and {RESTART_ADVICE}"
            )
        return ""

    def _describe_execution(self) -> dict[str, Any]:
        """Return what the page needs to know about how the notebook was executed."""
        return {
            "id": uuid.uuid4().hex if self._destination.directory else "",
            "profile": self.profile,
            "settings": self._settings.describe(),
            "private": self._settings.list_private_names(),
            "has_real_audio": self._has_real_audio(),
            "threads": self._thread_count,
            "seconds": round(time.monotonic() - self._start_time),
        }

    def _show_results(self) -> None:
        """Show the recorded metrics and verdicts."""
        if self.metrics:
            show_table(pd.Series(self.metrics).to_frame("value"), caption="Metrics.")
        if self._record.claims:
            claims = pd.DataFrame(self._record.claims.values()).set_index("id")
            show_table(claims[["ours", "verdict"]].sort_index(), caption="Claims.")

    def _save_exclusions(self, recordings: Recordings, file_suffix: object) -> None:
        """Save the owner's tables of the recordings that were left out, and of the duplicates."""
        title = self.get_data_title(recordings)
        if recordings.skipped:
            skipped = pd.DataFrame(recordings.skipped).set_index("recording")
            caption = f"Left out of {title}: {len(skipped)} recordings."
            if recordings.public:
                show_table(skipped.reason.value_counts().to_frame("recordings"), caption=caption)
            self.save_table(f"skipped_{file_suffix}", skipped, caption, max_rows=0, private=True)
        if recordings.duplicate_pairs:
            pairs = pd.DataFrame(recordings.duplicate_pairs).set_index("recording")
            caption = f"Pairs of duplicates in {title}: {len(pairs)}."
            self.save_table(f"duplicates_{file_suffix}", pairs, caption, max_rows=0, private=True)
