"""What a dragged card would be wired to if it were let go, and showing that."""

from PySide6.QtCore import QPointF

from playground.model.document import Port, Wire
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.wire_checks import WireVerdict
from playground.ui.canvas.node import NodeItem
from playground.ui.canvas.overlays import Callout
from playground.ui.canvas.scene import GraphScene

DRAG_OPACITY = 0.45
_RADIUS = 26.0


def insertion_under(scene: GraphScene, card: NodeItem, pointer: QPointF) -> InsertionPoint | None:
    """The free port or the wire that an unwired card is held over."""
    if port := _free_port_under(scene, card, pointer):
        is_output = port.name in scene.nodes[port.node].summary.layer.outputs
        return InsertionPoint(port) if is_output else InsertionPoint(None, (port,))
    if not (card.summary.layer.inputs and card.summary.layer.outputs):
        return None
    wires = (scene.wire_at(point, _RADIUS) for point in (pointer, card.scene_rect().center()))
    return next((InsertionPoint.on(wire) for wire in wires if wire), None)


def _free_port_under(scene: GraphScene, card: NodeItem, pointer: QPointF) -> Port | None:
    """The unwired port that is nearest to the pointer, or to the card's port that would meet it."""
    layer, wired = card.summary.layer, {port for wire in scene.wires for port in wire}
    distances = {}
    for other in scene.nodes.values():
        for port in () if other is card else set(other.shown_ports()) - wired:
            is_output = port.name in other.summary.layer.outputs
            if names := layer.inputs if is_output else layer.outputs:
                points = pointer, card.port_position(Port(card.id, names[0]))
                distances[port] = min(other.distance(port, point) for point in points)
    near = (port for port, distance in distances.items() if distance <= _RADIUS)
    return min(near, key=distances.__getitem__, default=None)


def preview_insertion(
    scene: GraphScene, card: NodeItem, point: InsertionPoint | None, callout: Callout
) -> None:
    """Light the wire or the port that `card` would be wired to. None clears that."""
    ports = [port for port in (point.source, *point.targets) if port] if point else []
    scene.set_drop_target(Wire(*ports) if len(ports) == 2 else None)
    scene.show_compatibility({ports[0]: WireVerdict.FITS} if len(ports) == 1 else {})
    card.setOpacity(DRAG_OPACITY if point else 1)
    if point is None:
        callout.hide()
        return
    names = " and ".join(scene.nodes[port.node].summary.name for port in ports)
    words = "Insert between" if len(ports) == 2 else "Wire from" if point.source else "Wire into"
    callout.show_text(f"{words} {names}", card.scene_rect())
