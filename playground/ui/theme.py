"""Every colour, font and distance that the window uses, as one value."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtGui import QFont

from playground.model.layers import Family


@dataclass(frozen=True)
class Theme:
    """Colours are "#rrggbb". Sizes are in pixels."""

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


DARK = Theme(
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
