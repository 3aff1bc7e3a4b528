"""The canvas widget, which turns mouse and keyboard events into gestures and edits."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QFocusEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QLineEdit

from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.events import Connectable
from playground.app.focus import Focus
from playground.explain.subjects import ActivationSubject
from playground.layers import Block
from playground.model.document import Node
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.selection import Selection
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.layout.grid import Point
from playground.model.layout.ports import HEIGHT, WIDTH
from playground.probes.base import Probe
from playground.probes.flow import ManualPhaseProbe, WireNumbersProbe, numbered_outputs
from playground.probes.layer_statistics import GradientFlowProbe
from playground.probes.parameters import ParameterRowsProbe
from playground.probes.sample import BatchLossProbe, ThumbnailsProbe
from playground.training.replay.recorded_step import NodeStop
from playground.ui.canvas import gestures
from playground.ui.canvas.card import CardItem
from playground.ui.canvas.flow import FlowPlayer
from playground.ui.canvas.gestures import ClickGesture, DropGesture, Gesture, PanGesture
from playground.ui.canvas.node import NodeItem
from playground.ui.canvas.numbers import shows_gradients
from playground.ui.canvas.overlays import Breadcrumb, Callout, Minimap
from playground.ui.canvas.prompts import CanvasPrompts
from playground.ui.canvas.viewport import Viewport
from playground.ui.canvas.wiring import WiringGesture
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible

_WIRE_HIT_RADIUS = 6.0
"""How near to a wire a click must be, in screen pixels."""
_MAX_SCROLL = 24
_TAG_MARGIN = 12
_Button, _Cursor = Qt.MouseButton, Qt.CursorShape
_MULTI_SELECT_KEYS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class Canvas(Viewport):
    """The graph editor widget. It also shows the run's thumbnails and gradient norms."""

    show_requested = Signal()
    """Emitted before a command acts on the canvas, so that the window can show it."""
    menu_requested = Signal(QPoint)
    """Asks for the selection's context menu at a global position."""

    def __init__(self, editor: Editor, run: RunController, focus: Focus, theme: Theme) -> None:
        super().__init__(editor, theme)
        self.run, self._focus = run, focus
        self._stop: NodeStop | None = None
        self.snapping = False
        self.minimap, self.breadcrumb = Minimap(self), Breadcrumb(self)
        self.callout, self.prompts = Callout(self), CanvasPrompts(self)
        self.flow = FlowPlayer(self.graph, run, focus)
        self._gesture: Gesture | None = None
        self._button = _Button.NoButton
        self._hovered: NodeItem | None = None
        self._pointer: QPoint | None = None
        self._space_held = False
        self.setAccessibleName("Canvas")
        self.setInteractive(False)
        self.viewport().setMouseTracking(True)
        for signal in (editor.changed, editor.scope_changed):
            signal.connect(self._cancel_gesture)
        for signal in (editor.loaded, editor.scope_changed):
            signal.connect(self.fit_readably)
        for signal in (editor.changed, editor.selection_changed):
            signal.connect(self._describe_selection)
        for signal in (focus.breakpoints_changed, editor.scope_changed):
            signal.connect(self._show_breakpoints)
        editor.revealed.connect(self._reveal)
        RefreshWhenVisible(self, self._show_snapshot, run.updated)
        RefreshWhenVisible(self, self._show_numbers, run.updated, focus.changed)

        def watch(make_probe: Callable[[], Probe[Any] | None], *signals: Connectable) -> None:
            ProbeWatcher(self, run, make_probe, lambda _: None, *signals)

        watch(lambda: ParameterRowsProbe(trends=True))
        watch(GradientFlowProbe)
        changes = focus.changed, editor.scope_changed
        watch(lambda: ThumbnailsProbe(focus.sample_choice, focus.gradients, editor.path), *changes)
        # While training, each step already reports its loss.
        watch(lambda: None if run.is_training else BatchLossProbe(), run.state_changed)
        if not editor.is_read_only:
            watch(lambda: None if run.is_training else ManualPhaseProbe(), run.state_changed)
            watch(self._numbers_probe, editor.changed, *changes)
        self.fit_readably()

    # Layers from the palette.

    def preview(self, fragment: Fragment, pointer: QPoint) -> None:
        """Show what would happen if a layer were dropped at this global position."""
        point = self.viewport().mapFromGlobal(pointer)
        if not self.viewport().rect().contains(point):
            self._cancel_gesture()
            return
        self._gesture = self._gesture or DropGesture(self, fragment, self.snap, self.callout)
        self._gesture.on_move(self.mapToScene(point))

    def drop(self, fragment: Fragment, pointer: QPoint) -> None:
        self.preview(fragment, pointer)
        if self._gesture:
            self._finish_gesture(self.mapToScene(self.viewport().mapFromGlobal(pointer)))
            self.setFocus()

    def append_layer(self, fragment: Fragment) -> None:
        """Append a layer. A search field that has the keyboard focus keeps it."""
        self.editor.append(fragment)
        if not isinstance(QApplication.focusWidget(), QLineEdit):
            self.setFocus()

    # For commands.

    def snap(self, x: float, y: float) -> Point:
        return placement.snap_to_grid(x, y) if self.snapping else (float(round(x)), float(round(y)))

    def insertion_point(self) -> Point:
        """Return where a new item goes: at the pointer, or else at the view's top left."""
        point = self.mapToScene(QPoint(24, 24) if self._pointer is None else self._pointer)
        return self.snap(point.x(), point.y())

    def repair(self, node: Node) -> None:
        """Run the action of the button on a node's card: its repair, or wiring its input."""
        if (problem := self.editor.main_problem(node.id)) and problem.repair:
            self.editor.repair(problem.repair)
        elif self.editor.missing_input(node):
            self.prompts.wire_input(node)

    # The mouse.

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._gesture is None:
            self._button, self._pointer = event.button(), event.position().toPoint()
            self._gesture = self._begin_gesture(event, self._point(event))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = self._point(event)
        card = self.graph.card_at(point)
        on_control = card.hover(point) if isinstance(card, NodeItem) else self._is_number(point)
        if self._gesture or event.button() != _Button.LeftButton or event.modifiers() or on_control:
            self.mousePressEvent(event)
        else:
            self._button = event.button()
            self._gesture = ClickGesture(self, point, partial(self._open, card, point))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position().toPoint()
        if self._gesture is None:
            self._hover(self._point(event))
            return
        if self._gesture.scrolls and self._gesture.dragging:
            self._scroll_towards(self._pointer)
        self._gesture.on_move(self._point(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._gesture and event.button() == self._button:
            self._finish_gesture(self._point(event))
            self._hover(self._point(event))

    def leaveEvent(self, event: QEvent) -> None:
        if QApplication.activePopupWidget() is None:  # A context menu's commands act at its corner.
            self._pointer = None
        self._hover(None)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """Handle the menu key only. The right button also pans, so its menu opens on release."""
        if event.reason() != QContextMenuEvent.Reason.Mouse:
            region = self.graph.bounds_of(self.editor.selection.ids) & self.visible_rect()
            centre = (self.visible_rect() if region.isEmpty() else region).center()
            self.menu_requested.emit(self.viewport().mapToGlobal(self.mapFromScene(centre)))

    def _point(self, event: QMouseEvent) -> QPointF:
        return self.mapToScene(event.position().toPoint())

    def _selection_at(self, point: QPointF) -> Selection:
        if card := self.graph.card_at(point):
            return Selection.from_ids(self.editor.graph, [card.id])
        wire = self.graph.wire_at(point, _WIRE_HIT_RADIUS / self.zoom_factor)
        return Selection(wires=frozenset([wire] if wire else []))

    def _begin_gesture(self, event: QMouseEvent, point: QPointF) -> Gesture | None:
        if event.button() == _Button.RightButton:
            return PanGesture(self, point, partial(self._request_menu, point))
        if event.button() != _Button.LeftButton or self._space_held:
            return PanGesture(self, point, self.setFocus)
        editor, card, clicked = self.editor, self.graph.card_at(point), self._selection_at(point)
        adding = bool(event.modifiers() & _MULTI_SELECT_KEYS)
        if editor.is_read_only:
            return PanGesture(self, point, partial(editor.select, clicked))
        if not (card or adding) and (number := self.graph.numbers.subject_at(point)):
            return ClickGesture(self, point, partial(self._focus.explain, number))
        if not clicked:
            base_selection = editor.selection if adding else Selection()
            return gestures.RubberBandGesture(self, point, base_selection)
        if isinstance(card, NodeItem) and (port := card.port_at(point)):
            return WiringGesture(self, port, self.callout, self._ask_for_layer)
        if adding or card is None:
            editor.select(editor.selection ^ clicked if adding else clicked)
            return None
        if isinstance(card, NodeItem) and card.has_button_at(point):
            editor.select(clicked)
            return ClickGesture(self, point, partial(self.repair, editor.graph.by_id[card.id]))
        subject = self._activation_at(card, point) if editor.selection == clicked else None
        if not card.selected:
            editor.select(clicked)
        move = gestures.MoveGesture(self, point, card, self.snap, self.callout)
        move.on_click = partial(self._focus.explain, subject) if subject else None
        return move

    def _activation_at(self, card: CardItem, point: QPointF) -> ActivationSubject | None:
        sample, path = self.run.snapshot.result_of(ThumbnailsProbe), (*self.editor.path, card.id)
        if not (sample and isinstance(card, NodeItem) and card.thumbnail.isVisible()):
            return None
        if (index := card.thumbnail.index_at(point)) is None:
            return None
        if not index:
            return ActivationSubject(path, ())
        if sample.row is not None:
            return ActivationSubject(path, (sample.row, *index), path in sample.backward)
        return ActivationSubject(
            path, (0, *index), sample.gradients, sample=self._focus.sample_choice
        )

    def _finish_gesture(self, point: QPointF) -> None:
        if gesture := self._gesture:
            self._gesture = None
            gesture.release(point)
            gesture.clear()
            gesture.finish(point)

    def _cancel_gesture(self) -> None:
        if gesture := self._gesture:
            self._gesture = None
            gesture.cancel()

    def _ask_for_layer(self, where: InsertionPoint, corner: Point) -> None:
        self.prompts.add_layer_at(where, self.snap(*corner))

    def _open(self, card: CardItem | None, point: QPointF) -> None:
        node = card and self.editor.graph.by_id.get(card.id)
        if isinstance(node, Node) and isinstance(node.layer, Block):
            self.editor.open_block(node.id)
        elif self.editor.is_read_only:
            return
        elif card is None:
            wire = next(iter(self._selection_at(point).wires), None)
            corner = point.x() - WIDTH / 2, point.y() - HEIGHT / 2
            self._ask_for_layer(InsertionPoint.on(wire) if wire else InsertionPoint(), corner)
        elif not isinstance(node, Node):
            self.prompts.edit_note(card.id)
        else:
            self.prompts.rename(node)

    def _request_menu(self, point: QPointF) -> None:
        clicked, selection = self._selection_at(point), self.editor.selection
        if not clicked or selection | clicked != selection:
            self.editor.select(clicked)
        self.menu_requested.emit(self.viewport().mapToGlobal(self.mapFromScene(point)))

    def _hover(self, point: QPointF | None) -> None:
        card = None if point is None or self.editor.is_read_only else self.graph.card_at(point)
        if self._hovered and self._hovered is not card:
            self._hovered.hover(None)
        self._hovered = card if isinstance(card, NodeItem) else None
        cursor = _Cursor.ArrowCursor
        if self._space_held:
            cursor = _Cursor.OpenHandCursor
        elif self._hovered and point is not None and self._hovered.hover(point):
            on_port = self._hovered.port_at(point)
            cursor = _Cursor.CrossCursor if on_port else _Cursor.PointingHandCursor
        elif point is not None and self._is_number(point):
            cursor = _Cursor.PointingHandCursor
        self.viewport().setCursor(cursor)

    def _is_number(self, point: QPointF) -> bool:
        return self.graph.numbers.subject_at(point) is not None

    def _scroll_towards(self, pointer: QPoint) -> None:
        def overshoot(position: int, size: int) -> int:
            return max(-_MAX_SCROLL, min(_MAX_SCROLL, max(0, min(position, size)) - position))

        size = self.viewport().size()
        shift = QPoint(overshoot(pointer.x(), size.width()), overshoot(pointer.y(), size.height()))
        if not shift.isNull():
            self.pan(shift)

    # The keyboard. Only Space and Esc are handled here; commands are menu actions.

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and self._gesture:
            event.accept()  # No command may change the graph during a gesture.
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._hold_space(True)
        elif event.key() != Qt.Key.Key_Escape:
            event.ignore()
        elif self._gesture:
            self._cancel_gesture()
        else:
            self.editor.select(Selection())

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._hold_space(False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self._hold_space(False)
        if event.reason() == Qt.FocusReason.ActiveWindowFocusReason:
            self._cancel_gesture()  # The button's release will go to another window.

    def _hold_space(self, held: bool) -> None:
        self._space_held = held
        if self._gesture is None:
            self._hover(None)

    # Keeping in sync with the editor and the run.

    def _reveal(self) -> None:
        if not (region := self.graph.bounds_of(self.editor.selection.ids)).isEmpty():
            self.bring_into_view(region.adjusted(0, -_TAG_MARGIN, 0, _TAG_MARGIN))

    def _describe_selection(self) -> None:
        """Describe the selected card for screen readers."""
        node = self.editor.selected_node
        item = self.graph.nodes.get(node.id) if node else None
        parts = (item.summary.name, item.summary.caption, item.summary.message) if item else ()
        self.setAccessibleDescription(". ".join(filter(None, parts)))

    def _show_snapshot(self) -> None:
        stop, previous = self.run.snapshot.location.stop, self._stop
        self._stop = stop
        if stop and stop != previous and stop.path in self.editor.plan.nodes:
            self.editor.reveal(stop.path)
        self.graph.show_snapshot(self.run.snapshot)
        self.flow.follow_run()

    def _numbers_probe(self) -> WireNumbersProbe | None:
        path = self.editor.path
        is_small = numbered_outputs(self.editor.plan, path)
        return WireNumbersProbe(self._focus.sample_choice, path) if is_small else None

    def _show_numbers(self) -> None:
        snapshot, focus = self.run.snapshot, self._focus
        numbers = snapshot.result_of(WireNumbersProbe)
        self.graph.numbers.show(numbers, shows_gradients(snapshot, focus), focus.highlight)

    def _show_breakpoints(self) -> None:
        paths = {point.path for point in self._focus.breakpoints if isinstance(point, NodeStop)}
        for id, item in self.graph.nodes.items():
            item.show_breakpoint((*self.editor.path, id) in paths)
