"""The quotes and folders that every contender gets."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

SYMBOLS = 10_000
FIELDS = {"bid": "f64", "ask": "f64", "bid_size": "u64", "ask_size": "u64", "sequence": "u64", "flags": "u64"}


@contextlib.contextmanager
def scratch() -> Iterator[tuple[Path, Path]]:
    """A folder on tmpfs and one on disk, for the live files and checkpoints of the default database."""
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as tmpfs,
        tempfile.TemporaryDirectory(dir="/var/tmp") as disk,
    ):
        locator = Path(disk, "locator.yaml")
        locator.write_text(
            f"databases: {{CEP_SNAPSHOT: {{SAVE_SNAPSHOT_DIR: {tmpfs}/live, CHECKPOINT_DIR: kept}}}}"
        )
        os.environ["TICKSNAP_LOCATOR"] = str(locator)
        yield Path(tmpfs), Path(disk)


def tickers() -> list[str]:
    """Distinct tickers of three to five letters."""
    random = np.random.default_rng(1)
    letters = list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    lengths = random.choice([3, 4, 4, 5], 2 * SYMBOLS)
    return list(dict.fromkeys("".join(random.choice(letters, length)) for length in lengths))[:SYMBOLS]


def quotes(rows: int) -> pl.DataFrame:
    """Quotes in order of time, whose symbols follow Zipf's law."""
    random = np.random.default_rng(2)
    weights = 1 / np.arange(1, SYMBOLS + 1)
    symbols = random.choice(SYMBOLS, rows, p=weights / weights.sum())
    cents = random.integers(100, 100_000, SYMBOLS)[symbols] + random.integers(0, 100, rows)
    nanoseconds = 1_711_373_400_000_000_000 + np.cumsum(random.integers(1, 9000, rows))
    return pl.DataFrame(
        {
            "time": pl.Series(nanoseconds).cast(pl.Datetime("ns", "UTC")),
            "symbol": pl.Series(tickers()).gather(symbols),
            "bid": cents / 100,
            "ask": (cents + random.integers(1, 9, rows)) / 100,
            "bid_size": random.integers(1, 50, rows) * 100,
            "ask_size": random.integers(1, 50, rows) * 100,
            "sequence": np.arange(rows),
        }
    )
