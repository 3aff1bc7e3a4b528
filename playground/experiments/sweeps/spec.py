"""What a sweep tries: its choices of settings, read from text such as "0.001, 0.01, 0.1"."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import exp, log, prod

import numpy as np

from playground.errors import UserError
from playground.model.document import Document
from playground.model.named_settings import NamedSetting, find_setting, with_settings
from playground.schema import Setting, Value, format_value

MAX_TRIALS = 1000
MAX_SETTINGS = 16
_MAX_SUGGESTIONS = 5
_MAX_DRAWS = 100 * MAX_TRIALS
_RANGE = re.compile(r"\s*([-+\d.e]*?\d)\s*\.\.\s*([-+\d.e]+)\s*")

Choice = tuple[Value, ...]
"""A value for each of a sweep's settings."""


@dataclass(frozen=True)
class SweepSpec:
    """The choices of a sweep, each of which is trained with several seeds."""

    names: tuple[str, ...]
    choices: tuple[Choice, ...]
    seeds: int = 1
    """How many seeds each choice gets: its own, and those that follow."""
    steps: int | None = None
    """None stands for each trial's epochs, with its early stopping."""

    def __post_init__(self) -> None:
        check_size(len(self.choices), self.seeds)
        if any(len(choice) != len(self.names) for choice in self.choices):
            raise UserError("Each choice of a sweep needs one value for each setting.")

    def settings(self, choice: int) -> dict[str, Value]:
        return dict(zip(self.names, self.choices[choice], strict=True))

    def documents(self, document: Document) -> list[Document]:
        """Apply each choice to a document."""
        return [with_settings(document, self.settings(i)) for i in range(len(self.choices))]

    @cached_property
    def varied_names(self) -> list[str]:
        """The names of the settings that have more than one value."""
        columns = zip(self.names, zip(*self.choices, strict=True), strict=True)
        return [name for name, values in columns if len(set(values)) > 1]

    def varied_values(self, choice: int) -> list[str]:
        settings = self.settings(choice)
        return [format_value(settings[name]) for name in self.varied_names]

    @property
    def short_names(self) -> list[str]:
        """Each of `varied_names` without its part, unless that would be ambiguous."""
        ends = {name: name.rpartition(".")[2] for name in self.varied_names}
        return [end if [*ends.values()].count(end) == 1 else name for name, end in ends.items()]

    def describe(self, choice: int) -> str:
        """A choice in few words, such as "lr=0.1, out_features=8"."""
        pairs = map("{}={}".format, self.short_names, self.varied_values(choice))
        return ", ".join(pairs) or "One choice"


def check_size(choices: int, seeds: int) -> None:
    if choices < 1 or seeds < 1:
        raise UserError("A sweep needs at least one choice and one seed.")
    if choices * seeds > MAX_TRIALS:
        raise UserError(
            f"That makes {choices * seeds:,} trials, and the limit is {MAX_TRIALS:,}. Try fewer "
            "values or seeds, or a random part of them."
        )


@dataclass(frozen=True)
class _Range:
    """The numbers from `low` to `high`. Over a factor of ten, every factor is equally likely."""

    low: float
    high: float
    is_whole: bool

    def draw(self, rng: np.random.Generator) -> Value:
        low, high = (self.low - 0.5, self.high + 0.5) if self.is_whole else (self.low, self.high)
        is_wide = self.low > 0 and self.high >= 10 * self.low
        value = exp(rng.uniform(log(low), log(high))) if is_wide else rng.uniform(low, high)
        rounded = round(value) if self.is_whole else float(f"{value:.3g}")
        return min(max(rounded, self.low), self.high)


def make_spec(
    document: Document, variations: Mapping[str, str], fixed: Mapping[str, str] | None = None, *,
    seeds: int = 1, steps: int | None = None, random: int | None = None,
) -> SweepSpec:  # fmt: skip
    """Make every combination of some settings' values or, with `random`, so many of them.

    The `fixed` settings have one value each. They are part of every choice, since another kind
    of optimizer or layer would otherwise reset them. The draws follow from the document's seed,
    and asking for more only adds to them.
    """
    if both := variations.keys() & (fixed or {}):
        raise UserError(f"{min(both)} cannot be both set and varied.")
    variations = {**variations, **{name: _join([x]) for name, x in (fixed or {}).items()}}
    if len(variations) > MAX_SETTINGS:
        raise UserError(f"A sweep varies at most {MAX_SETTINGS} settings.")
    options = _read_options(document, variations)
    lists = [x for x in options.values() if not isinstance(x, _Range)]
    has_ranges, size = len(lists) < len(options), prod(map(len, lists))
    if random is None and has_ranges:
        raise UserError("A range such as 0.001..0.1 needs a number of random choices (--random).")
    if random is None or (not has_ranges and random >= size):
        check_size(size, seeds)
        choices: Iterable[Choice] = product(*lists)
    else:
        check_size(random, seeds)
        choices = _draw(list(options.values()), random, document.training.seed)
    return SweepSpec(tuple(options), tuple(choices), seeds, steps)


