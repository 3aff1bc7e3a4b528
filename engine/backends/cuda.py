"""cuBLAS's switches. Setting them changes nothing: products keep their full precision."""

from types import SimpleNamespace

__all__ = ["matmul"]

matmul = SimpleNamespace(allow_tf32=False, fp32_precision="ieee")
