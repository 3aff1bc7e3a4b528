import sys

from playground.app.events import Signal


def test_a_callback_that_raises_is_reported_and_the_others_still_run(monkeypatch):
    signal, heard, reported = Signal[int](), [], []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: reported.append(kind))
    for callback in (heard.append, lambda number: 1 / number, heard.append):
        signal.connect(callback)
    signal.emit(0)
    assert (heard, reported) == ([0, 0], [ZeroDivisionError])
