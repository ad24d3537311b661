"""Arguments that many calls share."""

import dataclasses
import datetime
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, SupportsIndex, TypeAlias, TypedDict

from . import _native
from ._errors import InvalidError

Names: TypeAlias = str | Iterable[str]
Seconds: TypeAlias = float | datetime.timedelta
Selected: TypeAlias = tuple[list[str] | None, str | None, bool]


class Where(TypedDict, total=False):
    """Which snapshot of a name is meant."""

    snapshot_storage: Literal["memory_mapped_file", "memory"]
    database: str | None
    default_db: str | None
    locator: str | os.PathLike[str] | None


class Stored(Where, total=False):
    """The options that `alter_snapshot` can change."""

    num_ticks: int | None
    reread_prevention_level: int | None
    dedup_field: Names | None
    dedup_ties: Literal["last", "first"] | None
    journal_ticks: int | None
    checkpoint_interval: Seconds | None


class Times(TypedDict, total=False):
    """How the times of a table are spelt, where they do not say so themselves."""

    time_format: str | None
    timezone: str | datetime.tzinfo | None
    date: str | datetime.date | None
    date_order: Literal["dmy", "mdy"] | None


class Reading(Times, total=False):
    """How the rows of a table become ticks."""

    symbol_name_field: str | None
    symbol: str | None
    time_field: str | tuple[str, str] | None
    merge: bool
    order: Literal["oldest-first", "newest-first"] | None


class Writing(Stored, total=False):
    """The options of a writer. docs/options.md describes each."""

    group_by: Names | None
    expected_symbols_per_time_series: int | None
    expected_groups_per_symbol: int | None
    keep_snapshot_after_query: bool
    allow_concurrent_writers: bool
    remove_snapshot_upon_start: bool | None


class Saving(Writing, Reading, total=False):
    """The options of `save_snapshot`."""


class Joining(Where, Times, total=False):
    """The options that `join_with_snapshot` shares with other calls."""


def times(options: Mapping[str, Any]) -> dict[str, str | None]:
    return {key: None if options.get(key) is None else str(options[key]) for key in Times.__annotations__}


def reading(options: Mapping[str, Any]) -> dict[str, Any]:
    """As the native module takes it."""
    time_field = options.get("time_field")
    return {
        **{key: options.get(key) for key in ("symbol_name_field", "symbol", "order")},
        "time_field": ",".join(time_field) if isinstance(time_field, tuple | list) else time_field,
        "merge": bool(options.get("merge")),
        "times": times(options),
    }


def refuse_unknown(options: Mapping[str, Any], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(
            f"unexpected keyword {min(unknown)!r}; besides its named arguments, it takes {', '.join(known.__annotations__)}"
        )


def names(given: Names | None) -> list[str] | None:
    """One name stands for a list of one, not for its letters."""
    return None if given is None else [given] if isinstance(given, str) else list(given)


def seconds(given: Seconds | None) -> float | None:
    if isinstance(given, str):
        raise TypeError(f"expected seconds or a timedelta, not {given!r}")
    return given.total_seconds() if isinstance(given, datetime.timedelta) else given


def selected(symbols: Names | None, pattern: str | None, discard_on_match: bool = False) -> Selected:
    if discard_on_match and pattern is None:
        raise InvalidError("invalid discard_on_match: it needs a pattern")
    return names(symbols), pattern, discard_on_match


def target(name: str, options: Where, known: type = Where, symbols: Names | None = None) -> _native.Target:
    """The snapshot that `options` mean. `known` lists the keywords that the caller takes."""
    refuse_unknown(options, known)
    storage = options.get("snapshot_storage", "memory_mapped_file")
    database, default_db = options.get("database"), options.get("default_db")
    return _native.Target(name, storage, database, default_db, options.get("locator"), names(symbols) or [])


@dataclasses.dataclass
class WriterOptions:
    """The options as the native module reads them."""

    schema: list[tuple[str, str]] | None
    num_ticks: int | None = None
    group_by: list[str] | None = None
    reread_prevention_level: int | None = None
    expected_symbols_per_time_series: int | None = None
    expected_groups_per_symbol: int | None = None
    keep_snapshot_after_query: bool = False
    allow_concurrent_writers: bool = False
    remove_snapshot_upon_start: bool | None = None
    dedup_field: list[str] | None = None
    dedup_ties: str | None = None
    journal_ticks: int | None = None
    checkpoint_interval: float | None = None

    @classmethod
    def of(cls, schema: Mapping[str, str] | None, options: Stored) -> "WriterOptions":
        result = cls(None if schema is None else list(schema.items()))
        for name, ty in result.schema or []:
            if not isinstance(ty, str):
                raise TypeError(f"the type of {name!r} is text, such as 'f64' or 'string[8]?', not {ty!r}")
        for option, value in options.items():
            if cls.__annotations__.get(option) == int | None and not isinstance(value, SupportsIndex | None):
                raise TypeError(f"{option} is an integer, not {value!r}")
            if isinstance(value, int) and value < 0:
                raise InvalidError(f"invalid {option}: it must not be negative")
            setattr(result, option, value)
        result.group_by, result.dedup_field = names(result.group_by), names(result.dedup_field)
        result.checkpoint_interval = seconds(result.checkpoint_interval)
        return result