def _read_options(
    document: Document, variations: Mapping[str, str]
) -> dict[str, list[Value] | _Range]:
    options: dict[str, list[Value] | _Range] = {}
    # A kind, such as "optimizer", is shorter than the names of the settings that it brings.
    for name in sorted(variations, key=len):
        named = find_setting(document, name)
        try:
            values = options[name] = _read_values(named.setting, variations[name])
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        if named.is_kind and isinstance(values, list):
            document = with_settings(document, {name: values[0]})
    return {name: options[name] for name in variations}


def _read_values(setting: Setting, text: str) -> list[Value] | _Range:
    """Read values as one line of CSV, or a range such as "0.001..0.1"."""
    match = _RANGE.fullmatch(text) if setting.type in (int, float) else None
    try:
        cells = match.groups() if match else next(csv.reader([text], skipinitialspace=True), [])
    except csv.Error:
        raise UserError("The values must be on one line, with commas between them.") from None
    values = list(
        dict.fromkeys(setting.parse(cell) for cell in cells if cell.strip() or len(cells) == 1)
    )
    for value in values:
        setting.check(value)
    if not values:
        raise UserError("Give some values, with commas between them.")
    if match and len(values) == 2:
        low, high = sorted(value for value in values if isinstance(value, int | float))
        return _Range(low, high, setting.type is int)
    return values


def _draw(options: Sequence[list[Value] | _Range], count: int, seed: int) -> Iterable[Choice]:
    rng, drawn = np.random.default_rng(seed), dict[Choice, None]()
    for _ in range(_MAX_DRAWS):  # A narrow range may not have so many different values.
        values = (
            x.draw(rng) if isinstance(x, _Range) else x[rng.integers(len(x))] for x in options
        )
        drawn[tuple(values)] = None
        if len(drawn) == count:
            break
    return drawn


def suggest_values(named: NamedSetting) -> str:
    """Values that are worth trying for a setting, around its present one."""
    setting, value = named.setting, named.value
    if setting.type is bool:
        values: Iterable[Value] = (False, True)
    elif setting.choices:
        others = [choice for choice in setting.choices if choice != value]
        values = (value, *others[: _MAX_SUGGESTIONS - 1])
    elif setting.type in (int, float):
        low, high = setting.limits or (-np.inf, np.inf)
        values = (x for x in _numbers_near(setting, value) if x is None or low <= x <= high)
    else:
        values = (value,)
    return _join(dict.fromkeys(map(format_value, values)))


def _join(cells: Iterable[str]) -> str:
    """Write values so that `_read_values` reads them back."""
    quoted = (x if re.fullmatch(r'[^",]+', x) else '"' + x.replace('"', '""') + '"' for x in cells)
    return ", ".join(quoted)


def _numbers_near(setting: Setting, value: Value) -> Sequence[float | None]:
    if not isinstance(value, int | float):
        return (None, 0.1, 1.0, 10.0) if setting.type is float else (None, 4, 16, 64)
    if setting.type is int:
        return (value // 4, value // 2, value, 2 * value) if value > 3 else sorted({value, 1, 2, 4})
    is_fraction = setting.limits is not None and setting.limits[1] <= 1
    if is_fraction and value >= 0.5:
        return sorted({0.0, 0.5, 0.9, 0.99, value})
    if is_fraction and (value == 0 or value >= 0.05):
        return sorted({0.0, 0.1, 0.3, 0.5, value})
    if value == 0:
        return 0.0, 0.0001, 0.001, 0.01, 0.1
    return [value if x == 1 else float(f"{value * x:.2g}") for x in (0.1, 0.3, 1, 3, 10)]
