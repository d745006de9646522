"""How long `tune` takes on a model of about 5 ms, and how near its choice comes to the best of a full sweep."""

import tempfile
from pathlib import Path

from common import INFERENCE, Targets, ortmatrix
from truths import write_chain

RUNS = 10
LAYERS, BATCH = 400, 32  # operators so small that a second thread gains little
SWEEP = ("threads=1,2", "callers=1,2,4", "sessions=1,2,4", "spinning=on,off", "arena=on,off")


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model, inputs = write_chain(folder, LAYERS, BATCH)
        options = INFERENCE, "--model", model, "--inputs", inputs, "--json"
        swept = ortmatrix("compare", *options, *(f"--set={each}" for each in SWEEP), "--budget=2", cwd=folder).json
        runs = [ortmatrix("tune", *options, cwd=folder) for _ in range(RUNS)]
    times = {frozenset(row["settings"].items()): row["time_ratio"] for row in swept["results"]}
    shares = sorted(min(times.values()) / times[frozenset(each.json["tuned"]["settings"].items())] for each in runs)
    near, longest = sum(each >= 0.95 for each in shares), max(each.seconds for each in runs)
    step, good = (
        swept["results"][0]["latency"]["p50"],
        sum(min(times.values()) / each >= 0.95 for each in times.values()),
    )
    print(f"       a request takes {step * 1e3:.1f} ms; {good} of the sweep's {len(times)} settings are within 5%")
    targets.judge(f"within 5% of the best: {near} of {RUNS}, and at least {shares[0]:.1%} of it", "9 in 10", near >= 9)
    targets.judge(f"the longest search: {longest:.0f} s", "2 minutes", longest <= 120)
    targets.exit()


if __name__ == "__main__":
    main()
