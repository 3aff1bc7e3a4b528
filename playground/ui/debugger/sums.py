"""An explanation as rich text, in which numbers are links."""

from html import escape
from itertools import count

from playground.explain.checking import NUDGE, Check, Verdict
from playground.explain.subjects import Subject
from playground.explain.workings import Explanation, Term, Working
from playground.ui.text import counted, plain
from playground.ui.theme import Theme

_FEW = 2
_ADDRESSES = count()


class Sums:
    """`links` is keyed by address. Each is used once, so an old one means nothing new."""

    def __init__(self, explanation: Explanation, check: Check | None, theme: Theme) -> None:
        self.links: dict[str, Subject] = {}
        self._theme, account = theme, explanation.account
        related = " · ".join(self._link(escape(title), x) for title, x in explanation.related)
        parts = [self._verdict(check) if check else "", escape(account.note)]
        rows = [row for working in account.workings for row in self._rows(working)]
        if account.sensitivities:
            rows.append(self._heading("It moves most with", "slopes from autograd"))
            slope = self._muted("∂y/∂x =")
            rows += (
                _cells("", f"{self._names(x)} = {_figures(x)}", slope, plain(x.value), "")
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

    def _rows(self, working: Working) -> list[str]:
        """A short sum takes one row, and a long one a row for each term."""
        terms, total = working.terms, f"<b>{plain(working.total)}</b>"
        if 0 < len(terms) <= _FEW and not working.others and len({x.about for x in terms}) == 1:
            names, figures = (" + ".join(map(spell, terms)) for spell in (self._names, _figures))
            remark = self._muted(", ".join(filter(None, (terms[0].about, working.caption))))
            figures = "" if figures == plain(working.total) else f"= {figures}"
            return [
                _cells(f"<b>{escape(working.name)}</b> =", names, figures, f"= {total}", remark)
            ]
        rows = [self._heading(working.name, working.caption)]
        for at, term in enumerate(terms):
            figures, about = _figures(term) * (term.pattern != "{0}"), self._muted(term.about)
            rows.append(
                _cells("+" * bool(at), self._names(term), figures, plain(term.value), about)
            )
        if working.others:
            rest = self._muted(counted(working.others, "smaller term"))
            rows.append(_cells("+", rest, "", plain(working.remainder), ""))
        return [*rows, _cells("=", "", "", total, "")]

    def _names(self, term: Term) -> str:
        return escape(term.pattern).format(
            *(self._link(escape(x.label), x.link) for x in term.factors)
        )

    def _verdict(self, check: Check) -> str:
        colours = {Verdict.AGREES: self._theme.good, Verdict.KINK: self._theme.warning}
        words = f"{check.verdict.value} A finite difference gives {check.slope:.7g}"
        if check.verdict is Verdict.KINK:
            culprit = f", where {check.culprit} switches" * bool(check.culprit)
            sides = f"{plain(check.left)} on one side and {plain(check.right)} on the other"
            words = f"{check.verdict.value}{culprit}. The slope is {sides}"
        words += f" (float64, ±{plain(NUDGE)}), and backpropagation gives {check.gradient:.7g}."
        colour = colours.get(check.verdict, self._theme.error)
        return f'<span style="color: {colour}">{escape(words)}</span>'


def _figures(term: Term) -> str:
    bare = term.pattern == "{0}"
    numbers = (
        plain(x.value) if bare or x.value >= 0 else f"({plain(x.value)})" for x in term.factors
    )
    return escape(term.pattern).format(*numbers)


def _cells(lead: str, names: str, figures: str, value: str, remark: str) -> str:
    return (
        f'<tr><td align="right"><nobr>{lead}</nobr></td><td>{names}&nbsp;&nbsp;</td>'
        f'<td>{figures}</td><td align="right">&nbsp;&nbsp;{value}</td>'
        f"<td>&nbsp;&nbsp;{remark}</td></tr>"
    )
