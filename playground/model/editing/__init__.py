"""The edits behind the canvas's gestures, the selection, and undo."""
