"""Writes the folder that can be posted."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ortmatrix.errors import InputError
from ortmatrix.plan.binary_names import is_requirement
from ortmatrix.plan.plan import Plan
from ortmatrix.records import RowKey
from ortmatrix.report.commands.bug_report import public_value
from ortmatrix.report.commands.reduce.words import issue_form, sides, title
from ortmatrix.report.commands.session_code import session_code
from ortmatrix.search.reducing.answer import Finished
from ortmatrix.store.writer import writing_to
from ortmatrix.system.cache import working_folder
from ortmatrix.system.digests import file_digest
from ortmatrix.system.files import together
from ortmatrix.system.progress import say
from ortmatrix.units import plural
from ortmatrix.worker.arrays import fits_an_array, to_array
from ortmatrix.workloads.cutting.case import Case

MODEL, DATA, INPUTS, SCRIPT, REPORT = FILES = "model.onnx", "model.data", "inputs.npz", "reproduce.py", "report.md"
LIBRARIES = "custom-ops*.so"
MOST_PLACES = 8


def refuse_to_replace(out: Path, sources: Iterable[str | Path | None] = ()) -> None:
    """Only an earlier reduction's files may go, and only as it wrote them."""
    given, cure = {Path(each).resolve() for each in sources if each}, "Name another folder with --out."
    for path in (out / name for name in FILES if (out / name).exists()):
        if path.resolve() in given:
            raise InputError(f"{path} is what is to be reduced, and would be replaced", cure)
        if not (path.is_file() and (_receipts(out) / file_digest(path)).exists()):
            raise InputError(f"reduce would replace {path}, which it did not write, or which was changed since", cure)


def _receipts(out: Path) -> Path:
    """Has an empty file for the digest of each that was written. It is not in the folder, as all there is posted."""
    return working_folder("reductions", str(out.resolve()), f"what was written to {out.name}")


def deliver(out: Path, plan: Plan, case: Case, finished: Finished | None) -> None:
    if not finished and (out / REPORT).exists():  # a whole result is worth more
        return
    refuse_to_replace(out)
    with writing_to(out), together(out) as staged:
        _write_model(case, staged)
        arrays = {name: each.astype(str) if each.dtype == object else each for name, each in case.arrays.items()}
        np.savez(staged / INPUTS, **arrays)
        if finished:
            (staged / SCRIPT).write_text(_script(finished, bool(plan.custom_ops)), "utf-8")
            (staged / REPORT).write_text(issue_form(finished, list(_notes(finished, plan))), "utf-8")
        for path in staged.iterdir():
            (_receipts(out) / file_digest(path)).touch()
        stale = [out / name for name in FILES if not (staged / name).exists()]
    for path in stale:
        path.unlink(missing_ok=True)
    if not finished:
        say(f"The smallest model so far, of {plural(case.size, 'node')}, is in {out}. Its seeded values are untried.")


def _write_model(case: Case, folder: Path) -> None:
    piece = case.copy()
    for entry in (entry for tensor in piece.weights for entry in tensor.external_data if entry.key == "location"):
        if not (folder / DATA).exists():
            shutil.copyfile(case.folder / entry.value, folder / DATA)
        entry.value = DATA
    (folder / MODEL).write_bytes(piece.model.SerializeToString())


def _notes(finished: Finished, plan: Plan) -> Iterator[str]:
    if plan.custom_ops:
        needs = "needs" if finished.reduction.custom_operators else "has no custom operator, but was run with"
        yield f"The model {needs} custom libraries. `reproduce.py` registers each `{LIBRARIES}` beside it."
    if not all(cell.binary and is_requirement(cell.binary) for cell in plan.cells):
        yield "It was seen with builds that are not the published wheels, which may not show it."


def _script(finished: Finished, has_libraries: bool) -> str:
    start = finished.start

    def code(row: RowKey) -> list[str]:
        first, *rest = session_code(
            {name: public_value(it) for name, it in row.settings.items()}, row.provider, "MODEL"
        )
        registering = [
            f'for library in sorted(pathlib.Path(HERE).glob("{LIBRARIES}")):',
            "    options.register_custom_ops_library(str(library))",
        ]
        return [first, *registering * has_libraries, *rest]

    two, reserved = start.good.settings != start.bad.settings, start.symptom.metric == "reserved"
    templates = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return templates.get_template(f"{SCRIPT}.jinja").render(
        title=title(finished.reduction, start).replace("\\", "").replace('"', ""),
        kind="steady" if start.symptom.metric == "steady" else start.symptom.name,
        sides=[("good", code(start.good)), ("bad", code(start.bad))] if two else [("new_session", code(start.bad))],
        has_libraries=has_libraries,
        versions_differ=start.good.cell != start.bad.cell,
        good=sides(start)[0],
        before="VmData" if reserved else "VmRSS",
        after="VmData" if reserved else "VmHWM",
        **_expected(finished),
    )


def _expected(finished: Finished) -> dict[str, Any]:
    """A few of GOOD's values. Of a sequence, or of a type that NumPy lacks, there are none."""
    good, bad = (
        to_array(each) if fits_an_array(each) else np.zeros(0) for each in (finished.good_value, finished.bad_value)
    )
    numbers, gaps = good.dtype != object, np.ones(good.size)
    if good.shape == bad.shape:
        with np.errstate(invalid="ignore"):
            gaps = np.abs(good.astype(float) - bad.astype(float)).ravel() if numbers else (good != bad).ravel() * 1.0
        alike = (good == bad) | ((good != good) & (bad != bad))
        gaps = np.where(np.ravel(alike), 0, np.nan_to_num(gaps, nan=np.inf))
    places = sorted(np.argsort(-gaps, kind="stable")[:MOST_PLACES].tolist())
    values = [str(each) if numbers and not np.isfinite(each) else each for each in good.ravel()[places].tolist()]
    return {
        "output": repr(finished.output),
        "shape": good.shape,
        "places": places,
        "expected": values,
        "numbers": numbers,
    }
