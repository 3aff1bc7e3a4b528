"""The dialogs that the app's logic needs from the window."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from playground.api.results import ExportResult
from playground.interop.export.options import ExportOptions

Action = Callable[[], object]


class Question(NamedTuple):
    """A question, with the label of each answer's button and what that answer does."""

    text: str
    detail: str
    answers: Mapping[str, Action]
    cancel_label: str = "Cancel"
    """The label of the button that dismisses the question."""
    defaults_to_cancel: bool = False
    """Otherwise the first answer is the default."""
    on_cancel: Action | None = None


class Dialogs(Protocol):
    """Every method returns at once, and calls back when the user has chosen."""

    def show_message(self, text: str, detail: str) -> None: ...
    def ask(self, question: Question) -> None: ...
    def choose_project(self, folder: Path, then: Callable[[Path], None]) -> None: ...
    def choose_destination(self, suggestion: Path, then: Callable[[Path], None]) -> None: ...
    def choose_weights(self, folder: Path, then: Callable[[Path], None]) -> None: ...
    def show_verification(self, export: ExportResult) -> None: ...

    def choose_export(
        self, folder: Path, then: Callable[[ExportOptions, bool, Path], None]
    ) -> None:
        """Ask for an export's options, whether to verify it, and its folder."""
