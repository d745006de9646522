"""Rows stop when they are decided, and the others get their time."""

from ortmatrix.store.reader import RUN_FILE, read_run, run_folders
from support import INFERENCE
from truths import SESSION, SLOWED, altered_wheel, write_chain


def slowed_on_large_models(factor, folder):
    large = "__import__('os').path.getsize(arguments[0]._model_path) > 1e6"
    code = SLOWED.format(factor=f"({factor} if {large} else 1)", method="Session.run")
    return altered_wheel(INFERENCE, folder / str(factor), {SESSION: code})


def test_an_open_row_gets_the_time_that_a_later_one_saves(cli):
    plain, slow = (slowed_on_large_models(factor, cli.folder) for factor in (1, 100))
    models = [write_chain(cli.folder, layers, 4, name)[0] for name, layers in (("small", 1), ("large", 24))]
    # With no threshold, equal binaries are never the same. The wide ones keep the metrics from holding a row open.
    thresholds = "0,load=100000,memory=100000"
    options = ["--model", models[0], "--model", models[1], "--budget", 5, "--json"]
    command = ["compare", plain, slow, *options, "--threshold", thresholds]
    done = cli(*command)
    small, large = (done.row(cell=str(slow), workload=name) for name in ("small", "large"))
    assert (large["verdict"], large["ended_by"], small["ended_by"]) == ("slower", "verdict", "clock")
    (folder,) = run_folders(cli.folder / "results")
    records = read_run(folder).comparisons
    assert [each.rows[0].workload for each in records] == ["small", "large", "small"]
    assert records[0].attempt == records[2].attempt
    assert "small, inference: up to" in done.err

    # Cut off in that extra time, before its closing record and the run's, it keeps every set.
    (folder / RUN_FILE).write_text("".join((folder / RUN_FILE).read_text().splitlines(keepends=True)[:-2]))
    resumed = cli(*command, "--resume")
    assert resumed.err.count("already measured") == 2
    assert resumed.row(cell=str(slow), workload="small")["interval"] == small["interval"]
