"""What is measured and recorded of a run: scores, norms and their history."""
