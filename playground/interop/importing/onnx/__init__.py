"""Imports an .onnx file. The `onnx` and `onnxruntime` packages are imported only on first use.

The file becomes an engine module, which is then traced like any other:

    files → translation → fusion → naming → modules → checking
"""
