"""Every colour, font and distance that the window uses."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QFont

from playground.model.layers import Family


@dataclass(frozen=True, eq=False)
class Scheme:
    """Colours, each "#rrggbb"."""

    canvas: str
    panel: str
    card: str
    hover: str
    field: str
    border: str
    selection: str
    wire: str

    text: str
    muted: str
    disabled: str
    accent: str
    on_accent: str

    good: str
    warning: str
    error: str

    positive: str
    negative: str
    zero: str
    non_finite: str

    families: Mapping[Family, str]
    series: tuple[str, ...]


DARK = Scheme(
    canvas="#14171c",
    panel="#1b1f26",
    card="#242a34",
    hover="#2f3744",
    field="#12151a",
    border="#303743",
    selection="#24385a",
    wire="#69758a",
    text="#e4e8ef",
    muted="#939dae",
    disabled="#596273",
    accent="#5b9dff",
    on_accent="#0c1422",
    good="#4fc79c",
    warning="#eec35e",
    error="#f7767e",
    positive="#ffa245",
    negative="#559fff",
    zero="#171a20",
    non_finite="#ff3df2",
    families={
        Family.DATA: "#939dae",
        Family.DENSE: "#eec35e",
        Family.CONVOLUTION: "#5b9dff",
        Family.ACTIVATION: "#4fc79c",
        Family.POOLING: "#b58cf6",
        Family.SHAPE: "#7f8aa0",
        Family.BLOCK: "#e4e8ef",
        Family.NORM: "#b4c95c",
        Family.RECURRENT: "#f59bd3",
        Family.ATTENTION: "#5fd4e8",
        Family.RESIZING: "#7f8aa0",
        Family.LOSS: "#f7767e",
    },
    series=("#5b9dff", "#4fc79c", "#eec35e", "#b58cf6", "#f7767e", "#5fd4e8", "#f59bd3", "#b4c95c"),
)


LIGHT = Scheme(
    canvas="#f1f3f6",
    panel="#fbfcfd",
    card="#ffffff",
    hover="#e6eaf0",
    field="#ffffff",
    border="#d5dae2",
    selection="#d8e6fd",
    wire="#7f899b",
    text="#1b212b",
    muted="#586274",
    disabled="#a0a8b6",
    accent="#1c62d1",
    on_accent="#ffffff",
    good="#0b7355",
    warning="#855f00",
    error="#bf2c3a",
    positive="#d96a00",
    negative="#1f6bdb",
    zero="#f5f6f8",
    non_finite="#c800bd",
    families={
        Family.DATA: "#939dae",
        Family.DENSE: "#eec35e",
        Family.CONVOLUTION: "#5b9dff",
        Family.ACTIVATION: "#4fc79c",
        Family.POOLING: "#b58cf6",
        Family.SHAPE: "#7f8aa0",
        Family.BLOCK: "#e4e8ef",
        Family.NORM: "#b4c95c",
        Family.RECURRENT: "#f59bd3",
        Family.ATTENTION: "#5fd4e8",
        Family.RESIZING: "#7f8aa0",
        Family.LOSS: "#f7767e",
    },
    series=("#5b9dff", "#4fc79c", "#eec35e", "#b58cf6", "#f7767e", "#5fd4e8", "#f59bd3", "#b4c95c"),
)


class _Herald(QObject):
    changed = Signal()


class Theme(Scheme):
    """The scheme in use, and the sizes, in pixels, that all schemes share.

    It changes in place, so read a colour when painting, or read it again on `changed`.
    """

    small: int = 11
    body: int = 13
    heading: int = 15
    figure: int = 24

    gap: int = 6
    margin: int = 12
    radius: int = 6

    def font(self, size: int, *, bold: bool = False) -> QFont:
        """The system's own interface font."""
        font = QFont()
        font.setPixelSize(size)
        font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
        return font

    def scalable_font(self, size: int, *, bold: bool = False) -> QFont:
        """For text that is zoomed: hinted letters would not keep their spacing."""
        font = self.font(size, bold=bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        return font

    def __init__(self, scheme: Scheme = DARK) -> None:
        super().__init__(**vars(scheme))
        self.scheme = scheme
        self._herald = _Herald()
        self.changed = self._herald.changed

    def use(self, scheme: Scheme) -> None:
        if scheme is not self.scheme:
            vars(self).update(vars(scheme), scheme=scheme)
            self.changed.emit()
