"""The settings that several data sources have in common."""

from typing import Any

from playground.data.split_source import CLASSIFICATION, TASKS
from playground.schema import setting


def task() -> Any:
    return setting(CLASSIFICATION, "Task", "Choose a class, or predict numbers.", choices=TASKS)


def test_fraction(default: float = 0.2) -> Any:
    return setting(default, "Test fraction", "The size of the test set.", limits=(0.01, 0.9))


def seed() -> Any:
    return setting(0, "Split seed", "Decides which samples are tested.", limits=(0, 2**31))
