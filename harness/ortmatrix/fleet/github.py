"""The files that `ortmatrix init --ci github` writes."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from ortmatrix.errors import InputError
from ortmatrix.system.secrets import withhold
from ortmatrix.system.shipped import shipped
from ortmatrix.system.urls import HIDDEN
from ortmatrix.targets.releases import DEFAULT_VERSION, PACKAGES, published_requirement

WORKFLOW = Path(".github/workflows/ortmatrix-nightly.yml")


def workflow_text(matrix: Path, hardware: Sequence[str], install: str | None) -> str:
    if not matrix.resolve().is_relative_to(Path.cwd().resolve()):
        cure = "Run this in the repository's top folder, with a matrix inside it."
        raise InputError(f"the runners will not have {matrix}", cure)
    if install and HIDDEN in withhold(install):
        cure = "Leave them out, and put the whole URL into the repository secret ORTMATRIX_INSTALL."
        raise InputError("--install holds credentials, and the workflow will be committed", cure)
    values = {
        "MATRIX": matrix.resolve().relative_to(Path.cwd().resolve()).as_posix(),
        "HARDWARE": ",".join(hardware),
        "INSTALL": install or "",
    }
    template = files(__package__).joinpath("nightly.yml").read_text()
    return re.sub(r"<<(\w+)>>", lambda found: _literal(values[found[1]]), template)


def _literal(text: str) -> str:
    if "${{" in text:
        raise InputError(f"GitHub would read '{text}' as an expression", "Choose a name without ${{.")
    return json.dumps(text, ensure_ascii=False)


def matrix_text() -> str:
    """The built-in matrix, with every wheel that upstream publishes for it pinned as a reference."""
    wheels = [published_requirement(*kind, DEFAULT_VERSION) for kind in PACKAGES]
    return "".join(
        [
            re.sub(r"^# reference:.*\n", "", shipped("matrix.yaml").read_text(), flags=re.M),
            "\n# Measured beside the cells in every run, so that nights compare. Keep them as `versions` moves on.\n",
            "# Upstream publishes no wheel for AMD GPUs: add the path or URL of your own.\n",
            "reference:\n",
            *(f"  - {wheel}\n" for wheel in wheels if wheel),
        ]
    )
