"""What is saved and said when the watching of a script ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from engine.utils.files import FileChangedError
from playground.attach.watcher import Watcher
from playground.errors import UserError
from playground.interop.importing.user_code import describe_error
from playground.project import SUFFIX, ProjectFile, save_project
from playground.text import format_count


@dataclass(frozen=True)
class SavedCapture:
    """Where a capture was saved, if anywhere, and what the user should know of it."""

    path: Path | None = None
    messages: tuple[str, ...] = ()


def summarize(watcher: Watcher) -> Iterator[str]:
    """Describe what was watched and found, a line at a time."""
    loss = "" if watcher.loss is None else f" The last loss was {watcher.loss:.4g}."
    yield f"Watched {format_count(watcher.step, 'step')} of {watcher.title}.{loss}"
    yield from explain_no_steps(watcher)
    for finding in watcher.findings:
        yield f"{finding.title} ({finding.layer}). {finding.evidence} {finding.advice}"
    if watcher.fault:
        yield "Watching met an error of its own, so this report may be incomplete:"
        yield from watcher.fault.splitlines()


def explain_no_steps(watcher: Watcher) -> Iterator[str]:
    """Say so if a script computed gradients and never used them, as no finding can."""
    if not watcher.step and not watcher.fault and any(x.grad_norm for x in watcher.parameters):
        yield "backward() ran, but the weights never changed. Is optimizer.step() called?"


def save_at_end(watcher: Watcher, path: Path | None, stamp: str, folder: Path) -> SavedCapture:
    """Save the capture of the first NaN if there is one, and otherwise any that was asked for.

    Args:
        path: Where the user wants a capture. Without one, that of a NaN goes in `folder`.
        stamp: Identifies the file at `path` that may be replaced. If it is empty, none may be.
    """
    try:
        if file := watcher.captured:
            default = folder / f"{Path(watcher.title).stem}-nan{SUFFIX}"
            return _save(file, path or default, stamp, "the weights and batch of the first NaN")
        if path:
            return _save(watcher.capture(), path, stamp, "the model")
    except UserError as error:
        return SavedCapture(None, (f"Nothing was saved. {error}",))
    except Exception as error:  # Even this must not change the script's exit status.
        return SavedCapture(None, (f"Nothing was saved. {describe_error(error)}",))
    reason = watcher.why_not_captured
    return SavedCapture(None, (f"The first NaN could not be captured. {reason}",) if reason else ())


def _save(file: ProjectFile, wanted: Path, stamp: str, what: str) -> SavedCapture:
    """Save, beside the wanted path if a file that may not be replaced is there by now."""
    path, others = wanted, (wanted.with_stem(f"{wanted.stem}-{n}") for n in count(2))
    while True:
        try:
            save_project(path, *file.runs, stamp=stamp)
        except FileChangedError:
            path, stamp = next(other for other in others if not other.exists()), ""
        else:
            notes = file.document.description.splitlines()[1:]
            return SavedCapture(path, (f"Saved {what} as {path}", *notes))
