"""What each binary's providers hold, as tables."""

from collections import defaultdict

from ortmatrix.analysis.contents.kernels import KernelChange, short_names
from ortmatrix.records import CellRecord
from ortmatrix.report.tables.table import State, Table, state
from ortmatrix.targets.providers import provider_named
from ortmatrix.units import MISSING, listed, show_bytes

MOST_NAMED = 12
UNKNOWN = State("unknown", "open")


def providers(cells: list[CellRecord]) -> Table:
    rows, unknown = [], defaultdict[str, list[str]](list)
    for cell in cells:
        for provider, kernels in (cell.kernels or {}).items():
            size = ((cell.size and cell.size.provider_bytes) or {}).get(provider)
            architectures = [] if provider_named(provider).compiles_subgraphs else cell.gpu_architectures
            count = MISSING if kernels.operators is None else str(len(kernels.operators))
            if kernels.operators is None:
                unknown[kernels.evidence].append(cell.id)
            if size or kernels.operators is not None:
                rows.append(
                    [cell.id, provider, count, show_bytes(size), _architectures(architectures) if size else MISSING]
                )
    notes = [f"No list of operators for {listed(list(dict.fromkeys(ids)), 3)}: {why}." for why, ids in unknown.items()]
    table = Table("Providers", ["cell", "provider", "operators", "library", "GPU code"], rows, (2, 3), notes)
    return table.without_empty_columns()


def _architectures(names: list[str] | None) -> str:
    return UNKNOWN if names is None else ", ".join(names) or MISSING


def changed_kernels(changes: list[KernelChange], most: int = MOST_NAMED) -> Table:
    """Where several pairs differ alike, their list stands once."""
    groups: dict[tuple[str, str, tuple[str, ...]], list[KernelChange]] = {}
    for change in changes:
        for verb, operators in (("has", change.added), ("lacks", change.lacking)):
            if operators:
                groups.setdefault((change.provider, verb, tuple(operators)), []).append(change)
    rows = [
        [
            "; ".join(f"{each.cell.id} beside {each.baseline.id}" for each in group),
            provider,
            f"{verb} {len(operators)}",
            listed(short_names(list(operators)), most),
        ]
        for (provider, verb, operators), group in groups.items()
    ]
    return Table("Operators that only one of two binaries has", ["cell", "provider", "", "operators"], rows)


def model_gaps(cells: list[CellRecord]) -> Table:
    """What would become of the operators of the model that `inspect` was given."""
    rows = []
    for cell in cells:
        missing = cell.missing_kernels or {}
        for provider, operators in missing.items():
            rows += [
                [cell.id, provider, *outcome] for outcome in _outcomes(provider, operators, missing.get("cpu"), cell)
            ]
    note = "Operators are matched by name. A kernel may still lack the model's opset or types, which `compare` finds."
    return Table("The model's operators", ["cell", "provider", "outcome", "operators"], rows, notes=[note])


def _outcomes(
    provider: str, operators: list[str] | None, on_cpu: list[str] | None, cell: CellRecord
) -> list[list[str]]:
    if operators is None:
        kernels = (cell.kernels or {})[provider]
        why = "it compiles parts of the graph, and chooses them when it loads the model"
        return [[UNKNOWN, kernels.evidence if kernels.operators is None else why]]
    if not operators:
        return [[state("ok"), "all have a kernel"]]
    failing = operators if provider == "cpu" else [name for name in operators if name in (on_cpu or [])]
    falling_back = [name for name in operators if name not in failing]
    outcomes = ((State("would fail", "bad"), failing), ("would fall back to the CPU", falling_back))
    return [[outcome, ", ".join(group)] for outcome, group in outcomes if group]


def platforms(cells: list[CellRecord]) -> Table:
    rows = [
        [
            cell.id,
            f"{each.os} {each.machine}",
            each.glibc or MISSING,
            each.oldest_system or MISSING,
            show_bytes(cell.size.dependency_bytes),
            ", ".join(dict.fromkeys(name for file in cell.size.files if file.loaded for name in file.needs)),
        ]
        for cell in cells
        if cell.size and (each := cell.platform)
    ]
    return Table(
        "What it needs", ["cell", "platform", "glibc", "at least", "beyond the system's", "libraries"], rows, (4,)
    ).without_empty_columns()
