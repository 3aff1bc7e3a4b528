"""Keeps a view up to date only while it can be seen."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QWidget

from playground.app.controller import RunController
from playground.app.events import Connectable
from playground.probes.base import Probe
from playground.probes.snapshot import ProbeResult

R = TypeVar("R")


class RefreshWhenVisible(QObject):
    """Calls `refresh` on each signal; or if the view is hidden, once when it is next shown."""

    def __init__(self, view: QWidget, refresh: Callable[[], None], *signals: Connectable) -> None:
        super().__init__(view)
        self._view, self._refresh = view, refresh
        self._stale = True
        view.installEventFilter(self)
        for signal in signals:
            signal.connect(self._on_signal)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and self._stale:
            self._stale = False
            self._refresh()
        return False

    def _on_signal(self) -> None:
        self._stale = not self._view.isVisible()
        if not self._stale:
            self._refresh()


class ProbeWatcher(QObject, Generic[R]):
    """Puts a view's probe to the run while the view can be seen, and hands it each new answer.

    `ask` is called again on each signal, and when the view appears or changes size. Until another
    probe is answered, the view keeps what it has. It is shown None if there is no answer.
    """

    def __init__(
        self,
        view: QWidget,
        run: RunController,
        ask: Callable[[], Probe[R] | None],
        show: Callable[[R | None], None],
        *signals: Connectable,
    ) -> None:
        super().__init__(view)
        self.probe: Probe[R] | None = None
        self._run, self._make_probe, self._show = run, ask, show
        self._result: ProbeResult | None = None
        self._visible = view.isVisible()
        view.installEventFilter(self)
        run.updated.connect(self._deliver)
        for signal in signals:
            signal.connect(self.update_probe)

    @property
    def value(self) -> R | None:
        return self._result.value if self._result else None

    @property
    def step(self) -> int:
        """That of `value`. While training, a dear probe's is behind the run's."""
        return self._result.step if self._result else 0

    def update_probe(self) -> None:
        self.probe = self._make_probe() if self._visible else None
        self._run.watch(self, self.probe)
        self._deliver()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Minimising the window sends these too, though `isVisible` stays true.
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._visible = event.type() == QEvent.Type.Show
            self.update_probe()
        elif event.type() == QEvent.Type.Resize and self._visible:
            self.update_probe()
        return False

    def _deliver(self) -> None:
        snapshot = self._run.snapshot
        seen = snapshot.results.get(self.probe) if self.probe else None
        awaited = seen is None and self.probe is not None and snapshot.results
        if self._visible and seen is not self._result and not awaited:
            self._result = seen
            self._show(self.value)
