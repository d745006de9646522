"""A repository's commits, in a copy of our own: the user's checkout is only read."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from ortmatrix.errors import InputError
from ortmatrix.system.cache import locked, working_folder
from ortmatrix.system.progress import say
from ortmatrix.system.secrets import with_credentials
from ortmatrix.system.tools import ToolError, run_tool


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
        return working_folder("history", self.location, self.location)

    def first_parents(self, good: str, bad: str) -> list[str]:
        """From GOOD to BAD. GOOD may be the later one."""
        ends = self._fetch(good, bad)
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

    def check_out(self, commit: str) -> Path:
        """Into one tree for all commits, in which only the files that differ are written."""
        tree = self.folder / "tree"
        tree.mkdir(exist_ok=True)
        (self.folder / "git" / "index.lock").unlink(missing_ok=True)  # left by a checkout that was killed
        self._git(f"--work-tree={tree}", "read-tree", "-u", "--reset", commit)
        return tree

    def _fetch(self, *refs: str) -> list[str]:
        is_local = Path(self.location).is_dir()
        with locked(self.folder.with_name(f"{self.folder.name}-fetch"), self.location):
            run_tool(["git", "init", "--bare", self.folder / "git"], "make a repository")
            # A checkout is asked itself, since only it knows what HEAD~3 or origin/main is.
            known = [self._resolve(["git", "-C", self.location], ref) for ref in refs] if is_local else []
            wanted = [f"{commit}:refs/bisect/{commit}" for commit in known]
            everything = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*", "HEAD:refs/heads/remote-head"]
            say(f"Fetching {self.location}")
            try:
                fetch = [
                    "fetch",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--force",
                    "--update-shallow",
                    "--update-head-ok",
                ]
                self._git(*fetch, "--", with_credentials(self.location), *(wanted or everything))
            except ToolError as error:
                raise InputError(error.cause, "Check --source and the network.") from error
            self._git("symbolic-ref", "HEAD", "refs/heads/remote-head")
            return known or [self._resolve(["git", f"--git-dir={self.folder / 'git'}"], ref) for ref in refs]

    def _resolve(self, git: list[str], ref: str) -> str:
        try:
            return run_tool([*git, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"], "read").strip()
        except ToolError as error:
            cure = "Name a commit, tag or branch of that git repository."
            raise InputError(f"{self.location} has no commit '{ref}'", cure) from error

    def _git(self, *arguments: str) -> str:
        command = ["git", f"--git-dir={self.folder / 'git'}", *arguments]
        return run_tool(command, f"read {self.location}", env={"GIT_TERMINAL_PROMPT": "0"})
