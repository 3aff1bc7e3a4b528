"""`python -m engine script.py`, which runs a PyTorch program on the engine."""
