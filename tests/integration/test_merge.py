"""`merge` can be repeated, and run in any order, without losing or doubling a run."""

import shutil
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortmatrix.records import ComparisonRecord, EndRecord, Machine, RunRecord, Settings
from ortmatrix.store.merge import merge
from ortmatrix.store.writer import RunWriter

NOW = datetime(2025, 1, 1, tzinfo=UTC)  # shards start in the same second
FINISHED = 3
# Each folder holds some of five runs, each copied when it had got so far.
FOLDERS = st.lists(
    st.dictionaries(st.sampled_from("abcde"), st.integers(0, FINISHED), min_size=1), min_size=1, max_size=4
)


def write_runs(results, runs):
    machine = Machine(name="pool", cpu="cpu", cores=1, memory_bytes=1)
    for name, progress in runs.items():
        header = RunRecord(
            id=name, started=NOW, ortmatrix="0", command=[], request="", machine=machine, settings=Settings()
        )
        with closing(RunWriter.create(results, header)) as writer:
            for step in range(progress):
                writer.save_log(f"step {step}", name)
                writer.append(ComparisonRecord(attempt=str(step), identity=name, seconds=1, rows=[]))
            if progress == FINISHED:
                writer.append(EndRecord(finished=NOW))
    return results


def contents(results):
    return {str(path.relative_to(results)): path.read_bytes() for path in results.rglob("*") if path.is_file()}


def furthest(folders):
    return {name: max(runs.get(name, 0) for runs in folders) for name in set().union(*folders)}


@settings(max_examples=30)
@given(FOLDERS, st.data())
def test_any_order_with_repeats_gives_the_furthest_copy_of_each_run(folders, data):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        sources = [write_runs(root / str(index), runs) for index, runs in enumerate(folders)]
        repeats = data.draw(st.lists(st.sampled_from(sources), max_size=3))

        added = [
            run for each in data.draw(st.permutations(sources + repeats)) for run in merge([each], root / "all").added
        ]
        again = merge([*sources, root / "all"], root / "all")

        assert contents(root / "all") == contents(write_runs(root / "expected", furthest(folders)))
        assert sorted(added) == sorted(furthest(folders))
        assert (again.added, again.updated) == ([], [])


@settings(max_examples=30)
@given(FOLDERS, st.data())
def test_machines_that_merge_each_other_end_up_alike(folders, data):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        machines = [write_runs(root / str(index), runs) for index, runs in enumerate(folders)]

        for machine in data.draw(st.permutations(machines)):
            merge(data.draw(st.permutations(machines)), machine)

        expected = contents(write_runs(root / "expected", furthest(folders)))
        assert all(contents(machine) == expected for machine in machines)


@pytest.mark.parametrize("tear", [lambda data: data[:-30] + bytes(4000), lambda data: data.replace(b'"1"', b'"1' * 99)])
def test_a_torn_copy_never_replaces_a_whole_one_though_it_is_longer(cli, tear):
    ours, theirs = (write_runs(cli.folder / name, {"a": FINISHED}) for name in ("results", "theirs"))
    whole, torn = contents(ours), theirs / "a" / "run.jsonl"
    torn.write_bytes(tear(torn.read_bytes()))

    assert cli("merge", "theirs", "--json").json["present"] == ["a"] and contents(ours) == whole
    merge([ours], theirs)
    assert contents(theirs) == whole


def test_runs_are_found_at_any_depth_and_a_folder_without_any_is_refused(cli):
    write_runs(cli.folder / "artifacts" / "shard-1" / "results", {"a": FINISHED})
    (cli.folder / "empty").mkdir()

    assert cli("merge", "artifacts", "--json").json["added"] == ["a"]
    assert "no run is there" in cli("merge", "empty", status=2).err


def test_a_run_whose_folder_was_renamed_is_not_doubled(cli):
    shutil.copytree(write_runs(cli.folder / "results", {"a": FINISHED}) / "a", cli.folder / "theirs" / "renamed")

    assert cli("merge", "theirs", "--json").json == {"added": [], "updated": [], "present": ["a"]}
