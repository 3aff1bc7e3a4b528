"""Reads a formula as the window shows it, and works it out with NumPy. It knows no layer.

See Note [Formulas] in `playground/layers/formulas.py`. Whatever it cannot read is an error.
"""

import operator
import re
from functools import cache
from math import erf, pi, sqrt

import numpy as np

_NAME = r"(?:∂L/∂)?[A-Za-zα-ωΦ][A-Za-z_0-9]*′?(?:ₜ₋₁|ₜ)?"
_TOKEN = re.compile(rf", else|is even|mean of|max of|\+=|[\d.]+(?:e[-+]?\d+)?|{_NAME}(?:²?\()?|\S")
_BINARY = {
    "+": operator.add, "−": operator.sub, "·": operator.mul, "×": operator.mul, "/": np.divide,
    "^": np.float_power, ">": operator.gt, "<": operator.lt, "=": operator.eq, "@": operator.matmul,
}  # fmt: skip
_REDUCTIONS = {"Σ": np.sum, "mean of": np.mean, "max of": np.max}
_FUNCTIONS = {
    "exp": np.exp, "ln": np.log, "tanh": np.tanh, "sin": np.sin, "cos": np.cos, "sign": np.sign,
    "clip": np.clip, "erf": np.vectorize(erf), "softplus": lambda x: np.logaddexp(0, x),
    "σ": lambda x: 1 / (1 + np.exp(-x)), "relu": lambda x: np.maximum(x, 0),
    "max": lambda *xs: np.max(np.broadcast_arrays(*xs), 0), "min": np.minimum,
    "Φ": np.vectorize(lambda x: (1 + erf(x / sqrt(2))) / 2),
    "Φ′": lambda x: np.exp(-x * x / 2) / sqrt(2 * pi),
    "gelu": lambda x: x * _FUNCTIONS["Φ"](x),
    "softmax": lambda x: np.exp(x - np.logaddexp.reduce(x, -1, keepdims=True)),
    "flatten": np.ravel, "split": lambda x: x, "√": np.sqrt, "|": np.abs, "−": np.negative,
    "⌊": lambda x: np.floor(x).astype(int), "ᵀ": lambda x: x.swapaxes(-1, -2),
    "is even": lambda x: x % 2 == 0, "if": np.where,
}  # fmt: skip


class RankError(Exception):
    """The subscripts are for a tensor with another number of axes."""


def is_words(line):
    """Whether a line has no arithmetic in it."""
    return not re.search(r"[=←→+−*·×/√^²(\[]| - |Σ(?! is over)", re.sub(r"∂L/∂|∂y′?/∂", "", line))


class _Parser:
    """Parses a formula. A tree is a number, a name, or a tuple of an operation and its operands."""

    def __init__(self, text):
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def take(self, *wanted):
        return self._tokens.pop() if self._tokens[-1] in wanted else None

    def expect(self, *wanted):
        assert self._tokens[-1] in wanted, f"Expected one of {wanted}, not {self._tokens[-1]!r}."
        return self._tokens.pop()

    def expression(self):
        tree = self._comparison()
        if self.take("if"):
            condition = self._comparison()
            self.expect(", else")
            return "if", condition, tree, self.expression()
        return tree

    def several(self, read):
        trees = [read()]
        while self.take(","):
            trees.append(read())
        return trees

    def _comparison(self):
        tree = self._sum()
        if self.take("is even"):
            return "is even", tree
        return (sign, tree, self._sum()) if (sign := self.take(">", "<", "=")) else tree

    def _sum(self):
        tree = self._product()
        while sign := self.take("+", "−"):
            tree = sign, tree, self._product()
        return tree

    def _product(self):
        """Parse a product. Two names side by side are a matrix product."""
        tree = self._factor()
        while True:
            if sign := self.take("·", "×", "/"):
                tree = sign, tree, self._factor()
            elif re.fullmatch(_NAME, self._tokens[-1]) and self._tokens[-1] != "if":
                tree = "@", tree, self._factor()
            else:
                return tree

    def _factor(self):
        if sign := self.take("−", "√"):
            return sign, self._factor()
        if reduction := self.take(*_REDUCTIONS):
            return reduction, self._product()
        tree = self.atom()
        while sign := self.take("²", "³", "ᵀ", "^"):
            power = {"²": 2, "³": 3}.get(sign)
            tree = (sign, tree) if sign == "ᵀ" else ("^", tree, power or self.atom())
        return tree

    def atom(self):
        token = self._tokens.pop()
        if closing := {"(": ")", "|": "|", "⌊": "⌋"}.get(token):
            tree = self.expression()
            self.expect(closing)
            return tree if token == "(" else (token, tree)
        if token.endswith("("):
            tree = token.rstrip("²("), *self.several(self.expression)
            self.expect(")")
            return ("^", tree, 2) if "²" in token else tree
        if token[0].isdigit():
            return int(token) if token.isdigit() else float(token)
        assert re.fullmatch(_NAME, token), f"Cannot read {token!r}."
        if not self.take("["):
            return token
        tree = "[", token, *self.several(self.expression)
        self.expect("]")
        return tree


@cache
def _expression(text):
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("")
    return tree


@cache
def _equation(text):
    parser = _Parser(text)
    parts = parser.several(parser.atom), parser.expect("=", "+=", "←"), parser.expression()
    parser.expect("")
    return parts


def _subtrees(tree):
    yield tree
    for operand in tree[1:] if isinstance(tree, tuple) else ():
        yield from _subtrees(operand)


