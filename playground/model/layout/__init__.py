"""Where cards and wires go on the canvas, as functions of a graph."""
