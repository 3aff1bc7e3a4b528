"""Finding what is wrong with a run: its health, divergence and data leakage."""
