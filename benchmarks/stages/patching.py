"""Replacing a function or a constant of the library from outside."""

import pkgutil
import sys
from contextlib import ExitStack
from inspect import isfunction, ismodule
from unittest.mock import patch


def replaced(target, replace):
    """A context in which ``target``, a dotted name under ``noisyml``, is ``replace(its value)``.

    A function is also replaced in the modules that import it from the one that is named.
    """
    path, name = f"noisyml.{target}".rsplit(".", 1)
    owner = pkgutil.resolve_name(path)
    original, owners = vars(owner)[name], [owner]
    if ismodule(owner) and isfunction(original) and original.__module__ == path:
        library = [module for key, module in sys.modules.items() if key.startswith("noisyml")]
        owners = [module for module in library if vars(module).get(name) is original]
    replacement, stack = replace(original), ExitStack()
    for each in owners:
        stack.enter_context(patch.object(each, name, replacement))
    return stack
