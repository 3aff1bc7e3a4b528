"""Turning one step of a watched script into an ordinary project."""
