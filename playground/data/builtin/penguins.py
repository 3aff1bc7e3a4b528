"""The Palmer penguins table, which ships in `assets/data`."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import as_file, files
from typing import Self

from playground.data.readers.columns import Column
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.grid import ReadOptions
from playground.data.readers.sheets import DataSheet
from playground.data.splitting import SplitInputs
from playground.data.tables.inference import infer_table, read_sheet
from playground.data.tables.source import TableSource

_FOLDER = files("playground.assets") / "data"


@dataclass(frozen=True)
class Penguins(TableSource):
    """Measurements of three species of penguin."""

    kind = "penguins"

    title: str = "Penguins"

    def columns(self) -> Sequence[Column]:
        return self._sheet().columns

    def _sheet(self) -> DataSheet:
        with as_file(_FOLDER / "penguins.csv") as path:
            return read_sheet(path, ReadOptions())

    def fit(self, progress: Progress = ignore_progress) -> Self:
        if self.fields:
            return super().fit(progress)
        return infer_table(self, self._sheet())[0].fit(progress)

    def uses_legacy_split(self, samples: SplitInputs) -> bool:
        """Use the stratified shuffle split where possible, because these rows never change."""
        return samples.groups is None and samples.times is None

    def embedded_key(self) -> None:
        return None

    def _credit(self) -> str:
        return "Palmer penguins by Gorman, Williams and Fraser, Palmer Station LTER. CC0."

    def licence(self) -> str:
        return (_FOLDER / "penguins.LICENSE.txt").read_text("utf-8")
