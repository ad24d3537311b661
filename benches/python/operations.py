"""The other operations of the Python package, beside the least that Python could do in their place."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import ticksnap
from report import Peer, compare
from workload import FIELDS, SYMBOLS, scratch, tickers

DEPTH = 10
QUOTE = dict.fromkeys(FIELDS, 1)


def filled(name: str, ticks: int, **options: object) -> ticksnap.Writer:
    writer = ticksnap.Writer(name, FIELDS, **options)  # type: ignore[arg-type]
    for flags in range(ticks):
        for symbol in tickers():
            writer.write(symbol, **{**QUOTE, "flags": flags})
    return writer


def single_calls() -> None:
    """Beside a dict of tuples."""
    symbols, writer = tickers(), filled("deep", DEPTH, num_ticks=DEPTH)
    filled("grouped", DEPTH, group_by="flags").close()
    deep, grouped = ticksnap.Reader("deep"), ticksnap.Reader("grouped")
    handles, table = [deep.series(symbol) for symbol in symbols], dict.fromkeys(symbols, (1,) * 7)
    peer = Peer("a dict", lambda: [table.get(symbol) for symbol in symbols])
    calls: list[tuple[str, Callable[[], object]]] = [
        ("write by name", lambda: [writer.write(symbol, **QUOTE) for symbol in symbols]),
        ("update", lambda: [writer.update(symbol, bid=2.5) for symbol in symbols]),
        ("latest by handle", lambda: [handle.latest() for handle in handles]),
        ("last 10", lambda: [len(handle.last_n(DEPTH)) for handle in handles]),
        ("10 groups", lambda: [len(grouped.groups(symbol)) for symbol in symbols]),
    ]
    for name, work in calls:
        compare(f"Python: {name}", work, peer, operations=SYMBOLS)
    writer.close()


def whole_tables(live: Path) -> None:
    """Beside a copy of as many bytes."""
    writer, reader = filled("plain", 1), ticksnap.Reader("plain")
    table, array = reader.cut(), np.ones((SYMBOLS, 7))

    def measure(name: str, work: Callable[[], object], before: Callable[[], object]) -> None:
        peer = Peer("NumPy copy", array.copy)
        compare(f"Python: {name}, per row", work, peer, operations=SYMBOLS, before=before)

    def write() -> object:
        return writer.write_table(table)

    measure("append a table", write, write)
    measure("scan", reader.scan, write)
    measure("find", lambda: ticksnap.find_snapshot_symbols("plain", pattern="A%"), write)
    measure("open and cut", lambda: ticksnap.read_snapshot("plain"), write)
    measure("follow", reader.follow(new_only=True).poll, write)
    measure("trigger", ticksnap.TriggeredSnapshot(reader).fire, write)
    measure("ring", ticksnap.RingTable(reader, SYMBOLS).table, write)
    measure("checkpoint", writer.sync, write)
    writer.close()
    measure("alter", lambda: ticksnap.alter_snapshot("plain", num_ticks=2), lambda: None)
    measure("restore", lambda: ticksnap.Writer("plain").close(), lambda: shutil.rmtree(live / "live/plain"))


with scratch() as (tmpfs, _):
    single_calls()
    whole_tables(tmpfs)
