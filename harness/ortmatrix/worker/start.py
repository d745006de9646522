"""Starts the worker as a package of its own, so that nothing installed beside ortmatrix can be imported."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    package = types.ModuleType("ortmatrix_worker")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules[package.__name__] = package
    importlib.import_module("ortmatrix_worker.serve").main()
