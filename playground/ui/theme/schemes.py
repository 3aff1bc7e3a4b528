"""Every colour, font and distance that the window uses."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QFont

from playground.layers import Family


@dataclass(frozen=True, eq=False)
class ColourScheme:
    """A named set of colours, each written as "#rrggbb" (red, green and blue in hex)."""

    name: str
    """The scheme's name, which is also the folder of its icons."""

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

    series: tuple[str, ...]
    """Categorical colours. No more than six stay distinct for red-green colour-blind viewers."""
    neutral: str
    """A grey, used for example for layers that only rearrange values."""
    depth_ramp: tuple[str, ...]
    """The stops of a ramp from first layer to last, for more curves than `series` has colours."""

    @property
    def family_colours(self) -> Mapping[Family, str]:
        """The colour of each layer family. Colours are few, so related families share one."""
        blue, green, gold, violet, red, pink = self.series
        return {
            Family.BLOCK: self.text,
            Family.DENSE: gold,
            Family.CONVOLUTION: blue,
            Family.ACTIVATION: green,
            Family.LOSS: red,
            Family.CUSTOM: gold,
            Family.GENERATIVE: pink,
            **dict.fromkeys((Family.POOLING, Family.NORM), violet),
            **dict.fromkeys((Family.RECURRENT, Family.ATTENTION), pink),
            **dict.fromkeys((Family.DATA, Family.SHAPE, Family.RESIZING), self.neutral),
        }


DARK = ColourScheme(
    name="dark",
    canvas="#14171c",
    panel="#1b1f26",
    card="#242a34",
    hover="#2f3744",
    field="#12151a",
    border="#303743",
    selection="#24385a",
    wire="#69758a",
    text="#ebeef3",
    muted="#9aa4b4",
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
    series=("#5194ff", "#6bdba8", "#f3c84b", "#cbadfb", "#f56a61", "#ff9cd0"),
    neutral="#8b8f96",
    depth_ramp=("#8f7bff", "#3fb8c4", "#f5e05a"),
)


LIGHT = ColourScheme(
    name="light",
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
    positive="#bf5400",
    negative="#1f6bdb",
    zero="#f5f6f8",
    non_finite="#c800bd",
    series=("#1b61cf", "#098169", "#8f6c00", "#5b2a8b", "#a21e28", "#b24294"),
    neutral="#9aa1ad",
    depth_ramp=("#3d1a78", "#1f8a94", "#a88a00"),
)


class _ThemeSignals(QObject):
    changed = Signal()


class Theme(ColourScheme):
    """The active colour scheme, and the sizes in pixels that all schemes share.

    A theme changes in place, so read a colour when painting, or read it again on `changed`.
    """

    small: int = 11
    compact: int = 12
    body: int = 13
    heading: int = 15
    figure: int = 24

    gap: int = 6
    margin: int = 12
    radius: int = 6

    def font(self, size: int, *, bold: bool = False) -> QFont:
        """Return the system's interface font at a size in pixels."""
        font = QFont()
        font.setPixelSize(size)
        font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
        return font

    def scalable_font(self, size: int, *, bold: bool = False) -> QFont:
        """Return an unhinted font for zoomable text. Hinting would distort its spacing."""
        font = self.font(size, bold=bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        return font

    def __init__(self, scheme: ColourScheme = DARK) -> None:
        super().__init__(**vars(scheme))
        self.scheme = scheme
        self._signals = _ThemeSignals()
        self.changed = self._signals.changed

    def set_scheme(self, scheme: ColourScheme) -> None:
        if scheme is not self.scheme:
            vars(self).update(vars(scheme), scheme=scheme)
            self.changed.emit()
