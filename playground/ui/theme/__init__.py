"""Colours, fonts, spacing and the style sheet."""
