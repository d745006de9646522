"""Made-up nightly runs, labelled as such, for the history benchmark and the report's tests. CPU cells only."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np

import ortmatrix
from ortmatrix import records
from ortmatrix.store.reader import RUN_FILE
from ortmatrix.targets.flavors import FEATURES, FLAVORS, expected_features

FIRST_NIGHT = datetime(2020, 1, 1, 2, tzinfo=UTC)
REFERENCE = "onnxruntime-training-cpu==1.19.2"
TWELVE_CELLS = tuple(f"{flavor}-cpu@{version}" for version in ("1.20.0", "1.21.0", "1.22.0") for flavor in FLAVORS)
STEP_SECONDS = {"mlp": 0.001, "cnn": 0.0014, "transformer": 0.0018}
# Relative noise: of a sample, of a process's memory layout, and of the whole machine on one night.
SAMPLE_NOISE, PROCESS_NOISE, NIGHT_NOISE = 0.03, 0.012, 0.04


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Night:
    number: int
    cells: tuple[str, ...] = TWELVE_CELLS
    workloads: tuple[str, ...] = tuple(STEP_SECONDS)
    modes: tuple[str, ...] = ("inference", "training")
    reference: str | None = REFERENCE
    slower: dict[str, float] = field(default_factory=dict)  # factors, by cell
    bigger: dict[str, float] = field(default_factory=dict)
    heavier: dict[str, float] = field(default_factory=dict)  # in memory
    commit: str | None = None  # of which the cells are built
    runner: str = "synthetic CPU"
    runner_factor: float = 1.0
    night_noise: float = NIGHT_NOISE
    model: str = "first"
    sets: int = 8
    rounds: int = 12
    header: dict[str, object] = field(default_factory=dict)  # fields of the run's record

    @property
    def id(self) -> str:
        return str(self.header.get("id", f"synthetic-{self.number:04}"))

    def write(self, results: Path) -> Path:
        return write_records(results / self.id, list(self.lines()))

    def lines(self) -> Iterator[records.AnyRecord]:
        random, started = np.random.default_rng(self.number), FIRST_NIGHT + timedelta(days=self.number)
        run = records.RunRecord(
            id=self.id,
            started=started,
            ortmatrix=ortmatrix.__version__,
            command=["ortmatrix", "run"],
            request="synthetic",
            machine=records.Machine(name="synthetic pool", cpu=self.runner, cores=2, memory_bytes=8 * 10**9),
            settings=records.Settings(),
            synthetic=True,
        )
        yield run.model_copy(update=self.header)
        cells = [self._cell(name) for name in (*self.cells, *filter(None, [self.reference]))]
        yield from cells
        for name in self.workloads:
            hashes = {"model_sha256": _digest(name, self.model), "inputs_sha256": _digest(name)}
            yield records.WorkloadRecord(name=name, model="synthetic", batch=8, **hashes)
        comparisons = [_rows(cells, *pair) for pair in product(self.workloads, self.modes)]
        planned = [row for rows in comparisons for row in rows]
        yield records.PlanRecord(comparisons=sum(row.outputs is not None for row in planned), rows=planned)
        machine = self.runner_factor * np.exp(random.normal(0, self.night_noise))
        for attempt, rows in enumerate(comparisons):
            timed = [row for row in rows if row.status == "ok"]
            for _ in range(self.sets):
                processes = [self._process(row, machine, random) for row in timed]
                yield records.SetRecord(
                    attempt=str(attempt), steps_per_sample=1, interleaved=False, processes=processes
                )
            yield records.ComparisonRecord(attempt=str(attempt), identity=str(attempt), seconds=8, rows=timed)
        yield records.EndRecord(finished=started + timedelta(minutes=10))

    def _cell(self, name: str) -> records.CellRecord:
        is_reference = name == self.reference
        flavor, _, version = ("training", "", "1.19.2") if is_reference else name.partition("-cpu@")
        present = expected_features(flavor, version, has_library=True)
        size = int((14e6 + 5e5 * len(present)) * self.bigger.get(name, 1))
        digest = _digest(name, size, self.slower.get(name))
        sections = {".text": size - 10**6, ".rodata": 10**6}
        file = records.NativeFile(
            name="module.so", bytes=size, role="module", loaded=True, stripped=True, sha256=digest, sections=sections
        )
        return records.CellRecord(
            id=name,
            flavor=flavor,
            provider="cpu",
            version=version,
            origin="built" if self.commit else "given",
            build=self.commit
            and records.Build(
                flags=[],
                command=[],
                source="path .",
                dependencies="",
                base_image="",
                commit=self.commit,
                repository=".",
            ),
            sha256=digest,
            reference=is_reference,
            size=records.Size(
                runtime_bytes=size, library_bytes=None, package_bytes=None, installed_bytes=size, files=[file]
            ),
            providers=["cpu"],
            features={
                each: records.Feature(present=each in present, expected=each in present, evidence="synthetic")
                for each in FEATURES
            },
        )

    def _process(self, row: records.Row, machine: float, random: np.random.Generator) -> records.Process:
        factor, samples = (1, 3) if row.mode == "inference" else (4, 1)
        seconds = STEP_SECONDS[row.workload] * factor * machine * self.slower.get(row.cell, 1)
        noise = random.normal(random.normal(0, PROCESS_NOISE), SAMPLE_NOISE, (self.rounds, samples))
        return records.Process(
            cell=row.cell,
            provider=row.provider,
            driver=row.driver,
            load_seconds=0.01,
            first_step_seconds=2 * seconds,
            peak_memory_bytes=60 * 10**6,
            own_peak_bytes=40 * 10**6,
            memory_bytes=int(20e6 * self.heavier.get(row.cell, 1)),
            turns=(seconds * 1e9 * np.exp(noise)).astype(int).tolist(),
            waits=[0] * self.rounds,
        )


def _rows(cells: list[records.CellRecord], workload: str, mode: str) -> list[records.Row]:
    able = [cell.id for cell in cells if mode == "inference" or cell.features["training_api"].present]
    rows = []
    for cell in cells:
        row = records.Row(cell=cell.id, workload=workload, mode=mode, provider="cpu", driver="python")
        if cell.id in able:
            row.baseline, row.baseline_driver = able[0], "python"
            row.outputs = None if cell.id == able[0] else "agree"
        else:
            row.status, row.reason = "unsupported", "this build has no training API"
        rows.append(row)
    return rows


def write_records(folder: Path, lines: list[records.AnyRecord]) -> Path:
    """Not through the store's writer, which waits for the disk after every line."""
    folder.mkdir(parents=True)
    (folder / RUN_FILE).write_text("".join(f"{line.model_dump_json()}\n" for line in lines), "utf-8")
    return folder
