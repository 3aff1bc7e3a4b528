"""The table that comes with the app."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import as_file, files
from typing import Self

from playground.data.readers.columns import Column
from playground.data.readers.files import Progress, quietly
from playground.data.readers.grid import Options
from playground.data.readers.sheets import Sheet
from playground.data.splitting import Samples
from playground.data.tables.guessing import guess_table, read_sheet
from playground.data.tables.source import Table

_FOLDER = files("playground.assets") / "data"


@dataclass(frozen=True)
class Penguins(Table):
    kind = "penguins"

    title: str = "Penguins"

    def columns(self) -> Sequence[Column]:
        return self._sheet().columns

    def _sheet(self) -> Sheet:
        with as_file(_FOLDER / "penguins.csv") as path:
            return read_sheet(path, Options())

    def fitted(self, progress: Progress = quietly) -> Self:
        if self.fields:
            return super().fitted(progress)
        return guess_table(self, self._sheet())[0].fitted(progress)

    def keeps_shuffle(self, samples: Samples) -> bool:
        """Its rows never change."""
        return samples.groups is None and samples.times is None

    def carried(self) -> None:
        return None

    def _credit(self) -> str:
        return "Palmer penguins by Gorman, Williams and Fraser, Palmer Station LTER. CC0."

    def licence(self) -> str:
        return (_FOLDER / "penguins.LICENSE.txt").read_text("utf-8")
