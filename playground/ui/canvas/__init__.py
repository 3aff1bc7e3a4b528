"""The graph editor: nodes and wires on a `QGraphicsView`."""
