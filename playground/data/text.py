"""Text as a data source for next-character prediction."""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from playground.data import cache
from playground.data.readers.files import decompress, open_text, report_read_errors
from playground.data.readers.formats import check_supported
from playground.data.source import MAX_CLASSES, DataArrays, DataDescription, EmbeddedSource, Source
from playground.data.splitting import (
    TIME,
    VALIDATION_FRACTION,
    Keys,
    fraction_setting,
    keys_of_texts,
)
from playground.errors import UserError
from playground.schema import setting

MAX_BYTES = 50 * 10**6
_MIN_LENGTH = 100
_PASSAGE = re.compile(r"(?s)[^\n].{39}[^\n]{0,40}")
_WINDOWS = 10_000
"""A short text has a window at every character. A longer one has at least this many."""


@dataclass(frozen=True)
class CharacterSource(Source):
    """Base class of texts that are cut into windows of `context` characters.

    The end of the text is the test set, because neighbouring windows overlap.
    """

    context: int = setting(32, "Context", "How many characters the network sees.", limits=(2, 1024))
    test_fraction: float = fraction_setting(0.1)

    def _metadata(self) -> tuple[str, str, str, int]:
        """Return the title, the credit, the sorted alphabet and the length of the text."""
        raise NotImplementedError

    def _text(self) -> str:
        raise NotImplementedError

    def _boundaries(self, length: int) -> tuple[int, int, int]:
        """Return the window width, and where the validation and test parts of the text begin."""
        width = max(1, min(self.context, length // 2 - 1))
        test_start = round(length * (1 - self.test_fraction))
        test_start = min(max(test_start, width + 1), length - width - 1)
        start = test_start - max(width + 1, round(test_start * VALIDATION_FRACTION / 2))
        return width, start if self.validating and start > width else test_start, test_start

    def _windows(self, length: int) -> tuple[int, range, range, range]:
        """Return the window width, and the window starts for training, test and validation."""
        width, start, test_start = self._boundaries(length)
        stride = max(1, min(width // 2, length // _WINDOWS))
        held_out = range(test_start, length - width, width), range(start, test_start - width, width)
        return width, range(0, start - width, stride), *held_out

    @property
    def character_count(self) -> int:
        return self._metadata()[3]

    def describe(self) -> DataDescription:
        title, credit, alphabet, length = self._metadata()
        (width, train, test, validation), tokens = self._windows(length), tuple(alphabet)
        return DataDescription(
            title, credit, (width,), (width,), tokens, len(train), len(test), tokens=tokens,
            is_autoregressive=True, validation_size=len(validation), split=TIME,
        )  # fmt: skip

    def load(self) -> DataArrays:
        text, (_, _, alphabet, length) = self._text(), self._metadata()
        if len(text) != length or alphabet_of(text + alphabet) != alphabet:
            raise cache.corrupt_data_error()
        ids = np.searchsorted(_code_points(alphabet), _code_points(text)).astype(np.int64)
        width, *starts = self._windows(length)
        windows = np.lib.stride_tricks.sliding_window_view(ids, width + 1)
        subsets = (windows[span.start : max(0, span.stop) : span.step] for span in starts)
        train, test, validation = ((rows[:, :-1], rows[:, 1:]) for rows in subsets)
        return DataArrays(*train, *test, *validation)

    def sample_keys(self, data: DataArrays) -> tuple[Keys, Keys]:
        """Hash passages that do not depend on the window width or on text several lines earlier."""
        text = self._text()
        start, passages = self._boundaries(len(text))[1], list(_PASSAGE.finditer(text))
        return (
            keys_of_texts(match[0] for match in passages if match.end() <= start),
            keys_of_texts(match[0] for match in passages if match.start() >= start),
        )


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def alphabet_of(text: str) -> str:
    return "".join(sorted(set(text)))


@dataclass(frozen=True)
class TextSource(CharacterSource, EmbeddedSource):
    """A user's text file."""

    kind = "text"

    title: str = "Text"
    alphabet: str = "ab"
    length: int = _MIN_LENGTH

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.length < _MIN_LENGTH or not 1 < len(self.alphabet) <= MAX_CLASSES:
            raise UserError(
                f"It has {self.length:,} characters, of {len(self.alphabet):,} kinds. A text needs "
                f"at least {_MIN_LENGTH}, of 2 to {MAX_CLASSES:,} kinds."
            )

    @classmethod
    def read(cls, path: Path, encoding: str | None) -> Self:
        with report_read_errors(path), decompress(path) as plain:
            check_supported(plain)
            if (size := plain.stat().st_size) > MAX_BYTES:
                raise UserError(f"It has {size:,} bytes; the limit for a text is {MAX_BYTES:,}.")
            with open_text(plain, encoding) as file:
                text = unicodedata.normalize("NFC", file.read())
            source = cls(title=path.name, alphabet=alphabet_of(text), length=len(text))
        key = cache.put({"text": np.frombuffer(text.encode(), np.uint8)})
        return replace(source, cache_key=key, validating=True)

    def aligned_with(self, known: "TextSource") -> Self:
        """Adopt the settings of `known`, and also its alphabet if that covers this text."""
        alphabet = known.alphabet if set(self.alphabet) <= set(known.alphabet) else self.alphabet
        validating = known.validating or self.cache_key != known.cache_key
        text = replace(self, context=known.context, test_fraction=known.test_fraction)
        return replace(text, alphabet=alphabet, validating=validating)

    def _metadata(self) -> tuple[str, str, str, int]:
        return self.title, f"The next character in {self.title}.", self.alphabet, self.length

    def _text(self) -> str:
        stored = cache.get(self.cache_key).get("text")
        return "" if stored is None else stored.tobytes().decode(errors="replace")
