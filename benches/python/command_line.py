"""The command line beside DuckDB, Polars and `cp`.

The peers run in this process, already imported. ticksnap pays for starting a process, and for a
checkpoint on disk.
"""

import io
import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import databento_dbn as dbn
import duckdb
import numpy as np
import polars as pl
from report import Peer, compare, wanted
from workload import quotes, scratch

BINARY = Path(__file__).parents[2] / "target/release/ticksnap"
ISO = "%Y-%m-%dT%H:%M:%S%.9fZ"
LAST = "time, bid, ask, bid_size, ask_size, sequence"


def polars_last(frame: pl.LazyFrame) -> pl.DataFrame:
    return frame.group_by("symbol").last().collect(engine="streaming")


def duckdb_last(source: str) -> object:
    columns = ", ".join(f"last({name})" for name in LAST.split(", "))
    return duckdb.sql(f"select symbol, {columns} from {source} group by symbol").fetchnumpy()


def ticksnap(*arguments: object) -> bytes:
    return subprocess.run([BINARY, *map(str, arguments)], check=True, capture_output=True).stdout


def loads(frame: pl.DataFrame, file: Path) -> None:
    def race(work: str, file: Path, rows: pl.DataFrame, *peers: Peer) -> None:
        os.sync()
        compare(work, lambda: ticksnap("write", "quotes", file, "--replace"), *peers)
        stored = pl.read_ipc(io.BytesIO(ticksnap("read", "quotes", "--format", "arrow")))
        expected = rows.group_by("symbol", maintain_order=True).last()
        assert (
            stored.rename({"SYMBOL_NAME": "symbol", "TICK_TIME": "time"})
            .select(expected.columns)
            .equals(expected)
        )
        file.unlink()

    if wanted(work := "Command line: load 5M rows of CSV"):
        frame.write_csv(file, datetime_format=ISO)
        duck = Peer("DuckDB", lambda: duckdb_last(f"read_csv('{file}')"), 2)
        race(
            work,
            file,
            frame,
            duck,
            Peer("Polars", lambda: polars_last(pl.scan_csv(file, schema=frame.schema))),
        )
    if wanted(work := "Command line: load 5M rows of Parquet"):
        frame.write_parquet(file)
        polars = Peer("Polars", lambda: polars_last(pl.scan_parquet(file)), 1.5)
        race(work, file, frame, polars, Peer("DuckDB", lambda: duckdb_last(f"read_parquet('{file}')")))
    if wanted(work := "Command line: load 2M rows of JSON Lines"):
        rows = frame.head(2_000_000)
        rows.with_columns(pl.col("time").dt.strftime(ISO)).write_ndjson(file)
        polars = Peer("Polars", lambda: polars_last(pl.scan_ndjson(file)), 2)
        race(work, file, rows, polars, Peer("DuckDB", lambda: duckdb_last(f"read_ndjson('{file}')")))
    if wanted(work := "Command line: load 5M rows of Arrow"):
        frame.write_ipc(file)
        race(work, file, frame, Peer("Polars", lambda: polars_last(pl.scan_ipc(file))))


