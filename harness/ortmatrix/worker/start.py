"""Starts the worker as a package of its own, so that nothing installed beside ortmatrix can be imported."""

import importlib
import os
import sys
import types
from importlib.machinery import SourceFileLoader
from typing import Any


def get_code(loader: Any, name: str, read: Any = SourceFileLoader.get_code) -> Any:
    """Python does not recover from byte code that was cut short."""
    try:
        return read(loader, name)
    except (EOFError, ValueError):
        return loader.source_to_code(loader.get_data(loader.path), loader.path)


if __name__ == "__main__":
    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    package = types.ModuleType("ortmatrix_worker")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules[package.__name__] = package
    importlib.import_module("ortmatrix_worker.serve").main()
