"""Live views of a run. Each sends one probe to the worker and draws its result."""
