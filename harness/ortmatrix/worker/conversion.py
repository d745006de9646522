"""Converts models to the .ort format, and lists the kernels that they need. Needs a published wheel."""

from __future__ import annotations

import importlib
from pathlib import Path

from .driver import CPU
from .messages import Job
from .python_driver import ort, session_options


def convert(job: Job, path: str, target: str, blocks: bool) -> None:
    """As upstream's converter does in its Fixed style. `target` is amd64 or arm."""
    options = session_options(job)
    options.optimized_model_filepath = path
    options.add_session_config_entry("session.save_model_format", "ORT")
    options.add_session_config_entry("session.qdqisint8allowed", str(int(target == "arm")))
    ort.InferenceSession(job["model"], options, [CPU], disabled_optimizers=[] if blocks else ["NchwcTransformer"])


def list_operators(models: list[str], path: str) -> None:
    tools = importlib.import_module("onnxruntime.tools.ort_format_model")
    tools.create_config_from_models([Path(each) for each in models], Path(path), True)
    lines = Path(path).read_text().splitlines(keepends=True)
    Path(path).write_text("".join(line for line in lines if not line.startswith("#")))  # which name our paths
