"""The files that `ortmatrix init --ci` writes."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from ortmatrix.errors import InputError
from ortmatrix.fleet.pins import PINNING_FILES, runtime_of
from ortmatrix.system.secrets import withhold
from ortmatrix.system.shipped import shipped
from ortmatrix.system.urls import HIDDEN
from ortmatrix.targets.releases import DEFAULT_VERSION, PACKAGES, published_requirement

WORKFLOW = Path(".github/workflows/ortmatrix-nightly.yml")
PULL_REQUEST, COMMENT = WORKFLOW.with_name("ortmatrix-pr.yml"), WORKFLOW.with_name("ortmatrix-pr-comment.yml")


def workflow_text(matrix: Path, hardware: Sequence[str], install: str | None) -> str:
    return _filled("nightly.yml", install, MATRIX=_in_the_repository(matrix), HARDWARE=",".join(hardware))


def pull_request_texts(runtime: str, model: Path | None, inputs: Path | None, install: str | None) -> dict[Path, str]:
    """Two workflows: a fork's code may run in the first, and only the second can write."""
    named = {"MODEL": model, "INPUTS": inputs, "RUNTIME": Path(runtime) if Path(runtime).exists() else None}
    values = {name: _in_the_repository(path) if path else "" for name, path in named.items()}
    values["RUNTIME"] = re.sub(r"-\d[^/]*(\.whl|\.tgz)$", r"-*\1", values["RUNTIME"])  # an upgrade renames it
    return {
        PULL_REQUEST: _filled("pull-request.yml", install, **values | {"RUNTIME": values["RUNTIME"] or runtime}),
        COMMENT: _filled("pull-request-comment.yml", install),
    }


def pinning_file() -> str | None:
    """Where the repository says which ONNX Runtime it uses."""
    for name in PINNING_FILES:
        with suppress(InputError):
            runtime_of(Path(), name)
            return name
    return None


def _in_the_repository(path: Path) -> str:
    if not path.resolve().is_relative_to(Path.cwd().resolve()):
        raise InputError(
            f"the runners will not have {path}", "Run this in the repository's top folder, with that inside it."
        )
    return path.resolve().relative_to(Path.cwd().resolve()).as_posix()


def _filled(template: str, install: str | None, **values: str) -> str:
    if install and HIDDEN in withhold(install):
        cure = (
            "Leave them out. For the nightly workflow, put the whole URL into the repository secret ORTMATRIX_INSTALL."
        )
        raise InputError("--install holds credentials, and the workflow will be committed", cure)
    text, values["INSTALL"] = files(__package__).joinpath(template).read_text(), install or ""
    return re.sub(r"<<(\w+)>>", lambda found: _literal(values[found[1]]), text)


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
