"""Training a planned network: the step, its batches and weights, and edits to a live run."""
