"""Turning a model that was written elsewhere into a document, and checking that they agree."""
