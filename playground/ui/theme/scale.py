"""The factor by which Qt scales all that it draws.

Qt documents this as `QT_SCALE_FACTOR`, which it reads once at start. It also exports the function
that sets the factor, which PySide does not wrap, so that is called through ctypes. Every size,
font, picture and mouse position then follows, with no code of ours.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from PySide6 import QtGui

from playground.errors import UserError

_ITANIUM_NAME, _MSVC_NAME = (
    "_ZN15QHighDpiScaling15setGlobalFactorEd",
    "?setGlobalFactor@QHighDpiScaling@@SAXN@Z",
)
"""`QHighDpiScaling::setGlobalFactor(double)`, as each kind of compiler spells it."""


@cache
def find_setter() -> Callable[[float], None]:
    """Return the function that sets the scale. No window may exist on screen when it is called."""
    module = Path(QtGui.__file__)
    try:
        if sys.platform == "win32":
            function = ctypes.CDLL(str(module.with_name("Qt6Gui.dll")))[_MSVC_NAME]
        else:  # A library's symbols include those of the libraries that it links to.
            function = ctypes.CDLL(str(module))[_ITANIUM_NAME]
    except (OSError, AttributeError):
        advice = "Start the app with the environment variable QT_SCALE_FACTOR=1.5."
        raise UserError(f"This build of Qt cannot be scaled while it runs. {advice}") from None
    function.argtypes, function.restype = [ctypes.c_double], None
    return lambda scale: function(scale * float(os.environ.get("QT_SCALE_FACTOR") or 1))
