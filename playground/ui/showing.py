"""Keeps a view up to date only while it can be seen."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, SignalInstance
from PySide6.QtWidgets import QWidget


class WhileShown(QObject):
    """Calls `refresh` on each signal; or if the view is hidden, once when it is next shown."""

    def __init__(
        self, view: QWidget, refresh: Callable[[], None], *signals: SignalInstance
    ) -> None:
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
