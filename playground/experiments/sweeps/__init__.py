"""Sweeps: which settings to try, their trials, and how the choices compare."""
