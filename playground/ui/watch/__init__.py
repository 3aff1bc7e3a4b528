"""The window on a watched script: the app's canvas, panels and views, without what edits."""
