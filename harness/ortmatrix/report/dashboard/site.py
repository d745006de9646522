"""The dashboard's files. It shares its folder with runs, so it keeps a list of what is its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ortmatrix.errors import InputError
from ortmatrix.store.writer import writing_to
from ortmatrix.system.files import write_file

FIRST_PAGE = "index.html"
FOLDER = "dashboard"
_LIST, _LOCK = ".written", ".lock"
_OWN_TITLE = b"ortmatrix</title>"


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


def _refuse_anothers_site(out: Path) -> None:
    """Hidden files, such as the list, may have been lost on the way through a CI's artifacts."""
    page, folder = out / FIRST_PAGE, out / FOLDER
    if page.exists():
        foreign = None if _OWN_TITLE in page.read_bytes() or not page.stat().st_size else page
    else:
        foreign = folder if any(folder.glob("[!.]*")) and not (folder / _LIST).exists() else None
    if foreign:
        cure = "Move it away, or write the dashboard elsewhere with `ortmatrix report --out DIR`."
        raise InputError(f"the dashboard would replace {foreign}, which ortmatrix did not write", cure)


@contextmanager
def open_site(out: Path) -> Iterator[Site]:
    site = Site(out)
    with writing_to(out):
        _refuse_anothers_site(out)
        site.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(site.folder / _LOCK):
            if not (site.folder / _LIST).exists():
                write_file(site.folder / _LIST, "")  # from here on the folder is known to be ours
            yield site
            site.remove_stale_files()
