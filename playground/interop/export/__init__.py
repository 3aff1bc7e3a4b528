"""Writes a network as a script, a notebook or an ONNX model, with its weights and data."""
