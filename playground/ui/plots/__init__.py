"""Plotting widgets and helpers: curves over steps, heatmaps, histograms, axes and keys."""