def load_dbn(frame: pl.DataFrame, file: Path) -> None:
    """The peer decodes each record with Databento's library, and Polars keeps the last of each."""
    if not wanted(work := "Command line: load 2M trades of DBN"):
        return
    rows = frame.head(2_000_000)
    header = "length=u1 rtype=u1 publisher_id=u2 instrument_id=u4 ts_event=u8"
    body = "price=i8 size=u4 action=S1 side=S1 flags=u1 depth=u1 ts_recv=u8 ts_in_delta=i4 sequence=u4"
    layout = np.dtype([tuple(field.split("=")) for field in f"{header} {body}".split()])
    trades = np.zeros(len(rows), layout)
    trades["length"], trades["action"], trades["side"] = layout.itemsize // 4, b"T", b"B"
    trades["instrument_id"], trades["size"] = rows["symbol"].rank("dense"), rows["bid_size"]
    trades["ts_event"] = trades["ts_recv"] = rows["time"].to_physical()
    trades["price"] = (rows["bid"] * 1e9).round()
    kind = dbn.SType.INSTRUMENT_ID
    metadata = dbn.Metadata("XNAS.ITCH", int(trades["ts_recv"][0]), kind, kind, dbn.Schema.TRADES)
    file.write_bytes(metadata.encode() + trades.tobytes())

    def decoded() -> pl.DataFrame:
        decoder = dbn.DBNDecoder()
        decoder.write(file.read_bytes())
        records = decoder.decode()[1:]
        names = ["instrument_id", "ts_recv", "price", "size"]
        table = pl.DataFrame({name: [getattr(record, name) for record in records] for name in names})
        return polars_last(table.lazy().rename({"instrument_id": "symbol"}))

    flags = ["--replace", "--symbol-name-field", "instrument_id"]
    compare(work, partial(ticksnap, "write", "trades", file, *flags), Peer("databento-dbn", decoded, 3))
    stored = pl.read_ipc(io.BytesIO(ticksnap("read", "trades", "--format", "arrow")))
    assert stored["size"].sum() == decoded()["size"].sum()
    file.unlink()


def prints(stored: Path) -> None:
    """The peer starts from a mapped Arrow file of the same ticks."""
    for name, sink in [("csv", "csv"), ("jsonl", "ndjson"), ("parquet", "parquet"), ("arrow", "ipc")]:
        compare(
            f"Command line: print as {name}, per tick",
            partial(ticksnap, "read", "deep", "--format", name, "--output", "/dev/null"),
            Peer("Polars", partial(getattr(pl.scan_ipc(stored), f"sink_{sink}"), "/dev/null")),
            operations=len(pl.read_ipc(stored)),
        )


def others(stored: Path, live: Path) -> None:
    """Each command on a million ticks, beside a copy of them from file to file."""
    ticks, sink = pl.read_ipc(stored), ["--format", "arrow", "--output", "/dev/null"]
    copy = Peer("cp", lambda: subprocess.run(["cp", stored, stored.with_name("copy")], check=True))
    nothing, symbol = Peer("--version", partial(ticksnap, "--version")), ticks["SYMBOL_NAME"][0]
    compare("Command line: open, and read one symbol", partial(ticksnap, "read", "deep", symbol), nothing)
    compare(
        "Command line: find among 10,000", partial(ticksnap, "symbols", "deep", "--pattern", "A%"), nothing
    )

    def measure(name: str, *command: object, before: Callable[[], object] = lambda: None) -> None:
        work = f"Command line: {name}, per tick"
        compare(work, partial(ticksnap, *command), copy, operations=len(ticks), before=before)

    measure("scan", "read", "deep", "--scan", *sink)
    measure("follow", "follow", "deep", "--count", len(ticks), *sink)
    measure("watch", "watch", "deep", "--every", "1h", "--initial", "--count", 1, *sink)
    measure("join", "join", "deep", stored, "--last", 1, "--prefix-for-output-ticks", "last_", *sink)
    measure("append", "write", "deep", stored)
    measure("merge", "write", "deep", stored, "--merge")
    measure("verify", "verify", "deep")
    measure("alter", "alter", "deep", "--reread-prevention-level", 1)
    stored.with_name("one.csv").write_text(ticks.head(1).write_csv())
    lose = partial(shutil.rmtree, live / "live/deep")
    measure("restore and checkpoint", "write", "deep", stored.with_name("one.csv"), before=lose)


with scratch() as (tmpfs, disk):
    rows = quotes(5_000_000)
    loads(rows, disk / "quotes")
    load_dbn(rows, disk / "quotes")
    rows.write_ipc(disk / "quotes")
    ticksnap("write", "deep", disk / "quotes", "--num-ticks", 130)
    ticksnap("read", "deep", "--output", tmpfs / "stored.arrow")
    prints(tmpfs / "stored.arrow")
    others(tmpfs / "stored.arrow", tmpfs)
