"""Whole tables to and from snapshots, under the names that OneTick gives these operations.

Each takes `database`, `default_db`, `snapshot_storage` and `locator`. A symbol may be `DB::SYMBOL`.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._errors import InvalidError, NotFoundError
from ._options import (
    Joining,
    Names,
    Saving,
    Stored,
    Where,
    WriterOptions,
    names,
    reading,
    selected,
    target,
    times,
)
from ._table import Table, batches_of
from ._writer import Saved

if TYPE_CHECKING:
    from typing_extensions import Unpack


def save_snapshot(
    table: Any,
    snapshot_name: str = "VALUE",
    *,
    schema: Mapping[str, str] | None = None,
    **options: Unpack[Saving],
) -> Saved:
    """Saves a pandas, Polars or PyArrow table, or a dict of columns. If a value does not fit, nothing is.

    The symbol comes from `symbol_name_field`, from `symbol`, or from the column named symbol, sym or
    ticker. The time comes from `time_field` (a column, a date and a clock column, or "now" for the time of
    writing), from the column named time or timestamp, or from a pandas time index; `time_format`,
    `timezone`, `date` and `date_order` describe it. A table that runs newest first is stored from its
    end, unless `order` says otherwise. With `merge`, a null or missing value keeps the stored one.
    """
    where = target(snapshot_name, options, Saving, options.get("symbol"))
    how = reading({**options, "symbol": next(iter(where.symbols), None)})
    batches = batches_of(table, how["merge"], schema)
    return Saved(*_native.save(where, batches, WriterOptions.of(schema, options), how))


def _open(where: _native.Target, may_be_absent: bool) -> _native.Reader | None:
    try:
        return _native.Reader(where, 0)
    except NotFoundError:
        if may_be_absent:
            return None
        raise


def read_snapshot(
    snapshot_name: str = "VALUE",
    symbols: Names | None = None,
    *,
    pattern: str | None = None,
    fields: Names | None = None,
    last: int | None = None,
    scan: bool = False,
    allow_snapshot_absence: bool = False,
    **where: Unpack[Where],
) -> Table:
    """A cut: `SYMBOL_NAME`, the fields and `TICK_TIME`, for the `last` ticks of each series."""
    place = target(snapshot_name, where, symbols=symbols)
    if (reader := _open(place, allow_snapshot_absence)) is None:
        return Table(_native.symbol_table(None))
    rows = reader._read(selected(None if symbols is None else place.symbols, pattern), last, scan)
    if fields is not None:
        rows = rows.select(list(dict.fromkeys(["SYMBOL_NAME", *(names(fields) or []), "TICK_TIME"])))
    return Table(rows)


def show_snapshot_list(
    snapshot_storage: Literal["all", "memory_mapped_file", "memory"] = "all",
    *,
    database: str | None = None,
    locator: str | os.PathLike[str] | None = None,
) -> Table:
    """`SNAPSHOT_NAME`, `STORAGE_TYPE` and `DB_NAME`, for every database or for one."""
    return Table(
        _native.list_snapshots(None if snapshot_storage == "all" else snapshot_storage, database, locator)
    )


def find_snapshot_symbols(
    snapshot_name: str = "VALUE",
    pattern: str = "%",
    *,
    discard_on_match: bool = False,
    allow_snapshot_absence: bool = False,
    **where: Unpack[Where],
) -> Table:
    """`SYMBOL_NAME` as `DB::SYMBOL`. In the pattern, % is any run, _ one character, and \\ escapes."""
    place = target(snapshot_name, where)
    reader = _open(place, allow_snapshot_absence)
    symbols = [] if reader is None else reader._symbols(selected(None, pattern, discard_on_match))
    return Table(_native.symbol_table([f"{place.database}::{symbol}" for symbol in symbols]))


def join_with_snapshot(
    table: Any,
    snapshot_name: str = "VALUE",
    *,
    symbol_name_field: str | None = None,
    symbol: str | None = None,
    join_keys: Names | None = None,
    prefix_for_output_ticks: str = "",
    snapshot_fields: Names | None = None,
    default_fields_for_outer_join: Mapping[str, Any] | None = None,
    last: int | None = None,
    as_of: str | None = None,
    allow_snapshot_absence: bool = False,
    **where: Unpack[Joining],
) -> Table:
    """Pairs each row with every stored tick of its symbol, all from one cut, and keeps the rows' order.

    `join_keys`, which must be the `group_by` fields, narrow that to its group; `last` to the newest ticks;
    `as_of` to the newest that is not after the time in that column. A row without a tick is dropped,
    unless there are `default_fields_for_outer_join`; an empty dict gives nulls.
    """
    place, defaults = target(snapshot_name, where, Joining, symbol), default_fields_for_outer_join
    batches = batches_of(table)
    if symbol is None and (first := batches.first_symbol(symbol_name_field)) and "::" in first:
        # It may only look as if it had a database.
        with contextlib.suppress(InvalidError):
            place = target(snapshot_name, where, Joining, first)
    arguments = {
        "symbol_name_field": symbol_name_field,
        "symbol": None if symbol is None else place.symbols[0],
        "join_keys": names(join_keys) or [],
        "prefix": prefix_for_output_ticks,
        "snapshot_fields": names(snapshot_fields),
        "defaults": None if defaults is None else list(defaults.items()),
        "last": last,
        "as_of": as_of,
        "may_be_absent": allow_snapshot_absence,
        "is_database_given": bool(where.get("database")),
        "times": times(where),
    }
    return Table(_native.join(place, batches, arguments))


def remove_snapshot(snapshot_name: str, **where: Unpack[Where]) -> None:
    """Deletes a snapshot for good."""
    _native.remove(target(snapshot_name, where))


def revert_snapshot(snapshot_name: str, **where: Unpack[Where]) -> None:
    """Brings back what a failed `ticksnap write --replace` from a stream had replaced."""
    _native.revert(target(snapshot_name, where))


def freeze_snapshot(snapshot_name: str, new_name: str, **where: Unpack[Where]) -> int:
    """Keeps a cut under a new name, where nothing changes it. Returns its number of ticks."""
    return _native.freeze(target(snapshot_name, where), target(new_name, where))


def verify_snapshot(snapshot_name: str, **where: Unpack[Where]) -> None:
    """Raises `DamagedError` unless the live file and the checkpoint are sound."""
    _native.verify(target(snapshot_name, where))


def alter_snapshot(
    snapshot_name: str,
    *,
    types: Mapping[str, str] | None = None,
    drop_fields: Names | None = None,
    rename: Mapping[str, str] | None = None,
    drop_before: Any = None,
    **options: Unpack[Stored],
) -> None:
    """Changes options or fields and keeps the ticks. `types` retypes fields, or adds nullable ones.

    `drop_before` drops each series whose newest tick is older than that time.
    """
    place, renamed = target(snapshot_name, options, Stored), list((rename or {}).items())
    _native.alter(place, WriterOptions.of(types, options), names(drop_fields) or [], renamed, drop_before)
