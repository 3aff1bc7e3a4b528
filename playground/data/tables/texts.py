"""Prepare a table's texts for a network: the vocabulary, the length, and which are copies."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from playground.data.readers.fields import INPUT, TableField
from playground.data.readers.texts import SPECIAL_TOKENS
from playground.data.splitting import Keys, keys_of_texts
from playground.errors import UserError
from playground.text import format_count

MAX_VOCABULARY, MAX_LENGTH = 20_000, 4096
_MAX_AUTOMATIC_LENGTH, _MIN_AUTOMATIC_LENGTH = 1024, 32
_Texts = Sequence[Sequence[str]]


def text_keys(texts: _Texts) -> Keys:
    """Hash tokenised texts. Those that differ only in case, spacing or signs are copies."""
    words = ([token for token in text if token[0].isalnum()] or text for text in texts)
    return keys_of_texts(map(" ".join, words))


def fit_length(texts: _Texts) -> int:
    """Return a number of words that holds 99% of these texts whole, within limits."""
    length = np.quantile([len(text) for text in texts], 0.99, method="higher")
    return int(np.clip(length, _MIN_AUTOMATIC_LENGTH, _MAX_AUTOMATIC_LENGTH))


def fit_vocabulary(texts: _Texts) -> tuple[str, ...]:
    """List the tokens that are in at least two different texts, the commonest first.

    The others are read as unknown, so training also teaches the network what a new word means.
    """
    distinct = set(map(tuple, texts))
    counts = Counter(token for text in distinct for token in set(text))
    common = sorted((-count, token) for token, count in counts.items() if count > 1)
    if not common:
        raise UserError("No word is in two of its training texts, so there is nothing to learn.")
    return (*SPECIAL_TOKENS, *(token for _, token in common[:MAX_VOCABULARY]))


def check_vocabulary(vocabulary: tuple[str, ...], length: int) -> None:
    """Check what a project file says was fitted."""
    if vocabulary[: len(SPECIAL_TOKENS)] != SPECIAL_TOKENS or not 1 <= length <= MAX_LENGTH:
        tokens = " and ".join(SPECIAL_TOKENS)
        raise UserError(f"Texts need the tokens {tokens}, and a length of 1 to {MAX_LENGTH:,}.")


def describe_texts(
    fields: Sequence[TableField], texts: _Texts, vocabulary: Sequence[str], length: int
) -> str:
    """Return a remark on the vocabulary and the length limit."""
    names = " and ".join(field.name for field in fields if field.role == INPUT)
    cut = sum(len(text) > length for text in texts)
    return (
        f"The network reads the first {length:,} words of {names}"
        + (f", which cuts {format_count(cut, 'training text')} short" if cut else "")
        + f". Its vocabulary has {len(vocabulary) - len(SPECIAL_TOKENS):,} words."
    )
