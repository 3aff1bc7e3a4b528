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
    """Calls `refresh` on each signal, or if the view is hidden, once when it is next shown."""

    def __init__(self, view: QWidget, refresh: Callable[[], None], *signals: Connectable) -> None:
        super().__init__(view)
        self._view, self._refresh = view, refresh
        self._is_stale = True
        view.installEventFilter(self)
        for signal in signals:
            signal.connect(self._on_signal)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and self._is_stale:
            self._is_stale = False
            self._refresh()
        return False

    def _on_signal(self) -> None:
        self._is_stale = not self._view.isVisible()
        if not self._is_stale:
            self._refresh()


class ProbeWatcher(QObject, Generic[R]):
    """Subscribes a view to a probe while the view is visible, and passes it each new result.

    `make_probe` is called again on each signal, and when the view appears or is resized. The view
    keeps its old result until the new probe has one. `show` gets None if there is no result.
    """

    def __init__(
        self,
        view: QWidget,
        run: RunController,
        make_probe: Callable[[], Probe[R] | None],
        show: Callable[[R | None], None],
        *signals: Connectable,
    ) -> None:
        super().__init__(view)
        self.probe: Probe[R] | None = None
        self._run, self._make_probe, self._show = run, make_probe, show
        self._result: ProbeResult | None = None
        self._is_visible = view.isVisible()
        view.installEventFilter(self)
        run.updated.connect(self._deliver)
        for signal in signals:
            signal.connect(self.update_probe)

    @property
    def value(self) -> R | None:
        return self._result.value if self._result else None

    @property
    def step(self) -> int:
        """The step at which `value` was computed. While training, a slow probe's lags the run's."""
        return self._result.step if self._result else 0

    def update_probe(self) -> None:
        self.probe = self._make_probe() if self._is_visible else None
        self._run.watch(self, self.probe)
        self._deliver()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Minimising the window sends these too, though `isVisible` stays true.
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._is_visible = event.type() == QEvent.Type.Show
            self.update_probe()
        elif event.type() == QEvent.Type.Resize and self._is_visible:
            self.update_probe()
        return False

    def _deliver(self) -> None:
        snapshot = self._run.snapshot
        result = snapshot.results.get(self.probe) if self.probe else None
        is_pending = result is None and self.probe is not None and snapshot.results
        if self._is_visible and result is not self._result and not is_pending:
            self._result = result
            self._show(self.value)
