"""The tables that come with the app: the Palmer penguins, a time series and labelled texts."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import as_file, files
from typing import Self

import numpy as np

from playground.data.readers.columns import Column
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.grid import ReadOptions
from playground.data.readers.sheets import DataSheet
from playground.data.splitting import SplitInputs
from playground.data.tables.inference import infer_table, read_sheet
from playground.data.tables.source import TableSource

_FOLDER = files("playground.assets") / "data"


@dataclass(frozen=True)
class BuiltInTable(TableSource):
    """A table that a project need not embed. It is read as a user's table would be."""

    @abstractmethod
    def _sheet(self) -> DataSheet: ...

    def columns(self) -> Sequence[Column]:
        return self._sheet().columns

    def fit(self, progress: Progress = ignore_progress) -> Self:
        if self.fields:
            return super().fit(progress)
        return infer_table(self, self._sheet())[0].fit(progress)

    def embedded_key(self) -> None:
        return None


@dataclass(frozen=True)
class Penguins(BuiltInTable):
    """Measurements of three species of penguin, which ship in `assets/data`."""

    kind = "penguins"

    title: str = "Penguins"

    def _sheet(self) -> DataSheet:
        with as_file(_FOLDER / "penguins.csv") as path:
            return read_sheet(path, ReadOptions())

    def uses_legacy_split(self, samples: SplitInputs) -> bool:
        """Use the stratified shuffle split where possible, because these rows never change."""
        return samples.groups is None and samples.times is None

    def _credit(self) -> str:
        return "Palmer penguins by Gorman, Williams and Fraser, Palmer Station LTER. CC0."

    def licence(self) -> str:
        return (_FOLDER / "penguins.LICENSE.txt").read_text("utf-8")


def _sheet_of(**cells: np.ndarray) -> DataSheet:
    return DataSheet(tuple(Column.from_cells(*pair) for pair in cells.items()), ReadOptions())


_SALES_BY_MONTH = 0.7, 0.72, 0.85, 0.95, 1.1, 1.3, 1.4, 1.3, 1.0, 0.85, 0.8, 1.1


@dataclass(frozen=True)
class MonthlySales(BuiltInTable):
    """Twenty years of sales that grow, with peaks in summer and December that grow with them."""

    kind = "monthly-sales"

    title: str = "Monthly sales"

    def _sheet(self) -> DataSheet:
        steps, rng = np.arange(240), np.random.default_rng(0)
        level = 200 * np.exp(np.cumsum(rng.normal(0.007, 0.006, len(steps))))
        sales = level * np.take(_SALES_BY_MONTH, steps % 12) * rng.normal(1, 0.02, len(steps))
        months = (np.datetime64("2005-01") + steps).astype(str).astype(object)
        return _sheet_of(month=months, sales=sales.round())

    def _credit(self) -> str:
        return "Generated sales with a trend, a season and noise."


_SUBJECTS = "food,soup,pizza,coffee,dessert,service,room,music,view,menu,bread,evening".split(",")  # noqa: SIM905
_DEGREES = "", "", "", "really ", "very ", "quite ", "so ", "simply "
_OPINIONS = {
    "negative": "bad awful terrible poor dull horrible disappointing dreadful bland nasty",
    "positive": "good great excellent lovely wonderful perfect amazing delightful superb nice",
}
_VERDICTS = {
    "negative": ("Never again.", "I hated it.", "What a waste of money!", "Avoid this place."),
    "positive": ("We will be back.", "I loved it.", "What a treat!", "I recommend this place."),
}
_ASIDES = (
    "We came on a Friday.", "It is near the station.", "I went with my family.",
    "We had a table by the window.", "A friend told me about it.", "This was our first visit.",
)  # fmt: skip


@dataclass(frozen=True)
class Reviews(BuiltInTable):
    """Reviews of a restaurant, in which a few words among many tell the writer's opinion."""

    kind = "reviews"

    title: str = "Reviews"

    def _sheet(self) -> DataSheet:
        rng = np.random.default_rng(0)
        labels = rng.choice(list(_OPINIONS), 1000).astype(object)
        texts = np.array([_write_review(label, rng) for label in labels], object)
        return _sheet_of(review=texts, opinion=labels)

    def _credit(self) -> str:
        return "Restaurant reviews, generated from templates."


def _write_review(label: str, rng: np.random.Generator) -> str:
    def pick(choices: Sequence[str]) -> str:
        return choices[int(rng.integers(len(choices)))]

    def remark(opinion: str) -> str:
        return f"The {pick(_SUBJECTS)} was {pick(_DEGREES)}{pick(_OPINIONS[opinion].split())}."

    sentences = [remark(label), *rng.choice(_ASIDES, rng.integers(3), replace=False)]
    if rng.random() < 0.5:  # A second opinion, which may then outweigh one to the contrary.
        sentences.append(pick(_VERDICTS[label]) if rng.random() < 0.7 else remark(label))
        if rng.random() < 0.5:
            sentences.append(remark(pick(list(_OPINIONS))))
    return " ".join(sentences[i] for i in rng.permutation(len(sentences)))
