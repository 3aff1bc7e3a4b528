"""The keys, the context menu and the field for typing a number, in the neuron diagram."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QMenu

from playground.app.focus import Focus
from playground.explain.subjects import ActivationSubject
from playground.ui.plots.hover import HoverWidget
from playground.ui.views.neurons.commands import NeuronCommands
from playground.ui.views.neurons.controls import fill_layer_menu
from playground.ui.views.neurons.scene import NeuronScene
from playground.ui.views.neurons.targets import ShownParameter, Target
from playground.ui.widgets.menus import add_action

Key = Qt.Key
_ARROWS = {Key.Key_Left: (-1, 0), Key.Key_Right: (1, 0), Key.Key_Up: (0, -1), Key.Key_Down: (0, 1)}
_SHORTCUT_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
_FIELD_WIDTH = 104


class Interaction(QObject):
    """Acts on the neuron or connection that the pointer is on, or that the arrow keys led to."""

    moved = Signal()
    """`target` may be another one."""

    def __init__(
        self, surface: HoverWidget, scene: Callable[[], NeuronScene | None],
        commands: NeuronCommands,
        focus: Focus,
    ) -> None:  # fmt: skip
        super().__init__(surface)
        self._surface, self._scene, self._commands, self._focus = surface, scene, commands, focus
        self._cursor: Target | None = None
        self._typed: ShownParameter | None = None
        self.field = QLineEdit(surface, alignment=Qt.AlignmentFlag.AlignCenter)
        self.field.setAccessibleName("New value")
        self.field.hide()
        surface.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        surface.pointer_moved.connect(self._follow_pointer)
        for widget in (surface, self.field):
            widget.installEventFilter(self)

    @property
    def target(self) -> Target | None:
        scene, pointer = self._scene(), self._surface.pointer
        if scene and self._cursor and self._cursor.is_in(scene.diagram):
            return self._cursor
        return scene.target_at(pointer) if scene and pointer is not None else None

    @property
    def is_pointing(self) -> bool:
        """Whether `target` follows the pointer, and not the keys."""
        return self._cursor is None

    def _follow_pointer(self) -> None:
        if self._typed is None and self._surface.pointer is not None:
            self._cursor, holder = None, QApplication.focusWidget()
            takes_text = holder and holder.testAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
            # Keys act on what is pointed at, unless the user is typing somewhere else.
            if self.target and not (takes_text or isinstance(holder, QAbstractSpinBox)):
                self._surface.setFocus()
        self.moved.emit()

    def _set_cursor(self, target: Target | None) -> None:
        self._cursor = target
        self.moved.emit()

    # Commands

    def explain(self, scene: NeuronScene, target: Target, *, pin: bool = False) -> None:
        diagram = scene.diagram
        if target.source is None:
            sample = None if diagram.loss else self._focus.sample_choice
            path = diagram.layers[target.layer].paths[-1]
            self._focus.explain(ActivationSubject(path, (0, target.neuron), sample=sample))
        elif weight := target.parameter(diagram):
            self._focus.select_weight(weight.element, diagram.part, pin=pin)

    def remove(self, scene: NeuronScene, neuron: Target) -> None:
        if (id := hidden_layer_id(scene, neuron)) is not None:
            self._commands.remove_neuron(id, neuron.neuron)

    def _add(self, scene: NeuronScene, neuron: Target) -> None:
        if (id := hidden_layer_id(scene, neuron)) is not None:
            self._commands.add_neuron(id)

    def _start_typing(self, scene: NeuronScene, target: Target, text: str = "") -> None:
        """Open the field on a weight or a bias, with `text` or else its present value."""
        if (parameter := target.parameter(scene.diagram)) is None:
            return
        field, bounds = self.field, self._surface.rect()
        self._typed = parameter
        self._set_cursor(target)
        field.resize(_FIELD_WIDTH, field.sizeHint().height())
        corner = scene.centre(target).toPoint() - field.rect().center()
        x = max(0, min(corner.x(), bounds.width() - field.width()))
        field.move(x, max(0, min(corner.y(), bounds.height() - field.height())))
        field.setText(f"{parameter.value:.4g}")
        field.selectAll()
        if text:
            field.insert(text)
        field.show()
        field.raise_()
        field.setFocus()

    def _finish_typing(self, *, accept: bool) -> None:
        parameter, self._typed = self._typed, None
        if parameter is None:
            return
        if self.field.hasFocus():
            self._surface.setFocus()
        self.field.hide()
        if accept and self.field.isModified():
            text = self.field.text()
            self._focus.type_weight(parameter.element, parameter.name, parameter.value, text)

    # Events

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if watched is self.field:
            return self._filter_field(event)
        if isinstance(event, QKeyEvent) and (command := self._command_for(event)):
            event.accept()  # This also keeps the key from a shortcut of the canvas.
            if kind == QEvent.Type.KeyPress:
                command()
            return True
        if isinstance(event, QContextMenuEvent):
            self._show_menu()
            return True
        if kind == QEvent.Type.FocusOut and self._typed is None:
            self._set_cursor(None)
        return False

    def _filter_field(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and not QApplication.activePopupWidget():
            self._finish_typing(accept=True)
        ends = Key.Key_Return, Key.Key_Enter, Key.Key_Escape
        if isinstance(event, QKeyEvent) and event.key() in ends:
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self._finish_typing(accept=event.key() != Key.Key_Escape)
            return True
        return False

    def _command_for(self, event: QKeyEvent) -> Callable[[], object] | None:
        scene, target, key, text = self._scene(), self.target, event.key(), event.text()
        if scene is None or event.modifiers() & _SHORTCUT_MODIFIERS:
            return None
        if key in _ARROWS:
            moved = target.moved(scene.diagram, *_ARROWS[Key(key)]) if target else Target(1, 0)
            return partial(self._set_cursor, moved)
        if key in (Key.Key_Delete, Key.Key_Backspace):
            # Even with no target: a layer that is selected on the canvas is out of sight.
            return partial(self.remove, scene, target) if target else lambda: None
        if target is None:
            return None
        if text and text in "0123456789.-−":
            return partial(self._start_typing, scene, target, text)
        commands: dict[int, Callable[[], object]] = {
            Key.Key_Escape: partial(self._set_cursor, None),
            Key.Key_Space: partial(self.explain, scene, target),
            **dict.fromkeys((Key.Key_Plus, Key.Key_Insert), partial(self._add, scene, target)),
            **dict.fromkeys(
                (Key.Key_Return, Key.Key_Enter), partial(self._start_typing, scene, target)
            ),
        }
        return commands.get(key)

    def _show_menu(self) -> None:
        scene, target = self._scene(), self.target
        if scene is None or target is None:
            return
        menu, is_link = QMenu(self._surface), target.source is not None
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        add_action(menu, "&Explain", partial(self.explain, scene, target))
        if target.parameter(scene.diagram):
            text = "&Type the Weight…" if is_link else "&Type the Bias…"
            add_action(menu, text, partial(self._start_typing, scene, target))
        if is_link:
            add_action(menu, "&Pin or Unpin", partial(self.explain, scene, target, pin=True))
        if hidden_layer_id(scene, target) is not None:
            add_action(menu, "&Remove This Neuron", partial(self.remove, scene, target))
            menu.addSeparator()
            fill_layer_menu(menu, self._commands, scene.diagram.layers[target.layer])
        place = self._surface.pointer if self.is_pointing else None
        menu.popup(self._surface.mapToGlobal((place or scene.centre(target)).toPoint()))


def hidden_layer_id(scene: NeuronScene, target: Target) -> int | None:
    """The id of the Linear that a hidden neuron belongs to. Any other target has None."""
    layers = scene.diagram.layers
    is_hidden = target.source is None and 0 < target.layer < len(layers) - 1
    return layers[target.layer].id if is_hidden else None
