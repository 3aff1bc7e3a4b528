import pytest
from PySide6.QtCore import QTimer

from scripts.waiting import wait_until


def test_events_are_delivered_during_the_wait(qapp):
    fired = []
    QTimer.singleShot(0, lambda: fired.append(True))
    wait_until(lambda: fired, "fire")
    assert fired


def test_giving_up_says_what_did_not_happen(qapp):
    with pytest.raises(SystemExit, match="did not train"):
        wait_until(lambda: False, "train", seconds=0)
