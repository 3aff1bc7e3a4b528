"""Formats numbers, scores and tooltips for the window."""

import html
from inspect import getdoc
from typing import Any

import numpy as np

from playground.layers import LayerHelp, TensorSpec, format_shape
from playground.schema import Setting
from playground.training.records import Phase, Scores

NO_VALUE = "–"
PHASE_TITLES = {Phase.FORWARD: "Forward →", Phase.BACKWARD: "← Backward", Phase.UPDATE: "Update"}


def format_number(value: float | None, digits: int = 3, *, signed: bool = False) -> str:
    """Format to `digits` significant digits. Trailing zeros stay, so that live text is steady."""
    if value is None:
        return NO_VALUE
    if value == 0:
        return "0"
    sign = "+" if signed else "-"
    if 0.01 <= abs(value) < 10**digits:
        return f"{value:{sign}#.{digits}g}".removesuffix(".")
    return _short_exponent(f"{value:{sign}.{digits - 1}e}")


def format_amount(value: float) -> str:
    """Format a quantity in the user's own units, avoiding exponents: 254,300."""
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else format_number(value, 4)


def format_scientific(value: float | None) -> str:
    """Format with an exponent, for a column that is compared by order of magnitude: 1.2e-3."""
    return _short_exponent(f"{value:.1e}") if value else format_number(value)


def format_exact(value: np.floating[Any]) -> str:
    """Format with the fewest digits that identify the value within its dtype."""
    return _short_exponent(str(value))


def format_tick(value: float) -> str:
    """Format the label of an axis tick: 0.5, 200, 15k, 1e-3."""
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


def format_compact(count: int) -> str:
    """Format a count to three digits: 840, 48.0k, 1.25M."""
    rounded = float(f"{count:.3g}")
    power = min(4, (len(f"{rounded:.0f}") - 1) // 3)
    return format_number(rounded / 1000**power) + " kMGT"[power] if power else str(count)


def class_summary(kind: type) -> str:
    """The first paragraph of a class's docstring, on one line."""
    return " ".join((getdoc(kind) or "").partition("\n\n")[0].split())


def help_details(help: LayerHelp) -> dict[str, str]:
    """The sections of a layer's help that follow its summary, by heading."""
    return {"Formula": help.formula, "Shapes": help.shapes, "Use": help.use}


def help_tooltip(help: LayerHelp) -> str:
    """A layer's help as a rich-text tooltip."""
    rows = (
        f'<tr><td width="64"><b>{heading}</b></td><td width="290">{html.escape(text)}</td></tr>'
        for heading, text in help_details(help).items()
    )
    summary = f'<tr><td colspan="2">{html.escape(help.summary)}</td></tr>'
    return f'<table cellspacing="4">{summary}{"".join(rows)}</table>'


def setting_tooltip(setting: Setting) -> str:
    """A setting's help, under its label and its name in code, which is PyTorch's if it has one."""
    heading = f"<b>{html.escape(setting.label)}</b> (<code>{setting.name}</code>)"
    return f"<div>{heading}</div>{tooltip(setting.help)}"


def tooltip(text: str) -> str:
    """Escape plain text for a tooltip, which Qt might otherwise take for HTML."""
    return "".join(f"<div>{html.escape(line)}</div>" for line in text.splitlines())


def format_plain(value: float, digits: int = 5) -> str:
    """Format a number as it would be written on paper, with no trailing zeros."""
    return _short_exponent(f"{value + 0.0:.{digits}g}")


def format_scores(scores: Scores, *, baseline: bool = True) -> str:
    """Format test scores for one short line: targets are unnamed, and several become a range."""
    text = _format_score(scores, baseline)
    return f"{text} on a sample of {scores.sample_size:,}" if scores.sample_size else text


def _format_score(scores: Scores, baseline: bool) -> str:
    if accuracies := scores.accuracies:
        name, value, majority = accuracies[0]
        text = f"{name} {value:.1%}"
        return f"{text} (baseline {majority:.1%})" if baseline else text
    if forecast := scores.forecast:
        text = f"error {format_amount(forecast.rmse)}"
        others = ", ".join(f"{name} {format_amount(x)}" for name, x in forecast.baselines.items())
        return f"{text} ({others})" if baseline else text
    if not scores.errors:
        return "no predictions to score"
    if len(errors := scores.errors) == 1:
        text = f"error {format_amount(errors[0].value)}"
        return f"{text} (baseline {format_amount(errors[0].baseline)})" if baseline else text
    ratios = [error.value / error.baseline for error in errors if error.baseline]
    low, high = (format_number(pick(ratios, default=None), 2) for pick in (min, max))
    span = low if low == high else f"{low} to {high}"
    return f"error in {len(errors):,} targets {span} times the baseline"


def format_spec(spec: TensorSpec) -> str:
    """The shape of one sample's value. A single id has no axes, and is called "id"."""
    return "id" if spec.vocab_size and not spec.shape else format_shape(spec.shape)
