"""Values come back as they went in, or are refused."""

import datetime
import math
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import ticksnap

NANOSECONDS = 1_711_373_400_123_456_789


def test_every_type_survives_a_write():
    values = {
        "bool": True,
        "i8": -128,
        "u64": 2**64 - 1,
        "f64": 0.1,
        "decimal[4]": Decimal("12.3456"),
        "string[8]": "züri",
        "bytes[2]": b"\x00\xff",
        "date": datetime.date(2024, 3, 25),
        "timestamp": NANOSECONDS,
        "i64?": None,
    }
    with ticksnap.Writer("s", {f"f{index}": ty for index, ty in enumerate(values)}) as writer:
        writer.write("A", NANOSECONDS, **{f"f{index}": value for index, value in enumerate(values.values())})
    assert tuple(ticksnap.Reader("s").latest("A")) == (*values.values(), NANOSECONDS, 1)


@pytest.mark.parametrize(
    "fields",
    [{"size": 256}, {"size": 1.5}, {"size": None}, {"size": "1"}, {}, {"size": 1, "sise": 1}],
)
def test_a_tick_that_does_not_fit_is_refused_whole(fields):
    with ticksnap.Writer("s", {"bid": "f64", "size": "u8"}) as writer:
        writer.write("A", bid=1.0, size=1)
        with pytest.raises(ticksnap.InvalidError, match=r"si[sz]e"):
            writer.write("A", bid=2.0, **fields)
    assert ticksnap.Reader("s").latest("A").bid == 1.0


def test_update_keeps_the_other_fields():
    with ticksnap.Writer("s", {"bid": "f64", "ask": "f64"}, num_ticks=2) as writer:
        writer.write("A", 1, bid=1.0, ask=2.0)
        writer.write("B", 1, bid=8.0, ask=9.0)
        writer.update("A", 2, bid=1.5)
    assert ticksnap.Reader("s").last_n("A", 5) == [(1.0, 2.0, 1, 1), (1.5, 2.0, 2, 2)]


def test_groups_have_handles():
    with ticksnap.Writer("s", {"venue": "string[4]", "bid": "f64"}, group_by="venue") as writer:
        writer.write("A", venue="X", bid=1.0)
        writer.write(writer.series_in("A", "Y"), venue="Y", bid=2.0)
    reader = ticksnap.Reader("s")
    assert reader.groups("A") == [("X",), ("Y",)]
    assert reader.series_in("A", "Y").latest().bid == 2.0
    with pytest.raises(ticksnap.InvalidError, match="group"):
        reader.latest("A")


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_arrow])
def test_null_and_nan_stay_apart(convert):
    columns = {"x": [None, math.nan], "big": [2**62 + 1, None], "price": [Decimal("1.25"), None]}
    ticksnap.save_snapshot(convert(pa.table({"symbol": ["A", "B"], **columns})), "s")
    table = ticksnap.read_snapshot("s")
    for read in [
        table.to_pydict(),
        table.to_pyarrow().to_pydict(),
        table.to_polars().to_dict(as_series=False),
    ]:
        assert read["x"][0] is None and math.isnan(read["x"][1])
        assert (read["big"], read["price"]) == (columns["big"], columns["price"])
    assert table.to_pandas()["big"][0] == 2**62 + 1


def test_a_pandas_time_index_and_categories_survive():
    index = pd.to_datetime([NANOSECONDS], utc=True).tz_convert("America/New_York")
    frame = pd.DataFrame({"symbol": pd.Categorical(["A"]), "venue": pd.Categorical(["X"])}, index=index)
    ticksnap.save_snapshot(frame, "s")
    read = ticksnap.read_snapshot("s")
    assert read.to_pylist() == [{"SYMBOL_NAME": "A", "venue": "X", "TICK_TIME": NANOSECONDS}]
    assert read.to_pandas()["TICK_TIME"][0] == index[0]


def test_a_table_with_one_bad_value_stores_nothing():
    ticksnap.save_snapshot({"symbol": ["A"], "size": [1]}, "s", schema={"size": "u8"})
    with pytest.raises(ticksnap.InvalidError, match="300"):
        ticksnap.save_snapshot({"symbol": ["A", "B"], "size": [2, 300]}, "s")
    assert ticksnap.read_snapshot("s")["size"] == [1]


def test_text_is_shown_as_text():
    ticksnap.save_snapshot({"symbol": ["<b>\x1b[2J"], "x": [1]}, "s")
    table = ticksnap.read_snapshot("s")
    assert "\x1b" not in repr(table)
    assert "&lt;b&gt;" in table._repr_html_()


def test_a_symbol_that_is_too_long_is_refused_by_its_first_row():
    with pytest.raises(ticksnap.InvalidError, match=r"row 1\b.*limit is 1023"):
        ticksnap.save_snapshot({"symbol": ["A", "s" * 1024, "s" * 1024], "x": [1, 2, 3]}, "long")


def test_a_symbol_that_only_claims_to_be_text_is_refused():
    table = pa.table({"symbol": pa.array([b"\xff"]).view(pa.string()), "x": [1]})
    with pytest.raises(ticksnap.InvalidError, match="UTF-8"):
        ticksnap.save_snapshot(table, "bytes")


def test_a_gap_in_a_pandas_column_is_no_price_in_a_merge_and_no_integer():
    frame = pd.DataFrame({"symbol": ["A", "A"], "bid": [1.5, None], "size": [1, None]})
    ticksnap.save_snapshot(frame, "merged", merge=True)
    assert ticksnap.Reader("merged").latest("A").bid == 1.5
    ticksnap.save_snapshot(frame, "typed", schema={"bid": "f64", "size": "i64?"})
    tick = ticksnap.Reader("typed").latest("A")
    assert math.isnan(tick.bid) and tick.size is None


@pytest.mark.parametrize("time", [NANOSECONDS, "2024-03-25T09:30:00.123456789-04:00"])
def test_a_column_named_like_a_time_is_not_passed_over(time):
    table = {"symbol": ["A"], "ts_event": [time], "bid": [1.5]}
    with pytest.raises(ticksnap.InvalidError, match="ts_event"):
        ticksnap.save_snapshot(table, "timed")
    ticksnap.save_snapshot(table, "timed", time_field="ts_event")
    assert ticksnap.read_snapshot("timed")["TICK_TIME"] == [NANOSECONDS]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema": {"x": float}}, "f64"),
        ({"num_ticks": "5"}, "integer"),
        ({"checkpoint_interval": "5s"}, "seconds"),
    ],
)
def test_an_option_of_the_wrong_type_says_what_it_wants(options, message):
    with pytest.raises(TypeError, match=message):
        ticksnap.Writer("options", **options)
