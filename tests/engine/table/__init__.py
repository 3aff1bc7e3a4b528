"""The one table of ops that every generic test reads.

CASES are expressions over the arrays in `inputs.py`, in which `t`, `F` and `nn` are the library.
MODULES are a constructor and, after "<-", the arguments of a call.
MISTAKES are expressions that PyTorch refuses too, each with a pattern for our message.
"""

from tests.engine.table import layers, spatial, tensors

CASES = [*tensors.CASES, *layers.CASES, *spatial.CASES]
MODULES = [*layers.MODULES, *spatial.MODULES]
MISTAKES = tensors.MISTAKES | layers.MISTAKES | spatial.MISTAKES
