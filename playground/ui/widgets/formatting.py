"""Numbers and words as the window shows them."""

import html
import re
from inspect import getdoc
from typing import Any

import numpy as np

from playground.layers import LayerHelp
from playground.training.records import Phase, Scores

NO_VALUE = "–"
PHASE_TITLES = {Phase.FORWARD: "Forward →", Phase.BACKWARD: "← Backward", Phase.UPDATE: "Update"}


def format_number(value: float | None, digits: int = 3, *, signed: bool = False) -> str:
    """A value to so many significant digits. Trailing zeros stay, so that live text is steady."""
    if value is None:
        return NO_VALUE
    if value == 0:
        return "0"
    sign = "+" if signed else "-"
    if 0.01 <= abs(value) < 10**digits:
        return f"{value:{sign}#.{digits}g}".removesuffix(".")
    return _short_exponent(f"{value:{sign}.{digits - 1}e}")


def format_amount(value: float) -> str:
    """A quantity in the user's own units, which are seldom read in powers of ten: 254,300."""
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else format_number(value, 4)


def format_scientific(value: float | None) -> str:
    """For a column that is read by its powers of ten."""
    return _short_exponent(f"{value:.1e}") if value else format_number(value)


def format_exact(value: np.floating[Any]) -> str:
    """The fewest digits that tell it from every other number of its type."""
    return _short_exponent(str(value))


def format_tick(value: float) -> str:
    """A tick's label: 0.5, 200, 15k, 1e-3."""
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if unit <= abs(value) < 1000 * unit:
            return f"{value / unit:.8g}{suffix}"
    if value == 0 or 0.01 <= abs(value) < 1000:
        return f"{value + 0.0:g}"
    mantissa, exponent = f"{value:.4e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}"


def _short_exponent(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else text


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def format_compact(count: int) -> str:
    """A count to three digits: 840, 48.0k, 1.25M."""
    rounded = float(f"{count:.3g}")
    power = min(4, (len(f"{rounded:.0f}") - 1) // 3)
    return format_number(rounded / 1000**power) + " kMGT"[power] if power else str(count)


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?])\s", text.strip(), maxsplit=1)[0]


def class_summary(kind: type) -> str:
    """The first paragraph of a class's docstring, on one line."""
    return " ".join((getdoc(kind) or "").partition("\n\n")[0].split())


def help_details(help: LayerHelp) -> dict[str, str]:
    """What follows a layer's summary, by heading."""
    return {"Formula": help.formula, "Shapes": help.shapes, "Use": help.use}


def help_tooltip(help: LayerHelp) -> str:
    rows = (
        f'<tr><td width="64"><b>{heading}</b></td><td width="290">{html.escape(text)}</td></tr>'
        for heading, text in help_details(help).items()
    )
    summary = f'<tr><td colspan="2">{html.escape(help.summary)}</td></tr>'
    return f'<table cellspacing="4">{summary}{"".join(rows)}</table>'


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so plain text has to be escaped to stay plain."""
    return "".join(f"<div>{html.escape(line)}</div>" for line in text.splitlines())


def format_plain(value: float, digits: int = 5) -> str:
    """As it would be written on paper, with no trailing zeros."""
    return _short_exponent(f"{value + 0.0:.{digits}g}")


def format_scores(scores: Scores, *, baseline: bool = True) -> str:
    """Without the targets' names, and with several as one range, so that it always fits."""
    words = _format_score(scores, baseline)
    return f"{words} on a sample of {scores.sample_size:,}" if scores.sample_size else words


def _format_score(scores: Scores, baseline: bool) -> str:
    if scores.accuracy is not None:
        return f"accuracy {scores.accuracy:.1%}" + f" (guessing {scores.baseline:.1%})" * baseline
    if len(errors := scores.errors) == 1:
        guessing = f" (guessing {format_amount(errors[0].baseline)})" * baseline
        return f"error {format_amount(errors[0].value)}{guessing}"
    ratios = [each.value / each.baseline for each in errors if each.baseline]
    least, most = (format_number(pick(ratios, default=None), 2) for pick in (min, max))
    span = least if least == most else f"{least} to {most}"
    return f"error in {len(errors):,} targets {span} times a guess's"
