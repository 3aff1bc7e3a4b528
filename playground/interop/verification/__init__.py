"""Runs the files of an export in a separate process, and compares their results with the app's."""
