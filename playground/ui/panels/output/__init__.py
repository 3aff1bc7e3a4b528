"""The Output panel: test scores, and predictions for the user's own samples and files."""
