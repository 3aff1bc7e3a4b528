"""Sweeps in the window: the dialog that starts one, and the page of its results."""
