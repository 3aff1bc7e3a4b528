"""Lessons: their file format, the quantities of a run that they read, and their checks."""
