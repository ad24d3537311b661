"""Reading and following."""

from __future__ import annotations

import asyncio
import dataclasses
from typing import TYPE_CHECKING, Any, Literal

from . import _native, _options
from ._options import Names, Seconds, Where, seconds, selected
from ._table import Table
from ._values import Tick

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


@dataclasses.dataclass(frozen=True)
class Status:
    """The health of a feed. Ages are in seconds; `age` is that of its last write or heartbeat."""

    feed: Literal["live", "gap"]
    age: float | None
    heartbeat_age: float | None
    last_write_age: float | None
    checkpoint_age: float | None
    rate: int
    closed: bool
    restored: bool
    superseded: bool
    frozen: bool
    checkpoint_error: str | None


class Batch(Table):
    """What a follower delivers. Only the kinds "cut" and "ticks" have rows.

    "cut" is the whole state, and replaces what came before. One follows "lapped", which has `missed`,
    and "reset". "cleared" has the symbol and group of an emptied series in `cleared`.
    """

    kind: Literal["cut", "ticks", "cleared", "dedup_reset", "lapped", "reset"]
    missed: int
    cleared: dict[str, Any] | None


class Follower:
    """An endless iterator of `Batch`es, for `for` or `async for`."""

    def __init__(self, native: _native.Follower) -> None:
        self._native = native

    def poll(self) -> Batch | None:
        """The next batch, if there is one now."""
        return self.wait(0)

    def wait(self, timeout: Seconds | None = None) -> Batch | None:
        """The next batch, unless `timeout` passes first."""
        if (update := self._native.wait(seconds(timeout))) is None:
            return None
        kind, rows, missed, cleared = update
        batch = Batch(rows)
        batch.kind, batch.missed, batch.cleared = kind, missed, None
        if cleared is not None:
            batch.cleared = Table(cleared.select(["SYMBOL_NAME", *self._native.group_by()])).to_pylist()[0]
        return batch

    @property
    def cursor(self) -> str:
        """How far it has delivered. `Reader.follow(cursor=...)` carries on from there, in any process."""
        return self._native.cursor()

    def __iter__(self) -> Follower:
        return self

    def __next__(self) -> Batch:
        batch = self.wait()
        assert batch is not None
        return batch

    def __aiter__(self) -> Follower:
        return self

    async def __anext__(self) -> Batch:
        # Polling, not a thread, so that a cancelled task cannot take a batch with it.
        await asyncio.sleep(0)
        while (batch := self.poll()) is None:
            await asyncio.sleep(0.002)
        return batch


class Reader(_native.Reader):
    """Reads a snapshot without locks, and reopens it by itself if it is replaced.

    It can be shared by threads, pickled, and used after a fork. `wait` is how long to wait for the
    snapshot to be created; None is for ever. Its methods take bare symbols.
    """

    _target: _native.Target

    def __new__(
        cls, snapshot_name: str = "VALUE", *, wait: Seconds | None = 0, **where: Unpack[Where]
    ) -> Self:
        target = _options.target(snapshot_name, where)
        reader = super().__new__(cls, target, seconds(wait))
        reader._target = target
        return reader

    def __reduce__(self) -> tuple[Any, ...]:
        target = self._target
        where = {"database": target.database, "locator": target.locator, "snapshot_storage": target.storage}
        return _reopen, (target.name, where)

    def __repr__(self) -> str:
        return f"Reader({self._target.name!r}, database={self._target.database!r})"

    def last_n(self, symbol: str, count: int) -> list[Tick]:
        """Up to `count` of the last ticks of a symbol, oldest first."""
        return self.series(symbol).last_n(count)

    def series_in(self, symbol: str, group: Any) -> _native.Series:
        """As `series`, with the group as a tuple or list, or as its one value."""
        return self.series(symbol, *(group if isinstance(group, tuple | list) else [group]))

    def symbols(self, pattern: str | None = None, *, discard_on_match: bool = False) -> list[str]:
        """The symbols that have ticks, in order of first appearance."""
        return self._symbols(selected(None, pattern, discard_on_match))

    def cut(
        self, symbols: Names | None = None, *, pattern: str | None = None, last: int | None = None
    ) -> Table:
        """The series as they were at one moment: `SYMBOL_NAME`, the fields and `TICK_TIME`."""
        return Table(self._read(selected(symbols, pattern), last, False))

    def scan(
        self, symbols: Names | None = None, *, pattern: str | None = None, last: int | None = None
    ) -> Table:
        """As `cut`, but each series is as of its own moment, and no writer can outrun it."""
        return Table(self._read(selected(symbols, pattern), last, True))

    def status(self) -> Status:
        """The health of the feed."""
        return Status(*self._status())

    def follow(
        self,
        symbols: Names | None = None,
        *,
        pattern: str | None = None,
        new_only: bool = False,
        conflate: bool = False,
        cursor: str | None = None,
        max_sleep: Seconds | None = None,
    ) -> Follower:
        """A cut, and then every tick; or only what comes after now, or after `cursor`.

        With `conflate`, it gives the newest tick of each series that has changed, and is never lapped.
        """
        selection = selected(symbols, pattern)
        return Follower(_native.Follower(self, selection, new_only, conflate, cursor, seconds(max_sleep)))


def _reopen(name: str, where: Where) -> Reader:
    return Reader(name, **where)
