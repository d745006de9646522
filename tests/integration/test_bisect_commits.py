"""`ortmatrix bisect --source`: around a stand-in compiler, and slowly over a real history."""

import signal

import pytest

from commits import BIGGER, BROKEN, DIFFERS, SLOWER, git, write_history, write_model
from support import QUICK, ROOT, read_runs

pytestmark = pytest.mark.engine
PADDED = """
if pathlib.Path("broken").exists():
    raise SystemExit("error: this commit does not compile\\nninja: build stopped: subcommand failed.")
if pathlib.Path("full").exists():
    raise SystemExit("fatal error: No space left on device")
if pathlib.Path("padded").exists():
    library = pathlib.Path(options.build_dir, options.config, "libonnxruntime.so")
    os.system(f"head -c 1000000 /dev/zero > /tmp/pad && objcopy --add-section .pad=/tmp/pad {library}")
"""


def commit_toggles(tree, *commits):
    """Each commit adds its file, or takes it away again."""
    with (tree / "tools" / "ci_build" / "build.py").open("a") as script:
        script.write(PADDED)
    git(tree, "init")
    hashes = []
    for subject, toggled in commits:
        (tree / toggled).unlink() if (tree / toggled).exists() else (tree / toggled).touch()
        git(tree, "add", "--all")
        git(tree, "commit", "-m", subject)
        hashes.append(git(tree, "rev-parse", "HEAD"))
    return hashes


def test_a_full_disk_stops_the_search_and_blames_no_commit(cli, stand_in_source):
    commit_toggles(stand_in_source, ("start", "a"), ("fill", "full"))
    cli.write("m.yaml", "build: {dependencies: system}")
    command = ["bisect", "HEAD~1", "HEAD", "--source", "source", "--matrix", "m.yaml", "--workload", "mlp", *QUICK]
    done = cli(*command, status=1)
    assert "the bisection was cut off" in done.err and "No space left" in done.err


def test_an_interrupted_search_goes_on_and_names_the_commit(cli, stand_in_source):
    tree = stand_in_source
    hashes = commit_toggles(
        tree, ("start", "a"), ("mend", "b"), ("break", "broken"), ("mend", "broken"), ("Pad *it*", "padded")
    )
    (tree / "uncommitted").touch()
    cli.write("m.yaml", "build: {dependencies: system}")
    command = ["bisect", "HEAD~4", "HEAD", "--source", "source", "--matrix", "m.yaml", "--symptom", "bigger"]
    command += ["--workload", "mlp", "--budget", "0.1", "--json"]
    with cli.start(*command) as first:
        next(line for line in first.stderr if "is skipped" in line)
        first.send_signal(signal.SIGINT)
    done = cli(*command)
    found = done.json
    assert (found["last_good"], found["first_bad"], found["untestable"]) == (hashes[3], hashes[4], [hashes[2]])
    trials = read_runs(cli.folder / "results" / "bisect")
    assert [run.comparisons for run in trials if any(cell.status == "failed" for cell in run.cells.values())] == [[]]
    assert (found["subject"], found["files"], found["share"]) == ("Pad *it*", ["padded"], 1)
    assert not any(f"Compiling {hashes[at][:12]}" in done.err for at in (0, 2, 4)) and "1 step left" in done.err
    assert (
        "Pad \\*it\\*" in found["markdown"] and f"bisect {hashes[3]} {hashes[4]} --symptom bigger" in found["command"]
    )
    assert git(tree, "status", "--porcelain") == "?? uncommitted" and git(tree, "rev-parse", "HEAD") == hashes[4]
    assert "has no commit 'nowhere'" in cli("bisect", "nowhere", "HEAD", "--source", "source", status=2).err


@pytest.mark.slow
def test_each_symptom_of_a_real_history_is_traced_to_its_commit(cli, engine):
    hashes = write_history(cli.folder / "source", cli.folder)
    options = ["--source", "source", "--matrix", ROOT / "examples" / "debian-source.yaml", "--json"]
    options += ["--model", write_model(cli.folder)]
    for symptom, at, operator in (
        ("slower", SLOWER, "Softmax"),
        ("differs", DIFFERS, "Softmax"),
        ("bigger", BIGGER, None),
    ):
        found = cli("bisect", hashes[0], hashes[-1], "--symptom", symptom, *options).json
        assert (found["first_bad"], found["skipped"], found["operator"]) == (hashes[at], [], operator)
        assert set(found["untestable"]) <= {hashes[each] for each in BROKEN}


def test_commits_that_the_build_does_not_read_are_not_built(cli, small_source):
    """The culprit makes the library link a file that the commits before it left out, and so did not compile."""
    unread = ["docs/notes.md", "core/other_provider.cc", "docs/new.md"]
    names = [*unread, "core/kernel.h", *unread, *unread, "core/entry.cc", *unread, "core/kernel.cc"]
    git(small_source, "init")
    hashes = []
    for number, name in enumerate(["docs/notes.md", *names]):
        with (small_source / name).open("a") as file:
            file.write("int spare(); int more() { return spare(); }\n" if "entry" in name else f"// {number}\n")
        git(small_source, "add", "--all")
        git(small_source, "commit", "-m", name)
        hashes.append(git(small_source, "rev-parse", "HEAD"))
    cli.write("m.yaml", "build: {dependencies: system}")
    options = ["--source", "source", "--matrix", "m.yaml", "--workload", "mlp", "--symptom", "bigger", *QUICK]
    done = cli("bisect", hashes[0], hashes[-1], *options, "--json")
    assert (done.json["last_good"], done.json["first_bad"]) == (hashes[10], hashes[11])
    assert "12 of the 15 commits change nothing" in done.err
    assert {hashes.index(step["version"]) for step in done.json["steps"]} == {4, 10, 11}
