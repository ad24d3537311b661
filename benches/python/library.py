"""The Python package beside py-lmdb, iceoryx2's binding and Polars."""

import ctypes
import os
import struct
from collections.abc import Callable
from pathlib import Path

import iceoryx2
import lmdb
import numpy as np
import pandas
import polars as pl
import ticksnap
from report import Peer, compare, wanted
from workload import FIELDS, quotes, scratch, tickers

LAYOUT = struct.Struct("<qddQQQQ")
DTYPE = np.dtype([("time", "<i8"), *((name, f"<{ty[0]}8") for name, ty in FIELDS.items())])
PASSES = 20


class Quote(ctypes.Structure):
    _fields_ = [(name, np.ctypeslib.as_ctypes_type(DTYPE[name])) for name in ["time", *FIELDS]]


def single_ticks(folder: Path) -> None:
    symbols = tickers()
    writer = ticksnap.Writer("ticks", FIELDS)
    handles = [writer.series(symbol) for symbol in symbols] * PASSES

    def write() -> None:
        for handle in handles:
            writer.write(handle, 1, bid=1.5, ask=2.5, bid_size=100, ask_size=200, sequence=7, flags=0)

    iceoryx2.set_log_level(iceoryx2.LogLevel.Error)
    node = iceoryx2.NodeBuilder.new().create(iceoryx2.ServiceType.Ipc)
    board = node.service_builder(iceoryx2.ServiceName.new(f"ticks-{os.getpid()}"))
    board = board.blackboard_creator(ctypes.c_uint64)
    few = [ctypes.c_uint64(key) for key in range(100)]
    for key in few:
        board = board.add(key, Quote())
    port = board.create().writer_builder().create()
    entries = [port.entry(key, Quote) for key in few] * (len(handles) // len(few))

    def write_iceoryx2() -> None:
        for entry in entries:
            entry.update_with_copy(Quote(1, 1.5, 2.5, 100, 200, 7, 0))

    write()
    compare("Python: write a tick", write, Peer("iceoryx2", write_iceoryx2, 3), operations=len(handles))

    environment = lmdb.open(str(folder / "lmdb"), sync=False, writemap=True)
    with environment.begin(write=True) as transaction:
        for symbol in symbols:
            transaction.put(symbol.encode(), LAYOUT.pack(1, 1.5, 2.5, 100, 200, 7, 0))
    reader, names = ticksnap.Reader("ticks"), symbols * PASSES
    keys = [name.encode() for name in names]

    def read() -> None:
        latest = reader.latest
        for name in names:
            tick = latest(name)
        assert tick is not None and tick.ask == 2.5

    def read_lmdb() -> None:
        # A transaction sees no later write, so each read of a live price needs its own.
        begin, unpack = environment.begin, LAYOUT.unpack
        for key in keys:
            with begin() as transaction:
                tick = unpack(transaction.get(key))  # type: ignore[arg-type, unused-ignore]
        assert tick[2] == 2.5

    compare("Python: read a tick by name", read, Peer("py-lmdb", read_lmdb, 4), operations=len(names))

    def frame_lmdb() -> object:
        with environment.begin() as transaction:
            keys, values = zip(*transaction.cursor(), strict=True)
        frame = pandas.DataFrame(np.frombuffer(b"".join(values), DTYPE))
        frame["symbol"] = [key.decode() for key in keys]
        return frame

    def repeat(work: Callable[[], object]) -> Callable[[], object]:
        return lambda: all(work() is not None for _ in range(PASSES))

    peer = Peer("py-lmdb and NumPy", repeat(frame_lmdb), 10)
    for library, work in [
        ("pandas", lambda: reader.cut().to_pandas()),
        ("Polars", lambda: reader.cut().to_polars()),
    ]:
        compare(f"Python: 10,000 symbols to {library}", repeat(work), peer, operations=PASSES)
        compare(f"Python: 10,000 symbols to {library}, once after a rest", work, Peer(peer.name, frame_lmdb))


def tables() -> None:
    frame = quotes(5_000_000)
    compare(
        "Python: save 5M rows, last 10",
        lambda: ticksnap.save_snapshot(frame, "deep", num_ticks=10, remove_snapshot_upon_start=True),
        Peer("Polars", lambda: frame.group_by("symbol").tail(10), 1.5),
    )
    ticksnap.save_snapshot(frame, "last")
    last = ticksnap.read_snapshot("last").to_polars()
    trades = frame.select("symbol", "time", price=pl.col("bid"))
    compare(
        "Python: join 5M rows",
        lambda: ticksnap.join_with_snapshot(trades, "last").to_polars(),
        Peer(
            "Polars",
            lambda: trades.join(last, left_on="symbol", right_on="SYMBOL_NAME", maintain_order="left"),
            2,
        ),
    )


with scratch() as (live, _):
    single_ticks(live)
    if wanted("Python: save 5M rows, last 10") or wanted("Python: join 5M rows"):
        tables()
