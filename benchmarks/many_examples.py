"""Does the harness's memory stay the same for many examples, and does its time grow only in proportion?"""

import tempfile
from pathlib import Path

import numpy as np

from common import INFERENCE, Targets, ortmatrix
from truths import WIDTH, write_chain

COUNTS, BATCH = (100, 1000, 10_000), 32


def main() -> None:
    random, targets, runs = np.random.default_rng(0), Targets(), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model, _ = write_chain(folder, layers=2, batch=BATCH)
        arguments = ["compare", INFERENCE, INFERENCE, "--model", model, "--budget", 1, "--full-budget"]
        ortmatrix(*arguments, cwd=folder)  # which fills the cache
        for count in COUNTS:
            (folder / str(count)).mkdir()
            for number in range(count):
                x, labels = random.standard_normal((BATCH, WIDTH), "float32"), random.integers(WIDTH, size=BATCH)
                np.savez(folder / str(count) / str(number), x=x, labels=labels)
            runs.append(ortmatrix(*arguments, "--inputs", count, cwd=folder))
            print(f"{count:,} examples: {runs[-1].seconds:.1f} s, {runs[-1].peak_bytes / 1e6:.1f} MB", flush=True)
    growth = runs[2].peak_bytes / runs[0].peak_bytes
    targets.judge(f"{growth:.2f} times the memory for 100 times the examples", "1.05", growth <= 1.05)
    early, late = ((runs[at + 1].seconds - runs[at].seconds) / (COUNTS[at + 1] - COUNTS[at]) for at in (0, 1))
    targets.judge(f"{early * 1e3:.1f} ms for each, and later {late * 1e3:.1f} ms", "1.5 times", late <= 1.5 * early)
    targets.exit()


if __name__ == "__main__":
    main()
