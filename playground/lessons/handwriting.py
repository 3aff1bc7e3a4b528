"""Reads mathematics as students write it: "2(x − t)", "tanh²(x)", "z = −0.5" or "88%"."""

import re

from playground.errors import TextError, UserError
from playground.layers import expressions

_ARGUMENT = r"\(((?:[^()]|\([^()]*\))*)\)"
_DEFINITIONS = {
    "cosh": "((exp({0}) + exp(-({0}))) / 2)",
    "sinh": "((exp({0}) - exp(-({0}))) / 2)",
    "sech": "(2 / (exp({0}) + exp(-({0}))))",
}
_FUNCTIONS = {*expressions.FUNCTIONS, *expressions.SYNONYMS}
_TOKEN = re.compile(r"(?P<number>[\d.]+(?:e[-+−]?\d+)?)|(?P<name>[^\W\d²]\w*(?<!²))|\*\*|\S")


def _with_times_signs(text: str) -> str:
    """Put a * wherever one operand follows another, except between two numbers."""
    written, before = [], None
    for token in _TOKEN.finditer(text):
        if before and (token.lastgroup or token[0] == "("):
            ends_operand = before[0] in (")", "²") or (
                before.lastgroup and before[0] not in _FUNCTIONS
            )
            is_one_number = before.lastgroup == token.lastgroup == "number"
            written += ["*"] if ends_operand and not is_one_number else []
        written.append(token[0])
        before = token
    return " ".join(written)


def parse(typed: str, *, has_names: bool) -> expressions.Expression:
    """Parse an answer. Where it `has_names`, x is one of them, and otherwise a times sign."""
    if len(typed) > expressions.MAX_LENGTH:
        raise UserError(f"An answer has at most {expressions.MAX_LENGTH} characters.")
    if re.fullmatch(r"\s*[-−]?\d+,\d+\s*", typed):  # A decimal comma, or one between thousands?
        raise UserError("Write it without a comma: 0.25, or 1250.")
    text = (
        re.split(r"(?<![<>])=", typed)[-1].replace("%", "/100").replace("[", "(").replace("]", ")")
    )
    text = text if has_names else re.sub(r"(?<![A-Za-z])x(?![A-Za-z])", "*", text)
    text = re.sub(rf"([^\W\d²]{{2,}}|σ)(?:²|\^ ?2)\s*{_ARGUMENT}", r"\1(\2)^2", text)
    text = re.sub(
        rf"({'|'.join(_DEFINITIONS)})\s*{_ARGUMENT}",
        lambda x: _DEFINITIONS[x[1]].format(x[2]),
        text,
    )
    try:
        return expressions.parse(_with_times_signs(text))
    except TextError as error:  # The place that it names is one in the rewritten text.
        raise UserError(re.sub(r", at character \d+,", "", str(error))) from None
