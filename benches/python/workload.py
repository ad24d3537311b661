"""The quotes that every contender gets."""

import numpy as np
import polars as pl

SYMBOLS = 10_000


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
