"""Keeps a view up to date only while it can be seen."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QWidget

from playground.app.events import Connectable
from playground.probes.base import Probe
from playground.probes.snapshot import Seen
from playground.ui.run import Run

R = TypeVar("R")


class WhileShown(QObject):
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


class Watch(QObject, Generic[R]):
    """Puts a view's probe to the run while the view can be seen, and hands it each new answer.

    `ask` is called again on each signal, and when the view appears or changes size. Until another
    probe is answered, the view keeps what it has. It is shown None if there is no answer.
    """

    def __init__(
        self,
        view: QWidget,
        run: Run,
        ask: Callable[[], Probe[R] | None],
        show: Callable[[R | None], None],
        *signals: Connectable,
    ) -> None:
        super().__init__(view)
        self.probe: Probe[R] | None = None
        self._run, self._ask, self._show = run, ask, show
        self._seen: Seen | None = None
        self._visible = view.isVisible()
        view.installEventFilter(self)
        run.updated.connect(self._deliver)
        for signal in signals:
            signal.connect(self.ask_again)

    @property
    def value(self) -> R | None:
        return self._seen.value if self._seen else None

    @property
    def step(self) -> int:
        """That of `value`. While training, a dear probe's is behind the run's."""
        return self._seen.step if self._seen else 0

    def ask_again(self) -> None:
        self.probe = self._ask() if self._visible else None
        self._run.watch(self, self.probe)
        self._deliver()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Minimising the window sends these too, though `isVisible` stays true.
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._visible = event.type() == QEvent.Type.Show
            self.ask_again()
        elif event.type() == QEvent.Type.Resize and self._visible:
            self.ask_again()
        return False

    def _deliver(self) -> None:
        snapshot = self._run.snapshot
        seen = snapshot.seen.get(self.probe) if self.probe else None
        awaited = seen is None and self.probe is not None and snapshot.seen
        if self._visible and seen is not self._seen and not awaited:
            self._seen = seen
            self._show(self.value)
