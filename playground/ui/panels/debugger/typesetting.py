"""Equations as rich text, with fractions, subscripts, and each number under its symbol."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from PySide6.QtGui import QFont, QTextDocument

from playground.explain.derivation import Equation, Factor, Term
from playground.explain.notation import (
    POWER,
    all_terms,
    as_fraction,
    pieces,
    split_indices,
    write_number,
)
from playground.explain.subjects import Subject
from playground.ui.theme.schemes import ColourScheme

_FAMILIES = "'STIX Two Text', Cambria, 'Times New Roman', 'Nimbus Roman', 'DejaVu Serif', serif"
_PADDING, _CONTINUATION = 3, 2
"""In pixels; and in type sizes, the room that a line keeps for saying that it goes on."""
_BLANK = "_" * 8


def markup(text: str) -> str:
    """Escape text, and lower its indices and raise its powers."""
    html = "".join(
        escape(x) + (f"<sub>{sub}</sub>" if sub else "") for x, sub in split_indices(text)
    )
    return POWER.sub(r"<sup>\1</sup>", html).replace("∂L", "∂<i>L</i>")


@dataclass(frozen=True)
class _Column:
    """One symbol or operator as rich text, and what stands under it."""

    symbol: str
    number: str
    denominator: str | None = None
    rule: str = ""


_PLUS, _EQUALS = (_Column(*[f"&nbsp;{sign}&nbsp;"] * 2) for sign in "+=")
_TIMES = _Column("·", "·")


@dataclass(frozen=True)
class _Run:
    """Columns that stay on one line if they can. Those of a term may have a `label` under them."""

    columns: Sequence[_Column]
    label: str = ""
    lead: int = 0
    """How many columns, such as a plus sign, come before those that the label is of."""


class Typesetter:
    """Breaks equations into lines of a width, as tables for a `QTextDocument`."""

    def __init__(
        self, colours: ColourScheme, size: int, width: float, *,
        blanks: Collection[str] | None = None,
        link: Callable[[str, Subject | None], str] = lambda html, _: html,
    ) -> None:  # fmt: skip
        """`link` makes a symbol's rich text a link.

        With `blanks`, the results, derivatives and factors of these labels are left to fill in.
        """
        self._colours, self._size, self._width = colours, size, width - _CONTINUATION * size
        self._blanks, self._link, self._ruler = blanks, link, QTextDocument()
        self._style = f"font-family: {_FAMILIES}; font-size: {size}px"
        self._ruler.setDocumentMargin(0)
        self._ruler.setDefaultFont(QFont())

    def lines(self, equation: Equation) -> list[str]:
        lines: list[list[_Run]] = [[]]
        room = self._width
        for run in self._runs(equation):
            widths = list(map(self._measure, run.columns))
            width = sum(widths)
            if width > room and lines[-1] and width <= self._width:
                lines.append([])
                room = self._width
            start = 0  # A run that is longer than a line is broken before an operator.
            for index, column in enumerate(run.columns):
                if (
                    sum(widths[index : index + 2]) > room
                    and column in (_PLUS, _EQUALS, _TIMES)
                    and index + len(lines[-1]) > start
                ):
                    lines[-1].append(_Run(run.columns[start:index]))
                    lines.append([])
                    start, room = index, self._width
                room -= widths[index]
            lines[-1].append(_Run(run.columns[start:], run.label, max(0, run.lead - start)))
        lines = [[run for run in line if run.columns] for line in lines]
        for line, after in pairwise(lines):  # Or a line would read as a whole equation.
            line.append(_Run([_Column(*[f"{after[0].columns[0].symbol}…"] * 2)]))
        return list(map(self._table, lines))

    def _number(self, value: float, label: str = "", *, bracketed: bool = False) -> str:
        is_blank = self._blanks and (not label or label in self._blanks or as_fraction(label))
        return _BLANK if is_blank else markup(write_number(value, bracketed=bracketed))

    def _column(self, factor: Factor, number: str) -> _Column:
        rule, fraction = markup(factor.rule.replace("×", "·")), as_fraction(factor.label)
        if fraction is None:
            return _Column(self._link(markup(factor.label), factor.link), number, None, rule)
        texts = fraction.numerator, fraction.denominator
        top, bottom = (self._link(markup(x), factor.link) for x in texts)
        return _Column(top, number, bottom, rule or escape(fraction.remark))

    def _runs(self, equation: Equation) -> Iterator[_Run]:
        terms, total = all_terms(equation), f"<b>{self._number(equation.total)}</b>"
        name = self._column(Factor(equation.name, 0), total)
        if not terms:
            yield _Run([name])
        for index, term in enumerate(terms):
            lead = [_PLUS] if index else [name, _EQUALS]
            columns = [*lead, *self._columns(term, is_alone=len(terms) == 1)]
            has_value = len(terms) > 1 and len(term.factors) > 2
            label = filter(None, (escape(term.note), self._number(term.value) if has_value else ""))
            yield _Run(columns, ": ".join(label), len(lead))

    def _columns(self, term: Term, *, is_alone: bool) -> Iterator[_Column]:
        parts = pieces(term)
        for part in parts:
            if isinstance(part, str):
                yield _Column(text := markup(part.strip()), text)
            else:
                bracketed = not (is_alone and len(parts) == 1)
                yield self._column(part, self._number(part.value, part.label, bracketed=bracketed))

    def _small(self, html: str) -> str:
        style = f"color: {self._colours.muted}; font-size: {round(0.8 * self._size)}px"
        return f'<span style="{style}">{html}</span>' if html else ""

    def _measure(self, column: _Column) -> float:
        texts = column.symbol, column.denominator or "", self._small(column.rule), column.number
        self._ruler.setHtml(f'<div style="{self._style}">{"<br>".join(texts)}</div>')
        return self._ruler.idealWidth() + 2 * _PADDING + 1

    def _cell(self, html: str, attributes: str = "", style: str = "") -> str:
        style = f"{self._style}; white-space: nowrap; padding: 0 {_PADDING}px; {style}"
        return f'<td align="center" valign="middle" {attributes} style="{style}">{html}</td>'

    def _table(self, runs: Sequence[_Run]) -> str:
        cell, colours = self._cell, self._colours
        columns = [column for run in runs for column in run.columns]
        fractions = [x.denominator for x in columns if x.denominator is not None]
        bar, span = f"border-bottom: 1px solid {colours.text}", 'rowspan="2"' if fractions else ""
        gap = "padding-top: 8px" if self._blanks else ""
        rows = [
            [
                cell(x.symbol, span) if x.denominator is None else cell(x.symbol, "", bar)
                for x in columns
            ],
            [cell(x) for x in fractions],
            [cell(self._small(x.rule)) for x in columns] if any(x.rule for x in columns) else [],
            [cell(x.number, "", gap) for x in columns],
        ]
        if any(run.label for run in runs):
            brace, labels = f"border-top: 1px solid {colours.disabled}; {gap}", []
            for run in runs:
                labels += [cell("")] * run.lead
                spanned = f'colspan="{len(run.columns) - run.lead}"'
                labels.append(cell(self._small(run.label), spanned, brace if run.label else ""))
            rows.append(labels)
        body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows if row)
        return f'<table style="border-collapse: collapse; margin: 2px 0">{body}</table>'
