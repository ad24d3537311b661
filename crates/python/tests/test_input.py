"""Tables and times go in by the same way as files do."""

import datetime
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import ticksnap

OPEN = 1_711_373_400_000_000_000
MIDNIGHT = 1_711_324_800_000_000_000


def times(name="s"):
    return ticksnap.read_snapshot(name)["TICK_TIME"]


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("2024-03-25T09:30:00.5-04:00", OPEN + 500_000_000),
        ("03/25/2024 13:30", OPEN),
        (1711373400.123, OPEN + 123_000_000),
        (1711373400, OPEN),
        (1711373400123, OPEN + 123_000_000),
        (OPEN + 1, OPEN + 1),
        (20240325, MIDNIGHT),
        (datetime.date(2024, 3, 25), MIDNIGHT),
    ],
)
def test_a_value_is_the_same_time_in_a_column_and_alone(time, expected):
    with ticksnap.Writer("s", {"at": "timestamp"}, num_ticks=3) as writer:
        writer.write("A", time, at=time)
        writer.write_table({"symbol": ["A"], "time": [time], "at": [time]})
        writer.write_table(pd.DataFrame({"symbol": ["A"], "time": [time], "at": [time]}))
    assert times() == ticksnap.read_snapshot("s")["at"] == [expected] * 3


@pytest.mark.parametrize(
    "time",
    [
        470_000_000_000,
        "01/02/2024",
        np.datetime64("12024-01-01"),
        np.datetime64(1, "ps"),
        np.datetime64("2500-01-01T00"),
    ],
)
def test_a_time_that_is_unclear_or_out_of_range_is_refused(time):
    with ticksnap.Writer("s", {"bid": "f64"}) as writer, pytest.raises(ticksnap.InvalidError):
        writer.write("A", time, bid=1.0)


@pytest.mark.parametrize(
    "index",
    [
        pd.DatetimeIndex(["2024-03-25"], name="Date"),
        pd.Index([datetime.date(2024, 3, 25)]),
        pd.Index([pd.Timestamp("2024-03-24 20:00-04:00")], dtype=object),
        pd.MultiIndex.from_tuples([(pd.Timestamp("2024-03-25"), 7)], names=["day", None]),
    ],
)
def test_an_index_of_times_is_the_time(index):
    ticksnap.save_snapshot(pd.DataFrame({"close": [1.5]}, index=index), "s", symbol="A")
    assert ticksnap.read_snapshot("s").to_pylist() == [
        {"SYMBOL_NAME": "A", "close": 1.5, "TICK_TIME": MIDNIGHT}
    ]


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (pd.Index(["2024-03-25"]), 'time_field="index"'),
        (pd.Index([1711373400000]), 'time_field="index"'),
        (pd.period_range("2024-03", periods=1, freq="M"), "to_timestamp"),
    ],
)
def test_an_index_that_may_be_the_time_is_not_dropped(index, message):
    with pytest.raises(ticksnap.InvalidError, match=message):
        ticksnap.save_snapshot(pd.DataFrame({"close": [1.5]}, index=index), "s", symbol="A")


def test_times_with_two_offsets_keep_their_nanoseconds():
    stamps = [
        pd.Timestamp("2024-03-08 10:00:00.123456789-05:00"),
        pd.Timestamp("2024-03-11 10:00:00.000000001-04:00"),
    ]
    ticksnap.save_snapshot(pd.DataFrame({"time": stamps, "x": [1, 2]}), "s", symbol="A", num_ticks=2)
    assert times() == [stamp.value for stamp in stamps]


def test_a_date_and_a_clock_are_offered_together():
    table = pa.table({"day": [datetime.date(2024, 3, 25)], "time": [datetime.time(9, 30)], "x": [1]})
    with pytest.raises(ticksnap.InvalidError, match='time_field="day,time"'):
        ticksnap.save_snapshot(table, "s", symbol="A")
    ticksnap.save_snapshot(table, "s", symbol="A", time_field=("day", "time"), timezone="America/New_York")
    ticksnap.save_snapshot(
        {"time": [datetime.datetime(2024, 3, 25, 14, 30)]}, "t", symbol="A", timezone="+01:00"
    )
    assert times() == times("t") == [OPEN]


