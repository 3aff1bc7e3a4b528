"""An explanation as rich text, in which numbers are links."""

from html import escape
from itertools import count

from playground.explain.chain import ChainRule
from playground.explain.derivation import Equation, Explanation, Term
from playground.explain.gradient_check import EPSILON, CheckVerdict, GradientCheck
from playground.explain.subjects import Subject
from playground.text import format_count
from playground.training.weights import GRADIENT
from playground.ui.panels.debugger.typesetting import Typesetter
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_plain

_MAX_INLINE_TERMS, _CHAIN_TYPE_SIZES = 2, (22, 20, 18, 16, 15)
_SINGLE_FACTOR = "{0}"
"""The pattern of a term that is just one number."""
_LINK_IDS = count()


class ExplanationHtml:
    """An explanation rendered as `html`, with the subject of each of its `links` by URL.

    No URL is ever reused, so a link from an earlier explanation cannot lead to the wrong subject.
    """

    def __init__(
        self, explanation: Explanation, check: GradientCheck | None, chain: ChainRule | None,
        theme: Theme, width: float,
    ) -> None:  # fmt: skip
        self.links: dict[str, Subject] = {}
        self._theme, derivation = theme, explanation.derivation
        related = [self._link(escape(title), subject) for title, subject in explanation.related]
        rows = [row for equation in derivation.equations for row in self._rows(equation)]
        if derivation.sensitivities:
            rows.append(self._heading("It is most sensitive to", "derivatives from autograd"))
        for term in derivation.sensitivities:
            factors = f"{self._names(term)} = {_format_values(term)}"
            rows.append(_table_row("", factors, self._muted("∂y/∂x ="), format_plain(term.value)))
        notes = self._verdict(check) if check else "", escape(derivation.note)
        own = f'<table cellspacing="0" cellpadding="2">{"".join(rows)}</table>' if rows else ""
        if derivation.formula:
            own += f"<div>{self._muted(derivation.formula)}</div>"
        parts = [own, f"<div>{' · '.join(related)}</div>"]
        if chain:  # It comes before the last link of a gradient, and after a weight's own history.
            parts.insert(
                1 if rows and chain.subject.part != GRADIENT else 0, self._chain(chain, width)
            )
        self.html = "".join([*(f"<div>{note}</div>" for note in notes if note), *parts])

    def _chain(self, chain: ChainRule, width: float) -> str:
        """The chain rule, in the largest type that takes no more lines than a smaller would."""
        setters = (Typesetter(self._theme, x, width, link=self._link) for x in _CHAIN_TYPE_SIZES)
        lines = min((each.lines(chain.equation) for each in setters), key=len)
        heading = f"<b>The chain rule {escape(chain.when)}</b>&nbsp; "
        return f"<div>{heading}{self._muted(chain.equation.caption)}</div>{''.join(lines)}"

    def _link(self, html: str, subject: Subject | None) -> str:
        if subject is None:
            return html
        self.links[url := str(next(_LINK_IDS))] = subject
        style = f"color: {self._theme.accent}; text-decoration: none; white-space: nowrap"
        return f'<a href="{url}" style="{style}">{html}</a>'

    def _muted(self, text: str) -> str:
        return f'<span style="color: {self._theme.muted}">{escape(text)}</span>'

    def _heading(self, name: str, caption: str) -> str:
        return f'<tr><td colspan="5"><b>{escape(name)}</b>&nbsp; {self._muted(caption)}</td></tr>'

    def _rows(self, equation: Equation) -> list[str]:
        """The table rows of an equation: one for a short sum, or one per term for a long one."""
        terms, total = equation.terms, f"<b>{format_plain(equation.total)}</b>"
        is_short = len(terms) <= _MAX_INLINE_TERMS and not equation.omitted
        if is_short and len({term.note for term in terms}) == 1:
            names = " + ".join(map(self._names, terms))
            values = " + ".join(map(_format_values, terms))
            values = "" if values == format_plain(equation.total) else f"= {values}"
            note = self._muted(", ".join(filter(None, (terms[0].note, equation.caption))))
            lead = f"<b>{escape(equation.name)}</b> ="
            return [_table_row(lead, names, values, f"= {total}", note)]
        rows = [self._heading(equation.name, equation.caption)]
        for index, term in enumerate(terms):
            lead, note = "+" if index else "", self._muted(term.note)
            values = "" if term.pattern == _SINGLE_FACTOR else _format_values(term)
            rows.append(_table_row(lead, self._names(term), values, format_plain(term.value), note))
        if equation.omitted:
            omitted = self._muted(format_count(equation.omitted, "smaller term"))
            rows.append(_table_row("+", omitted, "", format_plain(equation.remainder)))
        return [*rows, _table_row("=", "", "", total)]

    def _names(self, term: Term) -> str:
        """A term written with its factors' names, each a link."""
        names = (self._link(escape(factor.label), factor.link) for factor in term.factors)
        return escape(term.pattern).format(*names)

    def _verdict(self, check: GradientCheck) -> str:
        text = f"{check.verdict.value} A finite difference gives {check.finite_difference:.7g}"
        if check.verdict is CheckVerdict.KINK:
            cause = f", where {check.kink_layer} switches" if check.kink_layer else ""
            left, right = format_plain(check.left), format_plain(check.right)
            text = f"{check.verdict.value}{cause}. "
            text += f"The derivative is {left} on one side and {right} on the other"
        text += f" (float64, ±{format_plain(EPSILON)}), "
        text += f"and backpropagation gives {check.gradient:.7g}."
        colours = {CheckVerdict.AGREES: self._theme.good, CheckVerdict.KINK: self._theme.warning}
        colour = colours.get(check.verdict, self._theme.error)
        return f'<span style="color: {colour}">{escape(text)}</span>'


def _format_values(term: Term) -> str:
    """A term written with its factors' values. Negative ones are bracketed, unless alone."""
    is_alone = term.pattern == _SINGLE_FACTOR
    values = (factor.value for factor in term.factors)
    texts = (format_plain(x) if is_alone or x >= 0 else f"({format_plain(x)})" for x in values)
    return escape(term.pattern).format(*texts)


def _table_row(lead: str, names: str, values: str, result: str, note: str = "") -> str:
    return (
        f'<tr><td align="right"><nobr>{lead}</nobr></td><td>{names}&nbsp;&nbsp;</td>'
        f'<td>{values}</td><td align="right">&nbsp;&nbsp;{result}</td>'
        f"<td>&nbsp;&nbsp;{note}</td></tr>"
    )
