"""Kernels for a GPU alone. A small step there is bound by launches, so each takes few."""
