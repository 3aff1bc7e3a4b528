"""An explanation as rich text, in which numbers are links."""

from html import escape
from itertools import count

from playground.explain.derivation import Equation, Explanation, Term
from playground.explain.gradient_check import EPSILON, CheckVerdict, GradientCheck
from playground.explain.subjects import Subject
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_count, format_plain

_MAX_INLINE_TERMS = 2
_ADDRESSES = count()


class ExplanationHtml:
    """`links` is keyed by address. Each is used once, so an old one means nothing new."""

    def __init__(self, explanation: Explanation, check: GradientCheck | None, theme: Theme) -> None:
        self.links: dict[str, Subject] = {}
        self._theme, account = theme, explanation.derivation
        related = " · ".join(self._link(escape(title), x) for title, x in explanation.related)
        parts = [self._verdict(check) if check else "", escape(account.note)]
        rows = [row for working in account.equations for row in self._rows(working)]
        if account.sensitivities:
            rows.append(self._heading("It moves most with", "slopes from autograd"))
            slope = self._muted("∂y/∂x =")
            rows += (
                _table_row(
                    "", f"{self._names(x)} = {_format_values(x)}", slope, format_plain(x.value), ""
                )
                for x in account.sensitivities
            )
        self.html = "".join(f"<div>{each}</div>" for each in parts if each)
        self.html += f'<table cellspacing="0" cellpadding="2">{"".join(rows)}</table>' * bool(rows)
        if account.formula:
            self.html += f"<div>{self._muted(account.formula)}</div>"
        self.html += f"<div>{related}</div>"

    def _link(self, html: str, subject: Subject | None) -> str:
        if subject is None:
            return html
        self.links[address := str(next(_ADDRESSES))] = subject
        style = f"color: {self._theme.accent}; text-decoration: none"
        return f'<a href="{address}" style="{style}">{html}</a>'

    def _muted(self, text: str) -> str:
        return f'<span style="color: {self._theme.muted}">{escape(text)}</span>'

    def _heading(self, name: str, caption: str) -> str:
        return f'<tr><td colspan="5"><b>{escape(name)}</b>&nbsp; {self._muted(caption)}</td></tr>'

    def _rows(self, working: Equation) -> list[str]:
        """A short sum takes one row, and a long one a row for each term."""
        terms, total = working.terms, f"<b>{format_plain(working.total)}</b>"
        if (
            0 < len(terms) <= _MAX_INLINE_TERMS
            and not working.omitted
            and len({x.note for x in terms}) == 1
        ):
            names, figures = (
                " + ".join(map(spell, terms)) for spell in (self._names, _format_values)
            )
            remark = self._muted(", ".join(filter(None, (terms[0].note, working.caption))))
            figures = "" if figures == format_plain(working.total) else f"= {figures}"
            return [
                _table_row(f"<b>{escape(working.name)}</b> =", names, figures, f"= {total}", remark)
            ]
        rows = [self._heading(working.name, working.caption)]
        for at, term in enumerate(terms):
            figures, about = _format_values(term) * (term.pattern != "{0}"), self._muted(term.note)
            rows.append(
                _table_row(
                    "+" * bool(at), self._names(term), figures, format_plain(term.value), about
                )
            )
        if working.omitted:
            rest = self._muted(format_count(working.omitted, "smaller term"))
            rows.append(_table_row("+", rest, "", format_plain(working.remainder), ""))
        return [*rows, _table_row("=", "", "", total, "")]

    def _names(self, term: Term) -> str:
        return escape(term.pattern).format(
            *(self._link(escape(x.label), x.link) for x in term.factors)
        )

    def _verdict(self, check: GradientCheck) -> str:
        colours = {CheckVerdict.AGREES: self._theme.good, CheckVerdict.KINK: self._theme.warning}
        words = f"{check.verdict.value} A finite difference gives {check.finite_difference:.7g}"
        if check.verdict is CheckVerdict.KINK:
            culprit = f", where {check.kink_layer} switches" * bool(check.kink_layer)
            sides = f"{format_plain(check.left)} on one side and {format_plain(check.right)} on the other"
            words = f"{check.verdict.value}{culprit}. The slope is {sides}"
        words += (
            f" (float64, ±{format_plain(EPSILON)}), and backpropagation gives {check.gradient:.7g}."
        )
        colour = colours.get(check.verdict, self._theme.error)
        return f'<span style="color: {colour}">{escape(words)}</span>'


def _format_values(term: Term) -> str:
    bare = term.pattern == "{0}"
    numbers = (
        format_plain(x.value) if bare or x.value >= 0 else f"({format_plain(x.value)})"
        for x in term.factors
    )
    return escape(term.pattern).format(*numbers)


def _table_row(lead: str, names: str, figures: str, value: str, remark: str) -> str:
    return (
        f'<tr><td align="right"><nobr>{lead}</nobr></td><td>{names}&nbsp;&nbsp;</td>'
        f'<td>{figures}</td><td align="right">&nbsp;&nbsp;{value}</td>'
        f"<td>&nbsp;&nbsp;{remark}</td></tr>"
    )