class Scope:
    """Named arrays and functions, which equations read and add to."""

    def __init__(self, values, results=(), batched=()):
        """`results` has an array of the right shape for each name that is to be worked out.

        The first axis of those that are `batched` is the sample's, which subscripts may leave out.
        """
        self.values, self.results, self.batched = {"π": pi, **values}, dict(results), set(batched)
        self.over = None
        """What Σ and mean do where there are no subscripts: a function of `np.sum` and an array."""
        self.border = None
        """A mode of `np.pad`, or "left out", for subscripts beyond an array's edges."""
        self.fill = 0
        """The value beyond the edges, if `border` is "constant"."""
        self.sizes = {}
        """The ranges of subscripts that index no axis by themselves."""
        self.assigned, self.unread = set(), set()
        self._target, self._grids, self._summed = None, {}, ()

    def evaluate(self, text):
        with np.errstate(all="ignore"):
            return self._value(_expression(text))

    def run(self, equation):
        targets, sign, tree = _equation(equation)
        target = targets[0]
        name = self._target = target if isinstance(target, str) else target[1]
        self._make_grids(target, tree)
        with np.errstate(all="ignore"):
            value = self._value(tree)
        if len(targets) > 1:
            assert tree[0] == "split"
            self.values |= zip(targets, np.split(value, len(targets), -1), strict=True)
        elif isinstance(target, str):
            self.values[name] = self.values[name] + value if sign == "+=" else value
        elif target[0] == "flatten":
            self.values[name] = value.reshape(self.results[name].shape)
        else:
            self._scatter(target, value, adds=sign == "+=")
        names = set(targets) if len(targets) > 1 else {name}
        self.assigned |= names
        if len(targets) == 1:  # A part of a split need not be used.
            self.unread.add(name)

    def _subscripts(self, tree):
        _, name, *subscripts = tree
        shape = self.results.get(name, self.values.get(name)).shape
        if name in self.batched and subscripts[0] != "n":
            subscripts.insert(0, "n")
        if len(subscripts) != len(shape):
            raise RankError(tree)
        return list(zip(subscripts, shape, strict=True))

    def _make_grids(self, target, tree):
        """Gives each subscript an axis of its own, so that broadcasting makes every combination."""
        left, right = (
            [
                pair
                for x in _subtrees(side)
                if isinstance(x, tuple) and x[0] == "["
                for pair in self._subscripts(x)
            ]
            for side in (target, tree)
        )
        sizes = dict(self.sizes) if left else {}
        for subscript, size in left + right:
            if isinstance(subscript, str):
                sizes[subscript] = min(size, sizes.get(subscript, size))
        grids = np.meshgrid(*map(np.arange, sizes.values()), indexing="ij", sparse=True)
        self._grids = dict(zip(sizes, grids, strict=True))
        kept = {x for subscript, _ in left for x in _subtrees(subscript)}
        self._summed = tuple(axis for axis, letter in enumerate(sizes) if letter not in kept)

    def _places(self, tree):
        """An index for each axis, and where all of them are within the array."""
        places, inside = [], True
        for subscript, size in self._subscripts(tree):
            place = np.asarray(self._value(subscript)).astype(int)
            if margin := max(0, -place.min(), place.max() + 1 - size):
                assert self.border, f"{tree} goes beyond the edges, and nothing says what is there."
                if self.border in ("constant", "left out"):
                    inside, place = inside & (place >= 0) & (place < size), place.clip(0, size - 1)
                else:
                    place = np.pad(np.arange(size), margin, self.border)[place + margin]
            places.append(place)
        return tuple(places), inside

    def _scatter(self, target, value, adds):
        name = target[1]
        if name not in self.assigned:
            self.values[name] = np.zeros(self.results[name].shape)
        places, inside = self._places(target)
        if adds:
            *places, value = np.broadcast_arrays(*places, value * inside)
            np.add.at(self.values[name], tuple(places), value)
        else:
            assert inside is True
            self.values[name][places] = value

    def _reduce(self, reduce, value):
        if self._grids:
            return reduce(value, self._summed, keepdims=True)
        if self._target == "L":
            return reduce(value)
        if self._target in self.results.keys() - self.batched:  # A parameter's gradient.
            shape = self.results[self._target].shape
            value = reduce(value, tuple(range(value.ndim - len(shape))))
            return reduce(
                value, tuple(axis for axis, x in enumerate(shape) if x == 1), keepdims=True
            )
        assert self.over, "Nothing says what the sum or the mean is over."
        return self.over(reduce, value)

    def _value(self, tree, missing=None):
        if isinstance(tree, str):
            self.unread.discard(tree)
            return self._grids[tree] if tree in self._grids else self.values[tree]
        if not isinstance(tree, tuple):
            return tree
        operation, *operands = tree
        if operation == "[":
            places, inside = self._places(tree)
            return np.where(inside, self._value(operands[0])[places], missing or self.fill)
        if operation in (*_REDUCTIONS, "mean"):
            ignored = operation == "max of" and self.border == "left out"
            value = self._value(*operands, -np.inf if ignored else 0)
            return self._reduce(_REDUCTIONS.get(operation, np.mean), value)
        values = [self._value(operand) for operand in operands]
        if operation in _BINARY and len(values) == 2:
            return _BINARY[operation](*values)
        own = self.values.get(operation)
        return (own if callable(own) else _FUNCTIONS[operation])(*values)
