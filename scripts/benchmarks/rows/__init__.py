"""The table's rows. Every module here has a function `rows()`, and is found by being here."""

import importlib
import pkgutil

from benchmarks.harness import Row


def all_rows() -> list[Row]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [row for name in names for row in importlib.import_module(f"{__name__}.{name}").rows()]
