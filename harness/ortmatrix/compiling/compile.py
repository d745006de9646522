"""Runs build.py in the cell's image. A build is cached by everything that affects it."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

from ortmatrix.binaries.downloads import download_wheel
from ortmatrix.binaries.kernels import kernel_classes
from ortmatrix.compiling import network
from ortmatrix.compiling.builds import LOG, MANIFEST, SYMBOLS, Manifest
from ortmatrix.compiling.components import read_components
from ortmatrix.compiling.dependencies import fetch_dependencies
from ortmatrix.compiling.diagnosis import failure
from ortmatrix.compiling.faults import find_faults
from ortmatrix.compiling.images import Image, cell_image
from ortmatrix.compiling.link_map import linked_sections, linked_symbols
from ortmatrix.compiling.ninja import NinjaProgress
from ortmatrix.compiling.source import Tree, fetch_source
from ortmatrix.errors import Failed, Unsupported
from ortmatrix.plan.builds.local_gpu import refuse_what_would_not_run
from ortmatrix.plan.builds.recipe import Recipe, tree_version
from ortmatrix.records import Build
from ortmatrix.system import engine
from ortmatrix.system.cache import cached, locked, working_folder
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.system.files import write_file
from ortmatrix.system.index import ca_bundle
from ortmatrix.system.progress import say, tick, warn
from ortmatrix.system.secrets import redact, with_credentials
from ortmatrix.targets import companions
from ortmatrix.targets.patches import Patch

MAPS = {"library": "libonnxruntime.so*.map", "module": "onnxruntime_pybind11_state*.map"}


def with_source(recipe: Recipe, scratch: Path) -> tuple[Recipe, Tree]:
    """The recipe at the version that its source tells."""
    tree = fetch_source(recipe.source, scratch)
    version = tree_version(tree.path)
    if version is None:
        raise Failed(f"{recipe.source} is not ONNX Runtime: it has no VERSION_NUMBER", "Check the source.")
    recipe = replace(recipe, version=version)
    if reason := recipe.why_impossible():
        raise Unsupported(reason)
    return recipe, tree


@dataclass(frozen=True)
class Compilation:
    name: str
    recipe: Recipe
    tree: Tree
    image: Image
    scratch: Path

    @classmethod
    def prepare(
        cls,
        name: str,
        recipe: Recipe,
        scratch: Path,
        list_operators: Callable[[Recipe], Recipe] = lambda recipe: recipe,
    ) -> "Compilation":
        """`list_operators` is asked once the source has told its version."""
        recipe, tree = with_source(recipe, scratch)
        refuse_what_would_not_run(recipe)
        return cls(name, list_operators(recipe), tree, cell_image(recipe, scratch), scratch)

    def configure(self, suspects: Sequence[str] = ()) -> Build:
        """`suspects` are objects that have failed elsewhere. Only those are compiled here, and first in `compile`."""
        out = self.scratch / f"configure-{digest_of(self.name)[:8]}"
        out.mkdir(exist_ok=True)
        with self._work_folder() as work:
            return self._run(work, out, suspects, configure_only=True)

    def compile(self, suspects: Sequence[str] = ()) -> Path:
        def make(out: Path) -> None:
            with self._work_folder() as work:
                build = self._run(work, out, suspects, configure_only=False)
                built = work / "build" / build.command[build.command.index("--config") + 1]
                sections = cache(lambda path: list(linked_sections(path)))
                maps = {role: sections(path) for role, name in MAPS.items() for path in (work / "maps").glob(name)}
                components = {role: read_components(each, built) for role, each in maps.items()}
                linked = (name for path in (work / "maps").glob("lib*.map") for name, _, _ in sections(path))
                kernels = kernel_classes(linked)
                symbols = {role: linked_symbols(each) for role, each in maps.items()}
            (out / SYMBOLS).write_text(json.dumps(symbols))
            sha256 = digest_of([file_digest(path) for path in sorted(out.rglob("*.so*"))])
            manifest = Manifest(
                recipe=self.recipe.digest,
                version=self.recipe.version,
                files=self.recipe.files_digest,
                sha256=sha256,
                build=build,
                components=components,
                kernel_classes=kernels,
            )
            (out / MANIFEST).write_text(manifest.model_dump_json())

        recipe = self.recipe
        key = recipe.digest, recipe.flags(), self.tree.digest, self.image.name
        files = [file_digest(path) for path in recipe.mounts] + ([recipe.files_digest] if recipe.models else [])
        folder = cached("builds", (*key, *files), self.name, make)
        (folder / MANIFEST).touch()  # after a step back to an older commit, that build is the newest again
        return folder

    @contextmanager
    def _work_folder(self) -> Iterator[Path]:
        """Outlasts a build, so that ninja compiles only what has changed."""
        entry = working_folder("work", self.recipe.identity, f"build tree of {self.name}")
        with locked(entry.with_name(f"{entry.name}-use"), self.name):
            work, stamp = entry / "work", entry / "made-with"
            made_with = digest_of(self.image.name, self.recipe.flags(), self.recipe.environment(), self.recipe.version)
            # CMake keeps old options, ninja does not notice another compiler, and a wheel would also get the last
            # version's library. ccache makes up for the loss.
            if not stamp.exists() or stamp.read_text() != made_with:
                for name in ("build", "maps"):
                    shutil.rmtree(work / name, ignore_errors=True)
            work.mkdir(exist_ok=True)
            write_file(stamp, made_with)
            try:
                yield work
            except Failed:
                # A damaged object may be the cause, so the next build starts clean. In a bisection, a commit is.
                if not self.recipe.source.one_tree:
                    stamp.unlink(missing_ok=True)
                raise

    def _run(self, work: Path, out: Path, suspects: Sequence[str], configure_only: bool) -> Build:
        build, doing = self.recipe.describe(configure_only), "configure" if configure_only else "compile"
        say(f"{'Configuring' if configure_only else 'Compiling'} {self.name} in {self.image.name}")
        faults = find_faults(self.tree.path, self.recipe.patches(), self.recipe.mirror)
        for remark in faults.remarks():
            warn(f"{self.name}: a patch is {remark}.")
        container, log, progress = (
            self._start(build, faults.found, suspects, work, out),
            work.parent / LOG,
            NinjaProgress(),
        )
        try:
            with log.open("w", buffering=1) as file:
                for line in engine.follow(container, f"{doing} {self.name}"):
                    file.write(f"{redact(line)}\n")
                    if step := progress.read(line):
                        tick(f"{self.name}: {step}")
            status = engine.exit_status(container, f"{doing} {self.name}")
        finally:
            engine.remove_container(container)
        if status:
            raise failure(doing, log.read_text(), status)
        shutil.copyfile(log, out / LOG)
        facts = {"image": self.image.name, "base_digest": self.image.base_digest, "source_digest": self.tree.digest}
        facts |= {"commit": self.tree.commit, "repository": self.recipe.source.location} if self.tree.commit else {}
        build = build.model_copy(update=facts | json.loads((out / "facts.json").read_text()))
        build.cures += faults.remarks()
        if count := build.files_without_precompiled_header:
            warn(f"{self.name}: {count} of its files did not compile with a precompiled header, and did without.")
        return build

    def _start(self, build: Build, patches: list[Patch], suspects: Sequence[str], work: Path, out: Path) -> object:
        read_only, environment, options = {self.tree.path: "/source"}, dict(build.environment), {}
        archives = fetch_dependencies(self.recipe, self.tree.path, patches)
        read_only |= self.recipe.mounts | {path: archive.in_container for archive, path in archives.items()}
        environment["PATCHES"] = json.dumps(
            [asdict(each) for each in (*patches, *(each.redirection for each in archives))]
        )
        environment |= {"SUSPECTS": json.dumps(suspects), "BISECTING": "1" * self.recipe.source.one_tree}
        if self.recipe.options.dependencies == "upstream" and not self.recipe.mirror:  # a flag may download more
            options["network_mode"] = network.network_mode()
            environment |= network.proxy_settings() | network.index_settings()
            if bundle := ca_bundle():
                read_only[Path(bundle).resolve()] = environment["PIP_CERT"] = "/etc/ssl/certs/ca-certificates.crt"
        elif self.recipe.options.dependencies == "system" and "--enable_training" in build.flags:
            read_only[download_wheel(companions.TENSORBOARD, "3.11")[0].parent] = "/tensorboard"
        ccache = working_folder("ccache", "shared", "compiled objects") / "objects"
        ccache.mkdir(exist_ok=True)
        command = ["python3", "/opt/recipe/compile.py", *map(with_credentials, build.command)]
        writable = {work: "/work", out: "/out", ccache: "/ccache"}
        return engine.start_container(
            self.image.name, command, self.scratch, read_only, writable, environment=environment, **options
        )
