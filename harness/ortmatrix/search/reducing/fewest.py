"""The search itself."""

from collections.abc import Callable, Sequence


def fewest(items: Sequence[str], will_do: Callable[[list[str]], Sequence[str] | None]) -> list[str]:
    """Drops ever smaller runs of items, the first ones first. With k that are needed, it asks O(k log n) times.

    `will_do` gives None, or the items that it has kept in the end, which may be a few more than it was offered.
    """
    kept, run = list(items), len(items)
    while run > 1:
        run, start = min(-(-run // 2), -(-len(kept) // 2)), 0
        while start < len(kept) > 1:
            rest = [*kept[:start], *kept[start + run :]]
            found = will_do(rest) if rest else None
            if found is not None and len(found) < len(kept):
                kept = list(found)
            else:
                start += run
    return kept
