"""`ticksnap write` beside DuckDB and Polars: keep the last quote of each symbol of a file.

The peers run in this process, already imported. ticksnap pays for starting a process, and for a
checkpoint on disk.
"""

import io
import os
import subprocess
import tempfile
from pathlib import Path

import duckdb
import polars as pl
from report import Peer, compare, wanted
from workload import quotes

BINARY = Path(__file__).parents[2] / "target/release/ticksnap"
ISO = "%Y-%m-%dT%H:%M:%S%.9fZ"
LAST = "time, bid, ask, bid_size, ask_size, sequence"


def polars_last(frame: pl.LazyFrame) -> pl.DataFrame:
    return frame.group_by("symbol").last().collect(engine="streaming")


def duckdb_last(source: str) -> object:
    columns = ", ".join(f"last({name})" for name in LAST.split(", "))
    return duckdb.sql(f"select symbol, {columns} from {source} group by symbol").fetchnumpy()


def main(live: Path, disk: Path) -> None:
    locator = disk / "locator.yaml"
    locator.write_text(
        f"databases: {{CEP_SNAPSHOT: {{SAVE_SNAPSHOT_DIR: {live}, CHECKPOINT_DIR: checkpoints}}}}"
    )

    def ticksnap(*arguments: object) -> bytes:
        command = [BINARY, "--locator", locator, *arguments]
        return subprocess.run([str(word) for word in command], check=True, capture_output=True).stdout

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

    frame, file = quotes(5_000_000), disk / "quotes"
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

    if wanted("Command line: print 1M ticks"):
        frame.write_ipc(file)
        ticksnap("write", "deep", file, "--num-ticks", 130)
        ticks = pl.read_ipc(io.BytesIO(ticksnap("read", "deep", "--format", "arrow")))
        writers = {"csv": ticks.write_csv, "jsonl": ticks.write_ndjson, "parquet": ticks.write_parquet}
        for name, write in writers.items():
            compare(
                f"Command line: print 1M ticks as {name}, per tick",
                lambda name=name: ticksnap("read", "deep", "--format", name, "--output", "/dev/null"),  # type: ignore[misc]
                Peer("Polars, from memory", lambda write=write: write("/dev/null")),  # type: ignore[misc]
                operations=len(ticks),
            )


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as tmpfs,
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
    ):
        main(Path(tmpfs), Path(folder))
