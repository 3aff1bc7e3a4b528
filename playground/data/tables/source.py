"""A user's table as a source of data."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playground.data import fitting, holdings
from playground.data.source import (
    CarriedSource,
    Dataset,
    Description,
    Inputs,
    Progress,
    Quantity,
    quietly,
    seed_setting,
    share_setting,
)
from playground.data.tables import reading, storage
from playground.data.tables.cells import clean
from playground.data.tables.columns import Column
from playground.data.tables.fields import INPUT, TARGET, UNUSED, Field
from playground.data.tables.profile import CATEGORY, NUMBER, TEXT, Profile, likely_targets, profile
from playground.data.tables.reading import Options, Sheet
from playground.errors import UserError
from playground.schema import setting

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")


def task_setting() -> Any:
    return setting(CLASSIFICATION, "Task", "Choose a class, or predict numbers.", choices=TASKS)


@dataclass(frozen=True)
class Table(CarriedSource):
    kind = "table"
    fits = True

    task: str = task_setting()
    test_share: float = share_setting()
    seed: int = seed_setting()
    title: str = "Table"
    path: str = ""
    """Of its file, from which the columns that a project leaves out can be read again."""
    digest: str = ""
    """The name of the holding that has all of its columns."""
    fields: tuple[Field, ...] = ()
    notes: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    options: Options = Options()  # noqa: RUF009
    """How its file was read."""
    classes: tuple[str, ...] = ()
    train_size: int = 1
    test_size: int = 1

    @classmethod
    def of(
        cls, title: str, sheet: Sheet, profiles: Sequence[Profile], targets: Sequence[str] = ()
    ) -> Self:
        """With the usual choices. It is neither held nor fitted yet."""
        names = [match_name(name, [each.name for each in profiles]) for name in targets]
        chosen = [each for each in profiles if each.name in (names or likely_targets(profiles))]
        usable = [each for each in profiles if each not in chosen and not each.unfit]
        # A column that counts 1, 2, 3 is an id, unless there is nothing else to learn from.
        usable = usable or [
            x for x in profiles if x not in chosen and x.kind == NUMBER and x.distinct > 1
        ]
        roles = {each.name: INPUT for each in usable} | {each.name: TARGET for each in chosen}
        fields = (
            Field(x.name, x.kind, roles.get(x.name, UNUSED), (), x.date_format) for x in profiles
        )
        notes = (*sheet.remarks, *(f"{x.name}: {x.remark}" for x in profiles if x.remark))
        return cls(
            task_for(chosen), title=title, fields=tuple(fields), notes=notes, options=sheet.options
        )

    def holding_of(self, columns: Sequence[Column]) -> Self:
        name = holdings.put_bytes(storage.encode(columns))
        return replace(self, holding=name, digest=name)

    def columns(self) -> Sequence[Column]:
        columns = storage.decode(holdings.get(self.holding))
        if [each.name for each in columns] != [each.name for each in self.fields]:
            raise holdings.damaged()
        return columns

    def playing(self, role: str) -> list[Field]:
        return [each for each in self.fields if each.role == role]

    def identity(self) -> object:
        return replace(self.shareable(), holding="", path="", keep_all=False)

    def shareable(self) -> Self:
        """Remarks quote cells and skipped lines, and a column that was once used has its values."""
        fields = tuple(x.unfitted() if x.role == UNUSED else x for x in self.fields)
        of_used = tuple(f"{name}: " for _, name in self.parts_used())
        # If rows are left out, any remark may quote one of them.
        notes = tuple(x for x in self.notes if x.endswith(_NO_TARGET))
        notes = notes or tuple(x for x in self.notes if x.startswith(of_used))
        return replace(self, fields=fields, notes=notes)

    def parts_used(self) -> set[tuple[str, str]]:
        return {(self.digest, each.name) for each in self.fields if each.role != UNUSED}

    def content_for(self, users: Sequence[Self]) -> bytes:
        return storage.encode(storage.trimmed(self.columns(), [each.fields for each in users]))

    def unused_by(self, users: Sequence[Self]) -> list[str]:
        used = {name for each in users for _, name in each.parts_used()}
        columns = [f"the column {x.name}" for x in self.fields if x.name not in used]
        lack_targets = any(each.endswith(_NO_TARGET) for each in self.notes)
        return [*columns, "the rows without a target"] if lack_targets else columns

    def remarks(self) -> tuple[str, ...]:
        return self.notes

    def _credit(self) -> str:
        targets = ", ".join(each.name for each in self.playing(TARGET))
        return f"{targets} from {len(self.playing(INPUT))} columns of {self.title}."

    def describe(self) -> Description:
        width = max(1, sum(each.width for each in self.playing(INPUT)))
        scales = (Quantity(each.name, each.mean, each.std) for each in self.playing(TARGET))
        quantities = () if self.classes else tuple(scales)
        shape = () if self.classes else (max(1, len(quantities)),)
        return Description(
            self.title, self._credit(), (width,), shape, self.classes, self.train_size,
            self.test_size, quantities=quantities,
        )  # fmt: skip

    def _targets(
        self, columns: Mapping[str, Column]
    ) -> tuple[NDArray[Any], NDArray[Any], list[str]]:
        """Every row's target, which rows have one, and the classes."""
        if not (targets := self.playing(TARGET)):
            raise UserError("Choose the column to predict (--target).")
        if self.task == CLASSIFICATION:
            if len(targets) > 1:
                raise UserError("Several targets must all be numbers, and the task regression.")
            codes, classes = targets[0].categories(columns[targets[0].name])
            if len(classes) < 2:
                raise UserError(
                    f"{targets[0].name} has only one value, so there is nothing to predict."
                )
            return codes.astype(np.int64), np.flatnonzero(codes >= 0), classes
        if words := [each for each in targets if each.kind in (CATEGORY, TEXT)]:
            raise UserError(
                f"Regression predicts numbers, but {words[0].name} is a {words[0].kind}."
            )
        values = np.column_stack([each.numbers(columns[each.name]).values for each in targets])
        return values, np.flatnonzero(~np.isnan(values).any(1)), []

    def split(self, columns: Mapping[str, Column]) -> tuple[fitting.Indices, fitting.Indices]:
        """The training rows and the test rows. Those without a target are in neither."""
        y, rows, classes = self._targets(columns)
        train, test = fitting.split(
            len(rows), y[rows] if classes else None, self.test_share, self.seed
        )
        return rows[train], rows[test]

    def fitted(self, progress: Progress = quietly) -> Self:
        columns = {each.name: each for each in self.columns()}
        if lacking := [x for x in self.fields if x.role != UNUSED and not columns[x.name].stored]:
            raise UserError(
                f"The project does not hold {lacking[0].name}. To use it, open {self.title} again."
            )
        (train, test), classes = self.split(columns), self._targets(columns)[2]
        if not self.playing(INPUT):
            raise UserError(f"{self.title} has no column to learn from, besides its target.")
        fields = []
        for at, each in enumerate(self.fields):
            progress("Fitting", at / len(self.fields))
            scaled = each.role == INPUT or (each.role == TARGET and not classes)
            fields.append(each.fitted(columns[each.name], train) if scaled else each.unfitted())
        notes = [each for each in self.notes if not each.endswith(_NO_TARGET)]
        if left := len(columns[fields[0].name]) - len(train) - len(test):
            notes.append(f"{left:,} of the rows {_NO_TARGET}")
        done = replace(self, fields=tuple(fields), classes=tuple(classes), notes=tuple(notes))
        size = 8 * (len(train) + len(test)) * done.describe().input_shape[0]
        fitting.require_memory(size, "Its inputs", "Leave out the categories with the most values.")
        return replace(done, train_size=len(train), test_size=len(test))

    def load(self) -> Dataset:
        columns = {each.name: each for each in self.columns()}
        x, y, (train, test) = (
            self._encode(columns).x,
            self._targets(columns)[0],
            self.split(columns),
        )
        if self.task == REGRESSION:
            means, stds = np.array([(each.mean, each.std) for each in self.playing(TARGET)]).T
            y = ((y - means) / stds).astype(np.float32)
        return Dataset(x[train], y[train], x[test], y[test])

    def _encode(self, columns: Mapping[str, Column]) -> Inputs:
        fields, start = self.playing(INPUT), 0
        x = np.zeros((len(next(iter(columns.values()))), *self.describe().input_shape), np.float32)
        notes = []
        for each in fields:
            notes.append(
                each.encode(columns[each.name], x[:, start : (start := start + each.width)])
            )
        return Inputs(x, notes=tuple(filter(None, notes)))

    def input_names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.playing(INPUT))

    def type_inputs(self, cells: Mapping[str, str]) -> Inputs:
        typed = {name: np.array([cells.get(name, "")], object) for name in self.input_names()}
        marks = {
            name: "," if "," in text[0] and self.options.decimal == "," else "."
            for name, text in typed.items()
        }
        return self._encode(
            {name: Column.of(name, text, marks[name]) for name, text in typed.items()}
        )

    def read_inputs(
        self, path: Path, progress: Progress = quietly, options: Options | None = None
    ) -> Inputs:
        sheet = reading.read(path, options or Options(), progress)
        return replace(
            inputs := self._encode(named_columns(path, sheet, self.input_names())),
            columns=shown_columns(sheet),
            notes=sheet.remarks + inputs.notes,
        )


