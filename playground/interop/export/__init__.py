"""Leaving with a network: as a script or an ONNX model, with its weights and data, and checked."""
