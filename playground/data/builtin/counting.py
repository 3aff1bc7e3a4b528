"""A generated text for next-character prediction."""

import functools

import numpy as np

from playground.data.text import CharacterSource, alphabet_of


class CountingText(CharacterSource):
    """A generated text that counts in English words."""

    kind = "counting"

    def _metadata(self) -> tuple[str, str, str, int]:
        credit = "Generated: counting in words, from many starting points below a thousand."
        return "Counting", credit, _counting()[1], len(self._text())

    def _text(self) -> str:
        return _counting()[0]


_BELOW_TWENTY = """zero one two three four five six seven eight nine ten eleven twelve thirteen
fourteen fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"


def _in_words(number: int) -> str:
    if number < 20:
        return _BELOW_TWENTY.split()[number]
    if number < 100:
        head, joint, rest = _TENS.split()[number // 10 - 2], "-", number % 10
    else:
        head, joint, rest = f"{_in_words(number // 100)} hundred", " and ", number % 100
    return head + joint + _in_words(rest) if rest else head


@functools.cache
def _counting() -> tuple[str, str]:
    """Return the counting text and its alphabet. Half of the lines start below a hundred."""
    starts = np.random.default_rng(0).integers(1, [90, 990], (250, 2)).ravel().tolist()
    text = "".join(", ".join(map(_in_words, range(n, n + 10))) + ".\n" for n in starts)
    return text, alphabet_of(text)
