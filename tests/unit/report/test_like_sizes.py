"""Sizes that stand side by side are of one kind, or say theirs."""

from ortmatrix.analysis.result import Summary
from ortmatrix.records import CellRecord, NativeFile, Settings, Size
from ortmatrix.report.tables import contents as tables
from ortmatrix.report.tables.matrix import matrix_table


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
    def shown(*cells):
        table = matrix_table(summary(*cells))
        return table.title.partition(",")[0], [row[1] for row in table.rows]

    assert shown(WHEEL, BARE) == ("Matrix (library size", ["14.0 MB", "16.0 MB"])
    assert shown(WHEEL, OLD_WHEEL) == ("Matrix (runtime size", ["15.0 MB", "13.0 MB"])
    assert shown(OLD_WHEEL, BARE)[1] == ["13.0 MB (Python module)", "16.0 MB (library)"]


def test_a_module_and_a_library_share_no_column():
    rows = tables.sizes(summary(WHEEL, BARE)).rows
    assert [row[1:4] for row in rows] == [["15.0 MB", "14.0 MB", ""], ["–", "16.0 MB", "+14.3% (library)"]]
