"""Sizes that stand side by side are of one kind, or say theirs."""

from ortmatrix.analysis.result import Summary
from ortmatrix.records import CellRecord, NativeFile, Settings, Size
from ortmatrix.report.tables import contents as tables


def cell(name, **megabytes):
    """The first file is the one that it loads."""
    files = [
        NativeFile(name=role, bytes=size * 10**6, role=role, loaded=not at, stripped=True, sha256="")
        for at, (role, size) in enumerate(megabytes.items())
    ]
    size = Size(runtime_bytes=files[0].bytes, library_bytes=None, package_bytes=None, installed_bytes=1, files=files)
    return CellRecord(id=name, flavor=None, provider="cpu", version=None, size=size)


def summary(*cells):
    return Summary(cells=list(cells), settings=Settings())


WHEEL, BARE, OLD_WHEEL = cell("wheel", module=15, library=14), cell("bare", library=16), cell("old", module=13)


def test_the_grid_sets_a_library_beside_a_library():
    grid = tables.glance(summary(WHEEL, BARE))
    assert "library size" in grid.title and [row[1][-7:] for row in grid.rows] == ["14.0 MB", "16.0 MB"]
    assert tables.grid_sizes(summary(WHEEL, OLD_WHEEL)) == ("runtime size", {"wheel": "15.0 MB", "old": "13.0 MB"})
    unlike = tables.grid_sizes(summary(OLD_WHEEL, BARE))[1]
    assert unlike == {"old": "13.0 MB (Python module)", "bare": "16.0 MB (library)"}


def test_a_module_and_a_library_share_no_column():
    rows = tables.sizes(summary(WHEEL, BARE)).rows
    assert [row[1:4] for row in rows] == [["15.0 MB", "14.0 MB", ""], ["–", "16.0 MB", "+14.3% (library)"]]
