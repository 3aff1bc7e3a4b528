"""Using the result: scores, samples of the user's own, and predictions."""
