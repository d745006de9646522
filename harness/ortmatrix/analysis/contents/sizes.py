"""Sets two binaries' sizes against each other, like with like."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ortmatrix.binaries.cuda import cuda_versions
from ortmatrix.records import CellRecord, NativeFile
from ortmatrix.targets.providers import PROVIDERS, started_providers
from ortmatrix.units import listed, show_bytes


class Cuda(NamedTuple):
    """Major versions."""

    cuda: str
    cudnn: str | None

    def __str__(self) -> str:
        return f"CUDA {self.cuda}" + (f", cuDNN {self.cudnn}" if self.cudnn else "")


@dataclass(frozen=True)
class SizeChange:
    cell: CellRecord
    baseline: CellRecord
    basis: str  # what is compared: "runtime", or "library" where one side has no Python module
    bytes: int
    baseline_bytes: int
    sections: dict[str, int]  # added bytes, largest change first; each of the two sums to the whole change
    components: dict[str, int] | None
    unlike: list[str]  # why the two sizes cannot be judged against each other
    caveats: str  # that, and what else is to be known of them

    @property
    def added(self) -> int:
        return self.bytes - self.baseline_bytes

    @property
    def ratio(self) -> float:
        return self.bytes / self.baseline_bytes


class LoadedSize(NamedTuple):
    bytes: int
    kind: Literal["module", "library"]


def loaded_sizes(cell: CellRecord) -> dict[str, LoadedSize]:
    """What a process loads through the Python module and through the library, as far as the cell has them."""
    if cell.size is None:
        return {}
    roles = {file.role for file in _files(cell)}
    if "module" not in roles:
        return {"library": LoadedSize(cell.size.runtime_bytes, "library")}
    found = {"module": LoadedSize(cell.size.runtime_bytes, "module")}
    if "library" in roles:
        found["library"] = LoadedSize(sum(file.bytes for file in _compared_files(cell, True)), "library")
    return found


def like_sizes(cells: list[CellRecord]) -> dict[str, LoadedSize]:
    """One figure for each cell's id, to stand side by side. Beside a bare library, the others' libraries count."""
    sizes = {cell.id: loaded_sizes(cell) for cell in cells if cell.size}
    wanted = "module" if all("module" in each for each in sizes.values()) else "library"
    found: dict[str, LoadedSize] = {}
    for provider in dict.fromkeys(cell.provider for cell in cells):
        column = {cell.id: sizes[cell.id] for cell in cells if cell.provider == provider and cell.id in sizes}
        shared = (kind for kind in (wanted, "module") if all(kind in each for each in column.values()))
        kind = next(shared, wanted)
        found |= {name: each.get(kind) or each["module"] for name, each in column.items()}
    return found


def size_changes(cells: list[CellRecord], against_first: bool = False) -> list[SizeChange]:
    """Each cell against the baseline if that has its provider, else the first that has; or against the very first."""
    sized = [cell for cell in cells if cell.size and cell.size.files and not cell.reference]
    baselines = sorted(sized, key=lambda cell: not cell.named_baseline)
    pairs = [
        (cell, next(each for each in baselines if against_first or each.provider == cell.provider)) for cell in sized
    ]
    return [size_change(cell, baseline) for cell, baseline in pairs if cell is not baseline]


def size_change(cell: CellRecord, baseline: CellRecord) -> SizeChange:
    roles = [{file.role for file in _files(each)} for each in (cell, baseline)]
    one_module = ("module" in roles[0]) != ("module" in roles[1])
    by_library = one_module and all("library" in each for each in roles)
    ours, theirs = (_compared_files(each, by_library) for each in (cell, baseline))
    with_symbols = [each.id for each, files in ((cell, ours), (baseline, theirs)) if not files[0].stripped]
    unlike = ["one is a Python module and the other a bare library"] if one_module and not by_library else []
    unlike += [f"{with_symbols[0]} is not stripped"] if len(with_symbols) == 1 else []
    if _links_system(cell) != _links_system(baseline):
        unlike.append("one links to the system's onnx, protobuf and abseil, and so leaves them out")
    elif _has_cpp_library(cell) != _has_cpp_library(baseline):
        unlike.append("one has the C++ library inside")
    known = all(any(file.components for file in files) for files in (ours, theirs))
    return SizeChange(
        cell,
        baseline,
        basis="library" if by_library else "runtime",
        bytes=sum(file.bytes for file in ours),
        baseline_bytes=sum(file.bytes for file in theirs),
        sections=_added([file.sections for file in ours], [file.sections for file in theirs]),
        components=_added(_components(ours), _components(theirs)) if known else None,
        unlike=unlike,
        caveats=listed([*unlike, *_caveats(cell, baseline, both_have_symbols=len(with_symbols) == 2)]),
    )


def _caveats(cell: CellRecord, baseline: CellRecord, both_have_symbols: bool) -> Iterator[str]:
    if both_have_symbols:
        yield "neither is stripped"
    for each in (cell, baseline):
        sizes, unstarted = (
            (each.size and each.size.provider_bytes) or {},
            {*PROVIDERS} - {*started_providers(each.provider)},
        )
        if left_out := [f"{name} ({show_bytes(size)})" for name, size in sizes.items() if name in unstarted]:
            yield f"this leaves out the provider libraries of {each.id} for {listed(left_out)}"
    if cell.version and baseline.version and cell.version != baseline.version:
        yield f"the versions differ ({cell.version} and {baseline.version})"
    if cell.platform and baseline.platform and cell.platform.machine != baseline.platform.machine:
        yield "they are for different processors"
    if cell.platform and baseline.platform and cell.platform.os != baseline.platform.os:
        yield "they are for different systems"
    if cuda_of(cell) and cuda_of(baseline) and cuda_of(cell) != cuda_of(baseline):
        yield f"they are built for different CUDA libraries ({cuda_of(cell)}; {cuda_of(baseline)})"


def largest_parts(parts: dict[str, int], most: int = 8, rest: str = "the rest") -> dict[str, int]:
    """The largest changes, and the rest as one, so that they still sum to the whole."""
    items = list(parts.items())
    return dict(
        items if len(items) <= most else [*items[: most - 1], (rest, sum(size for _, size in items[most - 1 :]))]
    )


def cuda_of(cell: CellRecord) -> Cuda | None:
    """The CUDA libraries that a cell loads: a confound in size and in speed."""
    cuda, cudnn = cuda_versions([name for file in _files(cell) if file.loaded for name in file.needs])
    return Cuda(cuda, cudnn) if cuda else None


def _files(cell: CellRecord) -> list[NativeFile]:
    return cell.size.files if cell.size else []


def _compared_files(cell: CellRecord, by_library: bool) -> list[NativeFile]:
    if by_library:
        return [file for file in _files(cell) if file.role == "library" or (file.loaded and file.role != "module")]
    return [file for file in _files(cell) if file.loaded]


def _links_system(cell: CellRecord) -> bool:
    return any(name.startswith("libprotobuf") for file in _files(cell) for name in file.needs)


def _has_cpp_library(cell: CellRecord) -> bool:
    return bool(cell.build and (cell.build.glibc or cell.build.environment.get("LINK")))


def _components(files: list[NativeFile]) -> list[dict[str, int]]:
    return [file.components or {"provider": file.bytes} for file in files]


def _added(ours: list[dict[str, int]], theirs: list[dict[str, int]]) -> dict[str, int]:
    names = sorted({name for parts in (*ours, *theirs) for name in parts})
    added = {
        name: sum(each.get(name, 0) for each in ours) - sum(each.get(name, 0) for each in theirs) for name in names
    }
    return {name: size for name, size in sorted(added.items(), key=lambda item: -abs(item[1])) if size}
