"""The one table of ops that every generic test reads. Each file here may add to any of its lists.

CASES are expressions over the arrays in `inputs.py`, in which `t`, `F` and `nn` are the library.
MODULES are a constructor and, after "<-", the arguments of a call.
MISTAKES are expressions that PyTorch refuses too, each with a pattern for our message.
"""

from importlib import import_module
from pkgutil import iter_modules

_PARTS = [vars(import_module(f"{__name__}.{file.name}")) for file in iter_modules(__path__)]

CASES = [case for part in _PARTS for case in part.get("CASES", ())]
NETWORK_CASES = [case for part in _PARTS if "MODULES" in part for case in part["CASES"]]
MODULES = [case for part in _PARTS for case in part.get("MODULES", ())]
MISTAKES = {case: why for part in _PARTS for case, why in part.get("MISTAKES", {}).items()}
