"""Times contenders in turn, and prints rows like those of the Rust benchmarks."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

ROUNDS = 7
# Seconds in which the last contender's threads can finish freeing its memory.
REST = 0.1


class Peer(NamedTuple):
    name: str
    work: Callable[[], object]
    target: float | None = None


def wanted(work: str) -> bool:
    """Arguments choose the rows whose names contain them."""
    return not sys.argv[1:] or any(word.lower() in work.lower() for word in sys.argv[1:])


def duration(seconds: float) -> str:
    size, unit = next(
        ((s, u) for s, u in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")] if seconds >= s), (1e-9, "ns")
    )
    value = seconds / size
    return f"{value:.{2 if value < 10 else int(value < 100)}f} {unit}"


def compare(
    work: str,
    ours: Callable[[], object],
    *peers: Peer,
    operations: int = 1,
    before: Callable[[], object] = lambda: None,
) -> None:
    """Prints the median time per operation of each contender, after a round to warm up.

    `before` prepares each round, and is not timed.
    """
    if not wanted(work):
        return
    contenders = [ours, *(peer.work for peer in peers)]
    rounds: list[list[float]] = [[] for _ in contenders]
    for _ in range(1 + ROUNDS):
        before()
        for contender, times in zip(contenders, rounds, strict=True):
            time.sleep(REST)
            start = time.perf_counter()
            contender()
            times.append((time.perf_counter() - start) / operations)
    own, *others = (statistics.median(times[1:]) for times in rounds)
    for peer, theirs in zip(peers, others, strict=True):
        ratio = theirs / own
        verdict = f"{peer.target:g}x {'met' if ratio >= peer.target else '**missed**'}" if peer.target else ""
        chart = ("█" if ratio >= 1 else "░") * min(30, round(abs(math.log2(ratio)) * 3))
        cells = [work, duration(own), peer.name, duration(theirs), f"{ratio:.2f}x", verdict, chart]
        print("|", " | ".join(cells), "|", flush=True)
