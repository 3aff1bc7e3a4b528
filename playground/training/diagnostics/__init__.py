"""Monitoring a run, and finding what is wrong with it: poor health, divergence, data leakage."""