_NO_TARGET = "have no target, and are left out."


@dataclass(frozen=True)
class Penguins(Table):
    kind = "penguins"

    title: str = "Penguins"

    def columns(self) -> Sequence[Column]:
        return self._sheet().columns

    def _sheet(self) -> Sheet:
        with as_file(files("playground.assets") / "data" / "penguins.csv") as path:
            return reading.read(path, Options())

    def fitted(self, progress: Progress = quietly) -> Self:
        if self.fields:
            return super().fitted(progress)
        sheet = self._sheet()
        return self.of(self.title, sheet, list(map(profile, sheet.columns))).fitted(progress)

    def carried(self) -> None:
        return None

    def _credit(self) -> str:
        return "Palmer penguins by Gorman, Williams and Fraser, Palmer Station LTER. CC0."

    def licence(self) -> str:
        return (files("playground.assets") / "data" / "penguins.LICENSE.txt").read_text("utf-8")


def task_for(targets: Sequence[Profile]) -> str:
    words = any(each.kind in (CATEGORY, TEXT) for each in targets)
    return CLASSIFICATION if words or (len(targets) == 1 and targets[0].discrete) else REGRESSION


def _key(name: str) -> str:
    return " ".join(clean(name).casefold().split())


def _find(name: str, names: Sequence[str]) -> str | None:
    alike = [each for each in names if _key(each) == _key(name)]
    return name if name in names else alike[0] if len(alike) == 1 else None


