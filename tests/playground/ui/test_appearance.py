from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from playground.layers import Family
from playground.ui.theme import style
from playground.ui.theme.colours import layer_colours
from playground.ui.theme.schemes import DARK, LIGHT, Theme
from tests.playground.ui.panels import command

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
COLOUR_VISION = {
    "normal": np.eye(3),
    "protanopia": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deuteranopia": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])

each_scheme = pytest.mark.parametrize("scheme", [DARK, LIGHT], ids=lambda scheme: scheme.name)


def linear_rgb(colour):
    rgb = np.array(QColor(colour).getRgbF()[:3])
    return np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)


def contrast(first, second):
    """Return the contrast ratio of two colours, as WCAG defines it."""
    dark, light = sorted(TO_XYZ[1] @ linear_rgb(colour) for colour in (first, second))
    return (light + 0.05) / (dark + 0.05)


def distance(first, second, vision):
    """Return the CIELAB distance between two colours. About 2 is just noticeable."""

    def lab(colour):
        xyz = (
            TO_XYZ @ np.clip(COLOUR_VISION[vision] @ linear_rgb(colour), 0, 1) / TO_XYZ.sum(axis=1)
        )
        x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
        return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])

    return np.linalg.norm(lab(first) - lab(second))


def colours_in(widget):
    image = widget.grab().toImage()
    pixels = np.frombuffer(image.constBits(), np.uint32)
    return {f"#{pixel & 0xFFFFFF:06x}" for pixel in np.unique(pixels).tolist()}


def set_system_scheme(scheme):
    QApplication.styleHints().colorSchemeChanged.emit(scheme)
    QApplication.processEvents()


@each_scheme
@pytest.mark.parametrize("vision", COLOUR_VISION)
def test_colours_that_mean_different_things_can_be_told_apart(scheme, vision):
    assert scheme.family_colours.keys() == set(Family)
    for group in (
        scheme.series,
        set(scheme.family_colours.values()),
        (scheme.positive, scheme.negative, scheme.zero),
        layer_colours(scheme, 21)[::10],
    ):
        for first, second in combinations(group, 2):
            assert distance(first, second, vision) > 15, (first, second)


@each_scheme
def test_text_has_enough_contrast_with_its_background(scheme):
    foregrounds = (
        scheme.text,
        scheme.muted,
        scheme.accent,
        scheme.good,
        scheme.warning,
        scheme.error,
    )
    backgrounds = scheme.canvas, scheme.panel, scheme.card, scheme.field
    pairs = [(foreground, background) for foreground in foregrounds for background in backgrounds]
    pairs += [(foreground, scheme.panel) for foreground in (*scheme.series, scheme.positive)]
    pairs += [(scheme.on_accent, scheme.accent), (scheme.text, scheme.selection)]
    pairs += [(scheme.muted, scheme.selection), (scheme.muted, scheme.hover)]
    assert [pair for pair in pairs if contrast(*pair) < 4.5] == []
    assert all(contrast(colour, scheme.panel) >= 3 for colour in layer_colours(scheme, 30))


@each_scheme
def test_positive_is_orange_and_negative_blue(scheme):
    assert 20 < QColor(scheme.positive).hue() < 40
    assert 205 < QColor(scheme.negative).hue() < 225


@each_scheme
@pytest.mark.parametrize("name", ["play", "pause", "check", "chevron", "folded"])
def test_each_icon_has_its_schemes_colour(qapp, scheme, name):
    image = style.icon(name, Theme(scheme)).pixmap(64).toImage()
    pixels = {image.pixelColor(x, y).name(QColor.NameFormat.HexArgb) for x, y in np.ndindex(64, 64)}
    foreground = scheme.muted if name in ("chevron", "folded") else scheme.on_accent
    assert f"#ff{foreground[1:]}" in pixels


def test_every_panel_follows_a_change_of_the_system_scheme(user):
    window = user.window
    user.train(3)
    user.press("Ctrl+4", "Ctrl+3")
    set_system_scheme(Qt.ColorScheme.Light)
    for view in (
        window.toolbar,
        window.layer_palette,
        window.plots,
        window.inspector,
        window.status,
    ):
        assert LIGHT.panel in colours_in(view)
        assert not {DARK.panel, DARK.accent, DARK.positive, *DARK.series} & colours_in(view), view
    assert window.plots.gradients.lines["conv1"].mean.opts["pen"].color() == LIGHT.series[0]
    user.press("Ctrl+4")
    [docstring] = window.code.text.document().firstBlock().layout().formats()
    assert docstring.format.foreground().color() == LIGHT.good


def test_a_chosen_theme_overrides_the_system_and_is_remembered(launch, stored):
    user = launch(preferences=stored())
    command(user, "theme light")
    set_system_scheme(Qt.ColorScheme.Dark)
    assert user.window.theme.scheme is LIGHT
    assert launch(preferences=stored()).window.theme.scheme is LIGHT
    user.return_to_window()
    command(user, "follow the system")
    assert user.window.theme.scheme is DARK
