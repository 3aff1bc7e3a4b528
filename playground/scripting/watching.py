"""Watching a training loop from inside its own script or notebook."""

import atexit
import sys
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, Self

from playground.api.project import Project
from playground.attach import ending
from playground.attach import window as watch_window
from playground.attach.watcher import ParameterReport, Watcher
from playground.cli.report import print_notice
from playground.scripting.handle import ProjectHandle


class WatchFinding(NamedTuple):
    """A likely mistake: its title, the name of the layer, the evidence, and what to do."""

    title: str
    layer: str
    evidence: str
    advice: str


class WatchHandle:
    """The watching that `playground.watch` has begun. It can be read after it has stopped."""

    def __init__(self, watcher: Watcher, *, is_own: bool) -> None:
        self._watcher, self._is_own, self._folder = watcher, is_own, Path.cwd()

    @property
    def steps(self) -> int:
        """The number of updates so far. Optimizers that take turns share one."""
        return self._watcher.step

    @property
    def loss(self) -> float | None:
        """The sum of the losses that were backpropagated for the last step."""
        return self._watcher.loss

    @property
    def parameters(self) -> tuple[ParameterReport, ...]:
        """The `name`, `shape` and last `grad_norm` of each parameter."""
        return self._watcher.parameters

    @property
    def findings(self) -> tuple[WatchFinding, ...]:
        """The `title`, `layer`, `evidence` and `advice` of each finding."""
        found = self._watcher.findings
        return tuple(WatchFinding(x.title, x.layer, x.evidence, x.advice) for x in found)

    def __repr__(self) -> str:
        return "\n".join(ending.summarize(self._watcher))

    def capture(self) -> ProjectHandle:
        """Make a project of the present weights, the optimizer's state and the last batch.

        Whatever could not be carried over is printed to standard error.
        """
        file = self._watcher.capture()
        print_notice(*file.document.description.splitlines()[1:])
        with self._watcher.unseen():
            return ProjectHandle(Project(file), Path(self._watcher.title).stem)

    def stop(self) -> None:
        """Stop watching, and print the findings. The window stays open on the last step."""
        self._stop(None)

    def _stop(self, error: BaseException | None) -> None:
        watcher = self._watcher
        if self._is_own and watcher is Watcher.active():
            atexit.unregister(self.stop)
            watcher.finish()
            with watcher.guarded():
                watch_window.finish(watcher, error)
            saved = ending.save_at_end(watcher, None, "", self._folder)
            print_notice(*ending.summarize(watcher), *saved.messages)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._stop(error)


_latest: WatchHandle | None = None


def watch(*, window: bool = True) -> WatchHandle:
    """Watch whatever this process trains from now on, on PyTorch or on the engine.

    It lasts until the end of a `with` block, `stop()`, the next call, or the end of the process.
    Under `playground watch`, it returns the watching that is already going on.

    Args:
        window: Whether to open the window, and not only to report.
    """
    global _latest
    if _latest:
        _latest.stop()
    if watcher := Watcher.active():
        return WatchHandle(watcher, is_own=False)
    watcher = Watcher(Path(getattr(sys.modules["__main__"], "__file__", "notebook")).name)
    if window:
        watch_window.open_window(watcher)
    watcher.start()
    _latest = WatchHandle(watcher, is_own=True)
    atexit.register(_latest.stop)
    return _latest
