"""Exchanging networks with other tools: exports, their verification, weights and predictions."""
