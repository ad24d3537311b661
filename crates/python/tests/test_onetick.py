"""What OneTick's functions of the same names give."""

import datetime

import pytest
import ticksnap

START = datetime.datetime(2003, 12, 1, tzinfo=datetime.timezone.utc)
MEMORY = {"snapshot_storage": "memory", "keep_snapshot_after_query": True}


def save(columns, name="s", **options):
    rows = len(next(iter(columns.values())))
    times = [START + datetime.timedelta(milliseconds=row) for row in range(rows)]
    if "symbol_name_field" not in options:
        options.setdefault("symbol", "S")
    return ticksnap.save_snapshot({**columns, "time": times}, name, **options)


def rows(table, *names):
    def column(name):
        if name == "TT":
            return [time // 10**6 - int(START.timestamp()) * 1000 for time in table["TICK_TIME"]]
        return table[name]

    return list(zip(*map(column, names), strict=True))


def test_the_default_keeps_the_last_tick():
    save({"X": [1, 2, 3, 4, 5]})
    assert ticksnap.read_snapshot("s")["X"] == [5]


def test_each_group_keeps_its_own_last_ticks():
    save({"X": [0, 0, 0, 1, 1, 1], "Y": [1, 2, 3, 4, 5, 6]}, group_by="X", num_ticks=2)
    assert rows(ticksnap.read_snapshot("s"), "X", "Y", "TT") == [(0, 2, 1), (0, 3, 2), (1, 5, 4), (1, 6, 5)]


def test_groups_come_in_order_of_first_appearance():
    save({"X": [1, 2, 3, 4, 5, 6], "Y": [1, 1, 0, 0, 1, 0]}, group_by="Y", num_ticks=2)
    assert ticksnap.read_snapshot("s")["X"] == [2, 5, 4, 6]


def test_a_group_can_have_several_fields():
    save({"A": [1, 2, 3, 4, 5, 6], "B": [1, 1, 0, 0, 0, 1], "C": [1, 2, 1, 2, 1, 2]}, group_by=["B", "C"])
    assert ticksnap.read_snapshot("s")["A"] == [1, 6, 5, 4]


def test_the_symbol_field_is_not_stored():
    ticks = {"X": [1, 2, 3, 4, 5, 6], "Y": [1, 1, 0, 0, 1, 0], "S": list("ABABAB")}
    save(ticks, symbol_name_field="S", group_by="Y")
    table = ticksnap.read_snapshot("s")
    assert table.column_names == ["SYMBOL_NAME", "X", "Y", "TICK_TIME"]
    assert rows(table, "SYMBOL_NAME", "X") == [("A", 5), ("A", 3), ("B", 2), ("B", 6)]


@pytest.mark.parametrize(
    ("storage", "remove", "copies"),
    [("memory", True, 1), ("memory", None, 1), ("memory", False, 2), ("memory_mapped_file", None, 2)],
)
def test_saving_again_replaces_in_memory_and_appends_in_a_file(storage, remove, copies):
    options = {**MEMORY, "snapshot_storage": storage, "num_ticks": 10}
    save({"X": [1, 2, 3]}, **options)
    save({"X": [1, 2, 3]}, remove_snapshot_upon_start=remove, **options)
    assert ticksnap.read_snapshot("s", snapshot_storage=storage)["X"] == [1, 2, 3] * copies
    ticksnap.remove_snapshot("s", snapshot_storage=storage)


def test_a_snapshot_in_memory_goes_with_its_writer():
    with ticksnap.Writer("s", {"X": "i64"}, snapshot_storage="memory") as writer:
        writer.write("S", X=1)
        assert len(ticksnap.show_snapshot_list("memory")) == 1
    with pytest.raises(ticksnap.NotFoundError):
        ticksnap.read_snapshot("s", snapshot_storage="memory")


def test_the_list_has_both_storages():
    for name in "ab":
        save({"X": [1]}, name, database="DEMO_L1", **MEMORY)
    save({"X": [1]}, "c", database="SNAPSHOT_DEMO")
    assert len(ticksnap.show_snapshot_list()) == 3
    assert ticksnap.show_snapshot_list("memory")["STORAGE_TYPE"] == ["MEMORY"] * 2
    assert ticksnap.show_snapshot_list("memory_mapped_file").to_pylist() == [
        {"SNAPSHOT_NAME": "c", "STORAGE_TYPE": "MEMORY_MAPPED_FILE", "DB_NAME": "SNAPSHOT_DEMO"}
    ]
    for name in "ab":
        ticksnap.remove_snapshot(name, database="DEMO_L1", snapshot_storage="memory")


def test_one_name_in_two_databases_is_two_snapshots():
    save({"X": [1]}, database="DEMO_L1")
    save({"X": [2]}, symbol="SNAPSHOT_DEMO::S")
    assert ticksnap.read_snapshot("s", "DEMO_L1::S")["X"] == [1]
    assert ticksnap.read_snapshot("s", database="SNAPSHOT_DEMO")["X"] == [2]


def test_symbols_are_found_by_pattern():
    save({"S": ["AAPL", "AAAA", "MSFT"], "X": [1, 2, 3]}, symbol_name_field="S", database="DEMO_L1")

    def find(*pattern, **options):
        return ticksnap.find_snapshot_symbols("s", *pattern, database="DEMO_L1", **options)["SYMBOL_NAME"]

    assert find() == ["DEMO_L1::AAPL", "DEMO_L1::AAAA", "DEMO_L1::MSFT"]
    assert find("A%") == ["DEMO_L1::AAPL", "DEMO_L1::AAAA"]
    assert find("A%", discard_on_match=True) == ["DEMO_L1::MSFT"]


@pytest.mark.parametrize("option", ["snapshot_storage", "symbol_name_field", "group_by", "name", "database"])
def test_a_bad_option_is_named(option):
    with pytest.raises(ticksnap.InvalidError, match="no/such"):
        save({"X": [1]}, **{option: "no/such"})
    assert len(ticksnap.show_snapshot_list()) == 0


def join(**options):
    return ticksnap.join_with_snapshot({"A": [1, 2]}, "s", **{"symbol": "S", **options})


def test_a_join_pairs_each_row_with_every_tick():
    save({"X": [1, 2], "Y": [4, 5]}, num_ticks=2)
    assert rows(join(), "A", "X", "Y", "TT") == [(1, 1, 4, 0), (1, 2, 5, 1), (2, 1, 4, 0), (2, 2, 5, 1)]
    assert join(prefix_for_output_ticks="T.").column_names == ["A", "T.X", "T.Y", "T.TICK_TIME"]
    assert join(snapshot_fields="Y").to_pydict() == {"A": [1, 1, 2, 2], "Y": [4, 5, 4, 5]}


def test_a_join_with_an_absent_snapshot_is_empty_or_has_the_defaults():
    assert len(join(allow_snapshot_absence=True)) == 0
    outer = join(allow_snapshot_absence=True, default_fields_for_outer_join={"X": 1})
    assert rows(outer, "A", "X") == [(1, 1), (2, 1)]


def test_a_join_takes_a_fixed_symbol_or_one_from_each_row():
    save({"X": [1, 2, 3, 4], "S": ["AAA", "BBB", "CCC", "AAA"]}, symbol_name_field="S", num_ticks=5)
    assert rows(join(symbol="AAA"), "A", "X", "TT") == [(1, 1, 0), (1, 4, 3), (2, 1, 0), (2, 4, 3)]
    joined = ticksnap.join_with_snapshot({"A": [1, 2], "SYM": ["AAA", "CCC"]}, "s", symbol_name_field="SYM")
    assert rows(joined, "A", "SYM", "X") == [(1, "AAA", 1), (1, "AAA", 4), (2, "CCC", 3)]
