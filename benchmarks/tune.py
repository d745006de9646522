"""How long `tune` takes on a model of about 5 ms, and how near its choice comes to the best of a full sweep."""

import math
import tempfile
from pathlib import Path

from common import INFERENCE, Targets, ortmatrix
from truths import write_chain

RUNS, LEADERS, SECOND_SECONDS = 10, 6, 160
LAYERS, BATCH = 400, 32  # operators so small that a second thread gains little
SWEEP = ("threads=1,2", "callers=1,2,4", "sessions=1,2,4", "spinning=on,off", "arena=on,off")


def key(settings: dict) -> frozenset:
    """One thread has no pool that could spin."""
    return frozenset((settings | ({"spinning": "on"} if settings["threads"] == 1 else {})).items())


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model, inputs = write_chain(folder, LAYERS, BATCH)
        options = INFERENCE, "--model", model, "--inputs", inputs, "--json"

        def sweep(settings: object, budget: float) -> list[dict]:
            more = *(f"--set={each}" for each in settings), f"--budget={budget}", "--full-budget"
            rows = ortmatrix("compare", *options, *more, cwd=folder).json["results"]
            return sorted(rows, key=lambda row: row["time_ratio"])

        swept = sweep(SWEEP, 1)
        runs = [ortmatrix("tune", *options, cwd=folder) for _ in range(RUNS)]
        chosen = [key(each.json["tuned"]["settings"]) for each in runs]
        # The best of many short trials is a lucky one, so the leaders and the choices are swept again, for longer.
        pairs = set().union(*chosen, *(key(row["settings"]) for row in swept[:LEADERS]))
        values = {name: sorted(str(value) for other, value in pairs if other == name) for name, _ in pairs}
        budget = SECOND_SECONDS / math.prod(map(len, values.values()))
        again = sweep((f"{name}={','.join(each)}" for name, each in values.items()), budget)
    times = {key(row["settings"]): row["time_ratio"] for row in again}
    shares = sorted(min(times.values()) / times[each] for each in chosen)
    near, longest = sum(each >= 0.95 for each in shares), max(each.seconds for each in runs)
    good = sum(min(times.values()) / each >= 0.95 for each in times.values())
    print(f"       {good} of the {len(times)} settings that were swept again are within 5%, of {len(swept)} in all")
    targets.judge(f"within 5% of the best: {near} of {RUNS}, and at least {shares[0]:.1%} of it", "9 in 10", near >= 9)
    targets.judge(f"the longest search: {longest:.0f} s", "2 minutes", longest <= 120)
    targets.exit()


if __name__ == "__main__":
    main()
