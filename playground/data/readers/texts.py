"""Split texts into words, and turn those into the ids that a network reads."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from playground.data.readers.cells import clean_text, name_key
from playground.data.readers.columns import Column
from playground.data.readers.delimited import read_delimited
from playground.data.readers.files import (
    COMPRESSED,
    Progress,
    display_name,
    ignore_progress,
    is_system_file,
    open_text,
    report_read_errors,
)
from playground.data.readers.formats import TABLE_SUFFIXES, reader_for
from playground.data.readers.grid import ReadOptions
from playground.data.readers.new_rows import TableReader
from playground.data.readers.predictions import Columns, NewSamples
from playground.data.readers.sheets import UNNAMED
from playground.errors import UserError

SPECIAL_TOKENS = "<pad>", "<unk>"
"""The first tokens of every vocabulary. No text splits into either."""
PADDING_ID, UNKNOWN_ID = range(2)

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer.
    "\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
"""The scripts that put no spaces between words, such as those of Chinese and Japanese."""
_LONG_NUMBER = re.compile(r"\d{5,}")
_TEXT_NAMES = frozenset({"text", "message", "sms", "review", "sentence", "comment", "content"})


def is_text_file(name: str) -> bool:
    """Return whether a file in a folder of texts is one. Mail often has a number for a suffix."""
    suffix = PurePosixPath(name).suffix.lower()
    return suffix in ("", ".txt", ".text", ".md", ".eml") or suffix[1:].isdecimal()


@cache
def _word_pattern() -> re.Pattern[str]:
    # For `re`, combining marks are not letters, though Hindi writes its vowels with them.
    marks = "".join(c for c in map(chr, range(0x300, 0x2100)) if unicodedata.category(c)[0] == "M")
    letters = rf"[^\W_{_UNSPACED}](?:[^\W_{_UNSPACED}]+|[{marks}])*"
    return re.compile(rf"{letters}(?:['’]{letters})*|\S")


def split_words(text: str) -> list[str]:
    """Split a text into words. A sign is a word too, and so is a Chinese or Japanese character."""
    return _word_pattern().findall(clean_text(text))


def has_unspaced_words(text: str) -> bool:
    """Return whether a text is partly in a script that is split into characters."""
    return re.search(f"[{_UNSPACED}]", text) is not None


@lru_cache(2**16)
def token_of(word: str) -> str:
    """Return a word as a vocabulary has it: in lower case, and with 0 for a long number's digits.

    Few telephone numbers or codes occur twice, but their lengths do.
    """
    return _LONG_NUMBER.sub(lambda digits: "0" * len(digits[0]), word.casefold().replace("’", "'"))


class Word(NamedTuple):
    """A word as it was written, and its id."""

    text: str
    id: int


def look_up_words(text: str, vocabulary: Sequence[str]) -> list[Word]:
    """Split a text into words, each with its id. One that is not known has `UNKNOWN_ID`."""
    ids = {token: id for id, token in enumerate(vocabulary)}
    return [Word(word, ids.get(token_of(word), UNKNOWN_ID)) for word in split_words(text)]


def row_tokens(columns: Sequence[Column]) -> list[list[str]]:
    """Return the tokens of each row. Those of several columns follow one another."""
    texts = (" ".join(column.text(row) for column in columns) for row in range(len(columns[0])))
    return [list(map(token_of, split_words(text))) for text in texts]


def encode_tokens(
    texts: Sequence[Sequence[str]], vocabulary: Sequence[str], length: int
) -> np.ndarray:
    """Return the ids of each text's first `length` tokens. A shorter text ends in padding."""
    ids = {token: id for id, token in enumerate(vocabulary)}
    x = np.full((len(texts), length), PADDING_ID, np.int64)
    for row, tokens in zip(x, texts, strict=True):
        row[: len(tokens)] = [ids.get(token, UNKNOWN_ID) for token in tokens[:length]]
    return x


@dataclass(frozen=True)
class TextReader(TableReader):
    """Reads new rows whose inputs are texts."""

    vocabulary: tuple[str, ...] = SPECIAL_TOKENS
    length: int = 1

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "TextReader":
        table, vocabulary = TableReader.from_json(content), tuple(content["vocabulary"])
        return cls(table.fields, table.separator, (), vocabulary, content["length"])

    def read(
        self, path: Path, progress: Progress = ignore_progress, options: ReadOptions | None = None
    ) -> NewSamples:
        """Read a table, a file with a text on each line, or a folder with a text in each file."""
        options = options or ReadOptions()
        with report_read_errors(path):
            if path.is_dir():
                return self._read_folder(path, options.encoding)
            is_plain = path.suffix.lower() not in COMPRESSED and options.header is None
            if is_plain and reader_for(path, options.encoding) is read_delimited:
                with open_text(path, options.encoding) as file:
                    lines = file.read().rstrip().split("\n")
                if self._are_texts(path, lines) and options.separator is None:
                    return self._read_texts(lines, {self.inputs[0].name: lines})
                options = self._with_layout(options, lines[0])
        return super().read(path, progress, options)

    def _are_texts(self, path: Path, lines: Sequence[str]) -> bool:
        """Return whether each line is a text, with whatever commas and quotes it has."""
        is_table = path.suffix.lower() in TABLE_SUFFIXES or all("\t" in line for line in lines)
        return not (is_table or self._is_header(lines[0]))

    def _is_header(self, line: str) -> bool:
        cells = [name_key(cell.strip('" ')) for cell in re.split("[,;|\t]", line)]
        names = {name_key(field.name) for field in self.inputs}
        has_usual_name = all(" " not in x for x in cells) and not _TEXT_NAMES.isdisjoint(cells)
        return names <= set(cells) or has_usual_name

    def _with_layout(self, options: ReadOptions, first_line: str) -> ReadOptions:
        """If training had no header, one cannot be told from a text by the names that it saw."""
        if not all(UNNAMED.fullmatch(field.name) for field in self.inputs):
            return options
        if not self._is_header(first_line):
            return replace(options, header=0, separator=options.separator or self.separator)
        lone = None if re.search("[,;|]", first_line) else "tab"
        return replace(options, header=1, separator=options.separator or lone)

    def _read_folder(self, folder: Path, encoding: str | None) -> NewSamples:
        names = (file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file())
        texts = {}
        for name in names:
            if is_text_file(name.name) and not any(map(is_system_file, name.parts)):
                with report_read_errors(name), open_text(folder / name, encoding) as file:
                    texts[display_name(name.as_posix())] = file.read()
        return self._read_texts(list(texts.values()), {"file": list(texts)})

    def _read_texts(self, texts: Sequence[str], columns: Columns) -> NewSamples:
        if not any(texts):
            raise UserError("It has no text.")
        return replace(self.encode([np.array(texts, object)]), columns=columns)

    def encode(self, cells: Sequence[np.ndarray], decimal: str | None = None) -> NewSamples:
        texts = row_tokens([Column.from_cells("", values) for values in cells])
        x = encode_tokens(texts, self.vocabulary, self.length)
        problems = {
            f"is cut after {self.length:,} words": np.array(list(map(len, texts))) > self.length,
            "has no word that the network knows": (x <= UNKNOWN_ID).all(1),
        }
        notes = []
        for problem, rows in problems.items():
            if count := np.count_nonzero(rows):
                more = f" That goes for {count - 1:,} more." if count > 1 else ""
                notes.append(f"The text in row {rows.argmax() + 1:,} {problem}.{more}")
        return NewSamples(x, notes=tuple(notes))
