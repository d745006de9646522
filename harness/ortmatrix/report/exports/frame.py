"""Every run's results as a DataFrame."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

import ortmatrix
from ortmatrix.analysis.batch import Batch, Run, require_runs
from ortmatrix.analysis.summary import summarize
from ortmatrix.report.exports.spreadsheet import COLUMNS, lines_of
from ortmatrix.store.reader import RUN_FILE, read_headers, read_run
from ortmatrix.system.cache import working_folder
from ortmatrix.system.digests import file_digest, folder_digest
from ortmatrix.system.files import write_file

_TYPES = {
    "Int64": r".*_(bytes|count|timed|differing|token)",
    "boolean": r"has_.*|synthetic|steady|gpu_shared|overloaded",
    "float64": r".*(seconds|seconds_per_step|per_second|_ratio|_value|_low|_high|_share|_error|_agreement|_cosine)"
    r"|same_text|accuracy_baseline|cores_used|capacity|noise|p\d+",
    "object": r"losses|interval|operators|checks|.*settings|gates|gpu_throttled",  # lists and mappings
    "datetime64[us, UTC]": "started",
    "string": ".*",
}


def read_results(folder: str | os.PathLike[str]) -> pd.DataFrame:
    results = Path(folder).expanduser()
    require_runs(results)
    frame = pd.DataFrame(_lines(results), columns=COLUMNS, dtype=object)
    return frame.astype({name: next(kind for kind in _TYPES if re.fullmatch(_TYPES[kind], name)) for name in COLUMNS})


def _lines(results: Path) -> list[list[Any]]:
    """A notebook reads the same runs again and again, so their lines are kept for as long as the code is the same."""
    key = [results.resolve(), folder_digest(Path(ortmatrix.__file__).parent)]
    file, kept, found = working_folder("frames", key, f"the results in {results}") / "lines.json", {}, {}
    with suppress(OSError, ValueError):
        kept = json.loads(file.read_bytes())
    for path, header in read_headers(results):
        name = f"{path.name} {file_digest(path / RUN_FILE)}"
        found[name] = kept.get(name) or [
            [list(value) if isinstance(value, tuple) else value for value in map(line.get, COLUMNS)]
            for line in lines_of(Batch([Run(path, header, summarize(read_run(path)))], []))
        ]
    if found.keys() != kept.keys():
        write_file(file, json.dumps(found))
    return [line for lines in found.values() for line in lines]
