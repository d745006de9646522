"""The dashboard's files. It shares its folder with runs, so it keeps a list of what is its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ortmatrix.store.writer import writing_to
from ortmatrix.system.files import write_file

FIRST_PAGE = "index.html"
FOLDER = "dashboard"
_LIST, _LOCK = ".written", ".lock"


class Site:
    def __init__(self, out: Path) -> None:
        self.folder, self.written = out / FOLDER, set[str]()

    def write(self, name: str, content: str | bytes) -> str:
        """One file of the folder beside the first page."""
        write_file(self.folder / name, content)
        self.written.add(name)
        return name

    def write_first_page(self, content: str) -> None:
        write_file(self.folder.parent / FIRST_PAGE, content)

    def remove_stale_files(self) -> None:
        listing = self.folder / _LIST
        earlier = set(listing.read_text("utf-8", "replace").splitlines()) if listing.exists() else set()
        for path in self.folder.iterdir():
            if path.name in earlier - self.written:
                path.unlink()
        write_file(listing, "\n".join(sorted(self.written)))


@contextmanager
def open_site(out: Path) -> Iterator[Site]:
    site = Site(out)
    with writing_to(out):
        site.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(site.folder / _LOCK):
            yield site
            site.remove_stale_files()
