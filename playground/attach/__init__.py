"""Watching a user's training script from inside its own process, on PyTorch or on the engine."""
