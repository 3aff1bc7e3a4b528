"""Pictures of numbers: curves over steps, heat maps and histograms."""
