"""The one table of ops that every generic test reads.

CASES are expressions over the arrays in `inputs.py`, in which `t`, `F` and `nn` are the library.
MODULES are a constructor and, after "<-", the arguments of a call.
MISTAKES are expressions that PyTorch refuses too, each with a pattern for our message.
"""

from tests.engine.table import activations, layers, losses, sequences, spatial, tensors

_NETWORK = (activations, layers, losses, sequences, spatial)

NETWORK_CASES = [case for part in _NETWORK for case in part.CASES]
CASES = [*tensors.CASES, *NETWORK_CASES]
MODULES = [case for part in _NETWORK for case in part.MODULES]
MISTAKES = {case: why for part in (tensors, *_NETWORK) for case, why in part.MISTAKES.items()}
