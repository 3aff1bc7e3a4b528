"""Live views of a run. Each puts one probe to the worker, and draws the answer."""
