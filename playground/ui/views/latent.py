"""The latent plane: test samples placed by their latents, and the sample decoded at a pointer."""

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QSpinBox

from playground.data.readers.predictions import Columns
from playground.probes import latent
from playground.probes.latent import DecodedSample, DecodedSampleProbe, LatentPoints
from playground.ui.plots import dots, scales
from playground.ui.plots.axes import LINE_HEIGHT, Align, PlotAxes, draw_text, text_width
from playground.ui.plots.input_preview import draw_input
from playground.ui.plots.key import KeyContent
from playground.ui.theme import colours
from playground.ui.views.base import ProbeView
from playground.ui.views.scatter import format_target, target_key
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label, with_accessible_name
from playground.ui.widgets.visibility import ProbeWatcher

_TICKS_WIDTH, _GAP, _SAMPLE_FRACTION, _RADIUS = 22, 8, 0.28, 1.8
_MAX_NAMED_CLASSES, _KEY_STEP = 12, 0.1
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1), Qt.Key.Key_Down: (0, -1),
}  # fmt: skip


class LatentPlaneView(ProbeView[LatentPoints]):
    """Shows the latent plane, beside the sample decoded at a point that the user moves."""

    title = "Latent plane"
    help = "Dots are test samples. Drag, or use the arrow keys, to decode any point."

    decoded_changed = Signal(object)

    def __init__(self, context: ViewContext) -> None:
        self.point = 0.0, 0.0
        """The latent's two values that are to be decoded."""
        self.x_axis = with_accessible_name(QSpinBox(), "Horizontal latent value")
        self.y_axis = with_accessible_name(QSpinBox(), "Vertical latent value")
        self._pickers = Label("Value", "caption"), self.x_axis, Label("by", "caption"), self.y_axis
        super().__init__(context)
        self.add_controls(*self._pickers)
        for box in (self.x_axis, self.y_axis):
            box.setToolTip("The two values of the latent to draw. The others are held at 0.")
            box.valueChanged.connect(self._choose_axes)
        changes = context.focus.changed, context.editor.changed
        self.decoded = ProbeWatcher(
            self, context.run, self._decoding_probe, self._on_decoded, *changes
        )
        self.surface.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.surface.setCursor(Qt.CursorShape.CrossCursor)
        self.surface.installEventFilter(self)
        context.editor.loaded.connect(lambda: self.move_to(0, 0))

    # The axes and the point.

    def make_probe(self) -> latent.LatentPointsProbe:
        plan = self.context.plan
        size, axes = latent.latent_size(plan), self.focus.latent_axes_in(plan)
        for box, axis in zip((self.x_axis, self.y_axis), axes, strict=True):
            box.blockSignals(True)
            box.setMaximum(max(1, size - 1))
            box.setValue(axis)
            box.blockSignals(False)
        for widget in self._pickers:
            widget.setVisible(size > 2)
        return latent.LatentPointsProbe(axes)

    def _choose_axes(self) -> None:
        """Apply the selection. Picking the other axis's value swaps the two."""
        axes = self.x_axis.value(), self.y_axis.value()
        swapped = self.focus.latent_axes_in(self.context.plan)[::-1]
        self.focus.set(latent_axes=swapped if axes[0] == axes[1] else axes)

    def _decoding_probe(self) -> DecodedSampleProbe:
        axes = self.focus.latent_axes_in(self.context.plan)
        return DecodedSampleProbe(axes, self.point, self.focus.sample)

    def move_to(self, x: float, y: float) -> None:
        """Decode a point. In a drag, each request waits for the last, or none would be shown."""
        limit = self.result.extent if self.result else np.inf
        x, y = np.clip((x, y), -limit, limit).round(3).tolist()
        self.point = x, y
        if self.decoded.probe in self.context.run.snapshot.results or not self.decoded.value:
            self.decoded.update_probe()
        self.surface.update()

    def _on_decoded(self, sample: DecodedSample | None) -> None:
        if sample and sample.point != self.point:
            self.decoded.update_probe()
        self.decoded_changed.emit(sample)
        self.surface.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if (result := self.result) is None:
            return False
        if isinstance(event, QMouseEvent) and event.buttons() & Qt.MouseButton.LeftButton:
            axes, place = self.axes(result), event.position()
            if event.type() == QEvent.Type.MouseMove or axes.area.contains(place):
                self.move_to(*axes.value_at(place))
        elif isinstance(event, QKeyEvent) and event.key() in _ARROWS:
            is_plain = not event.modifiers() & Qt.KeyboardModifier.AltModifier
            if event.type() == QEvent.Type.KeyPress and is_plain:
                is_long = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
                stride = _KEY_STEP * (5 if is_long else 1)
                self.move_to(*np.add(self.point, np.multiply(_ARROWS[event.key()], stride)))
                return True
        return False

    def click(self, result: LatentPoints, point: QPointF, *, double: bool) -> None:
        if double and (index := self.axes(result).nearest(result.points, point)) is not None:
            self.focus.follow_sample(index)

    # Drawing.

    def help_text(self) -> str:
        has_dots = self.result is None or len(self.result.points)
        return self.help if has_dots else "Drag, or use the arrow keys, to decode any point."

    def axes(self, result: LatentPoints) -> PlotAxes:
        bounds, scale = self.plot_rect, scales.exact(-result.extent, result.extent, 4)
        width = bounds.width() * (1 - _SAMPLE_FRACTION) - _TICKS_WIDTH - _GAP
        side = int(min(width, bounds.height() - LINE_HEIGHT - 6))
        return PlotAxes(QRectF(_TICKS_WIDTH, 6, side, side), scale, scale)

    def key_content(self, result: LatentPoints) -> KeyContent:
        if lost := int((~np.isfinite(result.points)).any(1).sum()):
            return f"{lost:,} not finite"
        return (
            target_key(result.classes, result.targets, self.theme)
            if len(result.points)
            else "no encoder"
        )

    def paint(self, painter: QPainter, result: LatentPoints) -> None:
        axes, theme = self.axes(result), self.theme
        axes.draw(painter, theme)
        painter.setPen(QColor(theme.accent if self.surface.hasFocus() else theme.border))
        painter.drawRect(axes.area)
        span = scales.finite_range(result.targets)
        fills = colours.target_colours(result.targets, len(result.classes), span, theme)
        dots.draw(painter, axes, result.points, fills, _RADIUS)
        if len(result.classes) <= _MAX_NAMED_CLASSES:
            self._paint_class_names(painter, axes, result)
        if self.focus.sample < len(result.points) and self.focus.query is None:
            axes.ring(painter, result.points[self.focus.sample], theme.muted, 3.5)
        axes.ring(painter, self.point, theme.panel, 7.5)
        axes.ring(painter, self.point, theme.text)
        if sample := self.decoded.value:
            self._paint_decoded(painter, axes, sample)

    def _paint_class_names(self, painter: QPainter, axes: PlotAxes, result: LatentPoints) -> None:
        """Name each class just above its median point, unless that would cover another name."""
        taken: list[QRectF] = []
        is_finite = np.isfinite(result.points).all(1)
        for index, name in enumerate(result.classes):
            if not len(points := result.points[is_finite & (result.targets == index)]):
                continue
            x, y = np.median(points.astype(float), axis=0)
            box = QRectF(0, 0, text_width(painter, name) + 4, LINE_HEIGHT - 3)
            box.moveCenter(QPointF(axes.x(x), axes.y(y) - box.height() * 0.75))
            if axes.area.contains(box) and not any(map(box.intersects, taken)):
                taken.append(box)
                painter.fillRect(box, colours.with_alpha(self.theme.panel, 0.8))
                draw_text(painter, box, name, self.theme.text)

    def _paint_decoded(self, painter: QPainter, axes: PlotAxes, sample: DecodedSample) -> None:
        left, muted = axes.area.right() + _GAP, self.theme.muted
        side = min(self.plot_rect.width() - left, axes.area.height() - 2 * LINE_HEIGHT)
        line = QRectF(left, axes.area.top(), side, LINE_HEIGHT)
        draw_text(painter, line, "decoded from", muted)
        draw_text(
            painter, line.translated(0, LINE_HEIGHT), "{:.2f}, {:.2f}".format(*sample.point), muted
        )
        box = QRectF(left, line.bottom() + LINE_HEIGHT + 2, side, side)
        if sample.preview.text:
            painter.setPen(QColor(self.theme.text))
            box.setBottom(axes.area.bottom())
            painter.drawText(box, Align.AlignHCenter, sample.preview.text.replace(", ", "\n"))
        else:
            draw_input(painter, box, sample.preview, self.theme)

    def describe(self, result: LatentPoints, point: QPointF) -> str | None:
        if (index := self.axes(result).nearest(result.points, point)) is None:
            return None
        target = format_target(result.classes, result.targets[index])
        return f"Test sample {index}: {target}. Double-click to follow it."

    def csv_columns(self, result: LatentPoints) -> Columns:
        columns = zip(result.axes, result.points.T.tolist(), strict=True)
        return {
            "sample": list(range(len(result.points))),
            **{f"latent {axis}": values for axis, values in columns},
            "target": [format_target(result.classes, value) for value in result.targets],
        }
