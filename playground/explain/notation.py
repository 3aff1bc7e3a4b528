"""An equation as a row of symbols with a number under each, and the same as LaTeX."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isinf, isnan
from string import Formatter

from playground.explain.derivation import Equation, Factor, Term, product
from playground.text import format_count

DIGITS = 4
_DERIVATIVE = re.compile(r"(∂[^∂]+)/(∂[^∂]+?)((?: via | by way of ).*)?")
_INDEX = re.compile(r"\[(\d+(?:, \d+)*)\]")


@dataclass(frozen=True)
class Fraction:
    """A derivative, whose label is written over two lines."""

    numerator: str
    denominator: str
    remark: str = ""


def as_fraction(label: str) -> Fraction | None:
    match = _DERIVATIVE.fullmatch(label)
    return Fraction(match[1], match[2], match[3] or "") if match else None


def split_indices(text: str) -> Iterator[tuple[str, str]]:
    """Split text into runs, each with the subscript that follows it: "w[0, 1]" is ("w", "0,1")."""
    parts = _INDEX.split(text)
    yield from zip(parts[::2], (*(x.replace(" ", "") for x in parts[1::2]), ""), strict=True)


def pieces(term: Term) -> list[str | Factor]:
    """A term's factors, and the operators and other text between them, from left to right."""
    found: list[str | Factor] = []
    for text, number, _, _ in Formatter().parse(term.pattern):
        found += [text.replace("×", "·")] if text else []
        found += [] if number is None else [term.factors[int(number)]]
    return found


def all_terms(equation: Equation) -> list[Term]:
    """An equation's terms, with one more for any remainder."""
    rest = Factor(format_count(equation.omitted, "smaller term"), equation.remainder)
    return [*equation.terms, *([product(rest)] if equation.omitted else [])]


def write_number(value: float, *, bracketed: bool = False) -> str:
    """Write a number as on paper. A negative one that is `bracketed` can follow an operator."""
    if isnan(value):
        return "NaN"
    mantissa, _, exponent = f"{value + 0.0:.{DIGITS}g}".partition("e")
    text = f"{mantissa}×10^{int(exponent)}" if exponent else mantissa
    text = (text.replace("inf", "∞") if isinf(value) else text).replace("-", "−")
    return f"({text})" if bracketed and (value < 0 or exponent) else text


# LaTeX.

_COMMANDS = {
    "∂": r"\partial ", "·": r"\cdot ", "×": r"\times ", "−": "-", "√": r"\surd ", "∞": r"\infty ",
    "²": "^{2}", "′": "'", "₁": "_{1}", "₂": "_{2}", "≤": r"\le ", "≥": r"\ge ", "…": r"\dots ",
    "Σ": r"\sum ", "Φ": r"\Phi ", "α": r"\alpha ", "β": r"\beta ", "ε": r"\varepsilon ",
    "σ": r"\sigma ", "Δ": r"\Delta ",
}  # fmt: skip
_ESCAPES = {x: f"\\{x}" for x in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
}  # fmt: skip
POWER = re.compile(r"\^(−?[\d.]+|\([^()]*\))")
_TOKEN = re.compile(
    rf"{POWER.pattern}|( ?[A-Za-z][\w.]*(?<![²₁₂])(?: (?=[A-Za-z(\d]|$))?)|(.)", re.S
)


def _text(words: str) -> str:
    return rf"\text{{{''.join(_ESCAPES.get(x, x) for x in words)}}}"


def _math(text: str) -> str:
    """Convert the app's own notation. Whatever else a name holds stays text."""

    def token(match: re.Match[str]) -> str:
        power, word, sign = match.groups()
        if power:
            return f"^{{{_math(power)}}}"
        if word:
            return word.strip() if len(word.strip()) == 1 else _text(word)
        return _COMMANDS.get(sign) or (sign if sign in "0123456789+-=/()<>|,. " else _text(sign))

    runs = split_indices(text)
    return "".join(_TOKEN.sub(token, run) + (f"_{{{sub}}}" if sub else "") for run, sub in runs)


def _symbol(label: str) -> str:
    if fraction := as_fraction(label):
        top, bottom = _math(fraction.numerator), _math(fraction.denominator)
        return rf"\frac{{{top}}}{{{bottom}}}{_math(fraction.remark)}"
    return _math(label)


def _lines(equation: Equation) -> Iterator[str]:
    terms = all_terms(equation)

    def symbols(term: Term) -> str:
        return "".join(_math(x) if isinstance(x, str) else _symbol(x.label) for x in pieces(term))

    def numbers(term: Term) -> str:
        texts = (
            x if isinstance(x, str) else write_number(x.value, bracketed=True) for x in pieces(term)
        )
        return _math("".join(texts))

    for lead, write in ((_symbol(equation.name), symbols), ("", numbers)):
        for index, term in enumerate(terms):
            yield rf"&\quad + {write(term)}" if index else f"{lead} &= {write(term)}"
    yield f"{'' if terms else _symbol(equation.name)} &= {_math(write_number(equation.total))}"


def to_latex(equations: Sequence[Equation]) -> str:
    """An `align*` environment of amsmath, with each equation in symbols and then in numbers."""
    lines = " \\\\\n".join(f"  {line.strip()}" for each in equations for line in _lines(each))
    return f"\\begin{{align*}}\n{lines}\n\\end{{align*}}\n"
