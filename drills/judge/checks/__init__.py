"""The kinds of check. Every file here is imported, and registers its own with `register_check`.

A kind is a `FigureCheck` or a `FactCheck`. The bases `OfJob` and `InPhase` give it further keys.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
