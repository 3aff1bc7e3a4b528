"""Exchange with other tools: exports and their verification, predictions, and weight files."""