def test_a_table_that_runs_newest_first_is_stored_from_its_end():
    table = {"symbol": ["A"] * 3, "time": [OPEN + 2, OPEN + 1, OPEN], "close": [3, 2, 1]}
    ticksnap.save_snapshot(table, "s", num_ticks=2)
    ticksnap.save_snapshot(table, "t", num_ticks=2, order="oldest-first")
    assert [ticksnap.read_snapshot(name)["close"] for name in "st"] == [[2, 3], [2, 1]]


@pytest.mark.parametrize("seed", range(8))
def test_every_library_gives_the_same_snapshot(seed):
    draw = random.Random(seed)
    columns = {
        "time": [datetime.datetime(2024, 3, 25, microsecond=row) for row in range(20)],
        "symbol": draw.choices(["A", "NA", "007"], k=20),
        "price": [draw.randrange(10**6) / 1000 for _ in range(20)],
        "note": draw.choices(["1,5", " x ", None], k=20),
        "unused": [None] * 20,
    }
    tables = [columns, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
    for index, table in enumerate(tables):
        ticksnap.save_snapshot(table, str(index), num_ticks=5)
    first, *others = (ticksnap.read_snapshot(str(index)).to_pylist() for index in range(len(tables)))
    assert others == [first] * 3


def test_lists_and_bytes_of_uneven_length_are_kept_as_text():
    table = pa.table(
        {"symbol": ["A", "B"], "codes": [[12, 37], []], "raw": [b"a", b"bc"], "tags": [["x"], None]}
    )
    ticksnap.save_snapshot(table, "s")
    read = ticksnap.read_snapshot("s")
    assert (read["codes"], read["raw"], read["tags"]) == (
        ["[12,37]", "[]"],
        ["0x61", "0x6263"],
        ['["x"]', None],
    )


def test_the_symbols_of_a_snapshot_join_with_it():
    ticksnap.save_snapshot({"symbol": ["A", "X::B"], "bid": [1.0, 2.0]}, "s", database="")
    assert ticksnap.join_with_snapshot(ticksnap.find_snapshot_symbols("s"), "s")["bid"] == [1.0, 2.0]
    assert ticksnap.join_with_snapshot({"symbol": ["X::B"]}, "s")["bid"] == [2.0]
    with pytest.raises(ticksnap.InvalidError, match="ELSEWHERE"):
        ticksnap.join_with_snapshot({"symbol": ["A", "ELSEWHERE::A"]}, "s")


def test_a_first_update_needs_only_the_fields_that_cannot_be_null():
    with ticksnap.Writer("s", {"seq": "u64", "bid": "f64?", "ask": "f64?"}) as writer:
        writer.update("A", 5, seq=1, bid=1.0)
        with pytest.raises(ticksnap.InvalidError, match="not nullable"):
            writer.update("B", bid=1.0)
    assert ticksnap.Reader("s").latest("A") == (1, 1.0, None, 5, 1)


def test_a_schema_is_matched_by_its_names():
    ticksnap.Writer("s", {"bid": "f64", "size": "u8"}).close()
    with ticksnap.Writer("s", {"size": "u8", "bid": "f64"}) as writer:
        writer.write("A", size=1, bid=1.5)
    ticksnap.save_snapshot(
        {"symbol": ["B"], "size": [2], "bid": [2.5]}, "s", schema={"size": "u8", "bid": "f64"}
    )
    assert ticksnap.read_snapshot("s")["bid"] == [1.5, 2.5]


def test_a_frame_that_was_read_can_be_changed():
    ticksnap.save_snapshot({"symbol": ["A"], "bid": [1.5]}, "s")
    frame = ticksnap.read_snapshot("s").to_pandas()
    frame.loc[0, "bid"] = 9.0
    assert (frame["bid"][0], ticksnap.Reader("s").latest("A").bid) == (9.0, 1.5)
