"""Decide whether the cells that a kernel has executed amount to one clean run."""

from collections.abc import Callable
from functools import cache
from typing import Any

from IPython import get_ipython

from speechlab.nn.checkpoints import reuse_state
from speechlab.notebook.display import show_text
from speechlab.progress import is_interactive


class ExecutionMonitor:
    """The execution history of one kernel.

    A run is clean until, after the first `Run` was created, a cell runs twice, fails, or is
    deleted after running. Only a restart makes it clean again.

    Parameters
    ----------
    shell : InteractiveShell or None
        The kernel's shell. Outside IPython there are no cells, and every run is clean.

    Attributes
    ----------
    unclean_reason : str
        The first event that ended the clean run, or "" if there was none.
    """

    def __init__(self, shell: Any) -> None:
        self.unclean_reason = ""
        self._shell = shell
        self._has_run = False
        self._after_cell: Callable[[], None] | None = None
        self._executed_cells: set[str] = set()
        self._result_executions: dict[tuple[str, str], int] = {}
        if shell:
            shell.events.register("pre_run_cell", self._check_before_cell)
            shell.events.register("post_run_cell", self._check_after_cell)
            if cell_id := self._get_request_metadata().get("cellId"):
                self._executed_cells.add(cell_id)

    def start_run(self, after_cell: Callable[[], None]) -> None:
        """Register the creation of a `Run`, and a function to call after each of its cells."""
        self._after_cell = after_cell
        self._mark_unclean("the run was started twice")
        if self._shell:
            self._has_run = True
            self._shell.set_custom_exc((KeyboardInterrupt,), _show_interrupt)

    def register_result(self, kind: str, name: str) -> None:
        """Detect an edited cell's second execution, in front ends that send no cell ids."""
        if not is_interactive() or self._get_request_metadata().get("cellId"):
            return
        execution_count = self._shell.execution_count
        if self._result_executions.setdefault((kind, name), execution_count) != execution_count:
            self._mark_unclean("a cell ran twice")

    def _mark_unclean(self, reason: str) -> None:
        """Keep the first reason. Nothing that precedes the first `Run` can mix results."""
        if self._has_run and not self.unclean_reason:
            self.unclean_reason = reason

    def _get_request_metadata(self) -> dict[str, Any]:
        """Return the metadata that the front end sent with the current cell."""
        kernel = getattr(self._shell, "kernel", None)
        return kernel.get_parent().get("metadata", {}) if kernel else {}

    def _check_before_cell(self, info: Any) -> None:
        """Handle IPython's `pre_run_cell` event."""
        metadata = self._get_request_metadata()
        if self._executed_cells.intersection(metadata.get("deletedCells", ())):
            self._mark_unclean("a cell was deleted or merged after it ran")

        # A batch sends no cell ids and runs each cell once, even if two have the same source.
        if metadata.get("cellId") or is_interactive():
            cell_key = metadata.get("cellId") or info.raw_cell
            if cell_key in self._executed_cells:
                self._mark_unclean("a cell ran twice")
            self._executed_cells.add(cell_key)

    def _check_after_cell(self, result: Any) -> None:
        """Handle IPython's `post_run_cell` event."""
        if result is None or not result.success:
            self._mark_unclean("a cell failed or was interrupted")
        if self._after_cell:
            self._after_cell()


def _show_interrupt(shell: Any, *exception: Any, tb_offset: int | None = None) -> None:
    """Show one line in place of a KeyboardInterrupt's traceback."""
    finished_paths = reuse_state.saved_results | {
        path for path in reuse_state.reused_seconds if path.exists()
    }
    finished_count = len(finished_paths - reuse_state.saved_progress)
    kept = f"{finished_count} finished training{'' if finished_count == 1 else 's'}"
    if reuse_state.saved_progress:
        kept += ", the last checkpoint of the unfinished one,"
    show_text(f"Interrupted. Kept: {kept} and any results that were already saved.")


@cache
def get_monitor() -> ExecutionMonitor:
    """Return this process's monitor, which starts at the first call."""
    return ExecutionMonitor(get_ipython())
