"""The commits that change nothing that a build reads, and so give the binary of the commit before."""

import re
from dataclasses import replace
from itertools import pairwise
from posixpath import dirname

from ortmatrix.compiling.builds import files_read
from ortmatrix.compiling.compilers import with_one_compiler
from ortmatrix.search.candidates import Candidates
from ortmatrix.targets.dependencies import ALWAYS_READ, SOURCE_ENDINGS


def idle_commits(candidates: Candidates) -> set[int]:
    """By their places. Both ends have been built, and say what they read."""
    names, repository = candidates.names, candidates.repository
    if repository is None:
        return set()
    ends = with_one_compiler(replace(candidates.plan, cells=[candidates.cell(each) for each in (names[0], names[-1])]))
    first, last = (files_read(cell.recipe) if cell.recipe else None for cell in ends.cells)
    if first is None or last is None:
        return set()
    read, lasting = first | last, repository.files(names[0]) & repository.files(names[-1])
    folders = {dirname(path) for path in read}

    def may_be_read(path: str) -> bool:
        # Only of a source that both ends have is it known that the compiler passed it over.
        known = path.endswith(SOURCE_ENDINGS) and path in lasting
        return path in read or bool(re.fullmatch(ALWAYS_READ, path)) or (not known and dirname(path) in folders)

    changes = enumerate((repository.changed_files(*pair) for pair in pairwise(names)), start=1)
    return {place for place, paths in changes if not any(map(may_be_read, paths))}