def match_name(name: str, names: Sequence[str]) -> str:
    """A column by its name, in any letter case, or by its number from 1."""
    if found := _find(name, names):
        return found
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    close = [f"Did you mean {each!r}? " for each in get_close_matches(name, names, 1)]
    listed = ", ".join(names[:30]) + ", …" * (len(names) > 30)
    raise UserError(
        f"There is no column called {name!r}. {''.join(close)}The columns are {listed}."
    )


def named_columns(path: Path, sheet: Sheet, wanted: Sequence[str]) -> dict[str, Column]:
    by_name = {each.name: each for each in sheet.columns}
    found = {name: _find(name, list(by_name)) for name in wanted}
    if lacking := [name for name, match in found.items() if match is None]:
        raise UserError(
            f"{path.name} has no column called {', '.join(lacking[:10])}, which the network needs. "
            f"Its columns are {', '.join(list(by_name)[:30])}."
        )
    return {name: by_name[match] for name, match in found.items() if match}


def shown_columns(sheet: Sheet) -> dict[str, Sequence[object]]:
    """Cells as a prediction's file repeats them: numbers as numbers, and the rest as text."""
    return {
        each.name: each.values.tolist()
        if each.is_numeric
        else np.array([*each.levels, ""], object)[each.values].tolist()
        for each in sheet.columns
    }
