"""Each row's accuracy, and its verdict against the baseline's."""

from collections.abc import Collection

from ortmatrix.analysis.result import METRIC_VERDICTS, Accuracy, Result
from ortmatrix.records import Settings, Tally
from ortmatrix.stats import accuracy
from ortmatrix.stats.metrics import ACCURACY, ACCURACY_THRESHOLD


def add_accuracies(results: Collection[Result], settings: Settings) -> None:
    comparisons = sum(bool(row.tally and row.tally.paired) for row in results)
    threshold = settings.thresholds.get(ACCURACY, ACCURACY_THRESHOLD)
    for row, tally in ((row, row.tally) for row in results if row.tally):
        if not tally.labels:
            row.accuracy_reason = "every label is -100, which is skipped"
        elif tally.paired:
            row.accuracy = found = _against_baseline(tally, comparisons, threshold)
            if 100 * (found.baseline or 0) <= 2 * threshold and found.verdict != "better":  # no row could fail
                found.verdict, row.accuracy_reason = (
                    "inconclusive",
                    "its baseline gets hardly a label right; check their classes",
                )
        else:
            row.accuracy = Accuracy(
                value=tally.right / tally.labels, verdict="inconclusive" if row.has_baseline else "baseline"
            )


def _against_baseline(tally: Tally, comparisons: int, threshold: float) -> Accuracy:
    interval = accuracy.interval(tally, comparisons)
    verdict = METRIC_VERDICTS[accuracy.verdict(accuracy.difference(tally), interval, threshold)]
    settled = verdict == "worse" or accuracy.rules_out_a_loss(interval, threshold)
    return Accuracy(
        value=tally.right / tally.labels,
        baseline=(tally.right - tally.gained + tally.lost) / tally.labels,
        interval=interval,
        verdict=verdict,
        threshold=threshold,
        labels_to_settle=None if settled else accuracy.labels_to_settle(tally, comparisons, threshold),
    )
