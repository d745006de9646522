"""A git repository, through one copy in the cache. The user's own checkout is only read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from packaging.version import Version

from ortmatrix.errors import InputError
from ortmatrix.system.cache import locked, working_folder
from ortmatrix.system.digests import digest_of
from ortmatrix.system.progress import say, warn
from ortmatrix.system.secrets import with_credentials
from ortmatrix.system.tools import ToolError, run_tool

RELEASE_OR_COMMIT = re.compile(r"v\d+\.\d+\.\d+|[0-9a-f]{7,40}")  # any other ref may move


@dataclass(frozen=True)
class Repository:
    location: str  # an absolute path, or a URL

    @classmethod
    def at(cls, typed: str, folder: Path) -> "Repository":
        path = folder / Path(typed).expanduser()
        if ":" not in typed and not path.is_dir():
            raise InputError(f"--source {typed} does not exist", "Name a git checkout of ONNX Runtime, or its URL.")
        return cls(str(path.resolve()) if path.is_dir() else typed)

    @property
    def folder(self) -> Path:
        return working_folder("git", self.location, self.location)

    def first_parents(self, good: str, bad: str) -> list[str]:
        """From GOOD to BAD. GOOD may be the later one."""
        ends = self._with_history(good, bad)
        if ends[0] == ends[1]:
            raise InputError("GOOD and BAD are the same commit", "Name two.")
        forward, backward = self._back_to(*ends), self._back_to(*ends[::-1])
        if backward[-1] == ends[1] and forward[-1] != ends[0]:
            return backward
        good_release, bad_release = (Version(self.version(each) or "0") for each in ends)
        if (
            forward[-1] != ends[0]
            and good_release > bad_release
            and not self._git("rev-list", "-1", backward[-1], f"^{ends[1]}")
        ):
            say(f"{bad} lies on another branch. BAD is {backward[-1][:12]}, where {good} parts from that.")
            return backward
        if forward[-1] != ends[0]:
            if self._git("rev-list", "-1", forward[-1], f"^{ends[0]}") or len(forward) < 2:
                cure = "Name two commits of one history. A shallow clone needs `git fetch --unshallow`."
                raise InputError(f"{good} is not among the first parents of {bad}", cure)
            # Upstream tags each release on a branch of its own.
            say(f"{good} lies on another branch. GOOD is {forward[-1][:12]}, where {bad} parts from that.")
        return forward[::-1]

    def _back_to(self, older: str, newer: str) -> list[str]:
        """The newer commit and its first parents, up to the first that the older one has."""
        # Each line is a commit and its parents.
        lines = self._git("rev-list", "--first-parent", "--parents", newer, f"^{older}").splitlines()
        return [newer, *(parent for line in lines for parent in line.split()[1:2])]

    def version(self, commit: str) -> str | None:
        try:
            return self._git("show", f"{commit}:VERSION_NUMBER").strip()
        except ToolError:
            return None

    def subject(self, commit: str) -> str:
        return self._git("log", "-1", "--format=%s", commit).strip()

    def changed_files(self, one: str, other: str) -> list[str]:
        return self._git("diff", "--name-only", "--no-renames", "-z", one, other).strip("\0").split("\0")

    def files(self, commit: str) -> set[str]:
        return set(self._git("ls-tree", "-r", "--name-only", "-z", commit).split("\0"))

    def descends(self, commit: str, other: str) -> bool:
        return not self._git("rev-list", "-1", other, f"^{commit}").strip()

    def commit_of(self, ref: str) -> str:
        """As it is today. Only that commit is fetched."""
        name = digest_of(ref)[:16]
        local_ref, stamp = f"refs/ortmatrix/{name}", self.folder / f"fetched-{name}"
        with self._fetching():
            known = self._find(local_ref)
            if known and RELEASE_OR_COMMIT.fullmatch(ref):
                return known
            say(f"Fetching {self.location} {ref}")
            try:
                self._fetch_one(ref, local_ref)
            except ToolError as error:
                if not (known and stamp.exists()) or "couldn't find remote ref" in error.log:
                    raise
                date = datetime.fromtimestamp(stamp.stat().st_mtime)
                warn(f"{error.cause}. Going on with {known[:12]}, which {ref} was on {date:%F}.")
                return known
            stamp.touch()
            return str(self._find(local_ref))

    def check_out(self, commit: str, folder: Path) -> Path:
        """Where the folder holds another commit, only the files that differ are written."""
        (folder / "tree").mkdir(exist_ok=True)
        (folder / "index.lock").unlink(missing_ok=True)  # left by a checkout that was killed
        self._git(
            f"--work-tree={folder / 'tree'}", "read-tree", "-u", "--reset", commit, GIT_INDEX_FILE=str(folder / "index")
        )
        return folder / "tree"

    def is_sound(self) -> bool:
        with suppress(ToolError):
            self._git("fsck")
            return True
        return False

    def _with_history(self, *refs: str) -> list[str]:
        with self._fetching():
            # A checkout is asked itself, since only it knows what HEAD~3 or origin/main is.
            known = [self._named(ref, "-C", self.location) for ref in refs] if Path(self.location).is_dir() else []
            say(f"Fetching {self.location}")
            try:
                self._fetch_history([f"{commit}:refs/bisect/{commit}" for commit in known])
            except ToolError as error:
                raise InputError(error.cause, "Check --source and the network.") from error
            return known or list(map(self._named, refs))

    def _fetch_one(self, ref: str, local_ref: str) -> None:
        try:
            self._fetch([f"{ref}:{local_ref}"], "--depth=1")
        except ToolError:
            if not re.fullmatch("[0-9a-f]{7,40}", ref):
                raise
            self._fetch_history([])  # a server finds no commit by a short name
            self._git("update-ref", local_ref, ref)

    def _fetch_history(self, wanted: list[str]) -> None:
        everything = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*", "HEAD:refs/heads/remote-head"]
        self._fetch(wanted or everything, *(["--unshallow"] if (self.folder / "git" / "shallow").exists() else []))
        self._git("symbolic-ref", "HEAD", "refs/heads/remote-head")

    def _fetch(self, refspecs: list[str], *depth: str) -> None:
        # FETCH_HEAD would keep the URL, and with it any credentials.
        options = ["--no-tags", "--no-write-fetch-head", "--force", "--update-shallow", "--update-head-ok", *depth]
        try:
            self._git("fetch", *options, "--", with_credentials(self.location), *refspecs)
        except ToolError as error:
            error.cure = "Check the URL, the ref and the network; `source: debian` needs only apt."
            raise

    @contextmanager
    def _fetching(self) -> Iterator[None]:
        with locked(self.folder.with_name(f"{self.folder.name}-fetch"), self.location):
            for stale in (self.folder / "git").rglob("*.lock"):  # git's own, left by a fetch that was killed
                stale.unlink()
            run_tool(["git", "init", "--bare", self.folder / "git"], "make a repository")
            yield

    def _find(self, ref: str, *where: str) -> str | None:
        git = ["git", *(where or [f"--git-dir={self.folder / 'git'}"])]
        with suppress(ToolError):
            return run_tool([*git, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"], "read").strip()
        return None

    def _named(self, ref: str, *where: str) -> str:
        if commit := self._find(ref, *where):
            return commit
        raise InputError(
            f"{self.location} has no commit '{ref}'", "Name a commit, tag or branch of that git repository."
        )

    def _git(self, *arguments: str, **variables: str) -> str:
        command = ["git", f"--git-dir={self.folder / 'git'}", *arguments]
        return run_tool(command, f"read {self.location}", env={"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **variables})
