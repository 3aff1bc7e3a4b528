"""Speed and memory beside PyTorch. Run `python -m benchmarks` from the checkout."""
