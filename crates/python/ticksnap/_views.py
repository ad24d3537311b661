"""Tables that follow a snapshot. Each does its work when it is called, not in a thread of its own."""

from typing import Any, Literal

from . import _native
from ._errors import NotFoundError
from ._options import Names, Seconds, names, seconds, selected
from ._reader import Reader
from ._table import Table, batches_of


class TriggeredSnapshot:
    """A copy of `source`, taken `every` so often, on each tick of `trigger`, or only by `fire()`.

    The copy is stamped with the trigger's fields, or with `Timestamp`; `stamp_cols` picks and renames
    them ("NEW=OLD"). `initial` takes the first copy at once. `incremental` restamps only the rows that
    were written since the last. `history` keeps every copy.
    """

    def __init__(
        self,
        source: Reader,
        *,
        every: Seconds | None = None,
        trigger: Reader | None = None,
        stamp_cols: Names | None = None,
        initial: bool = False,
        incremental: bool = False,
        history: bool = False,
        symbols: Names | None = None,
        pattern: str | None = None,
    ) -> None:
        clock, modes = (seconds(every), trigger), (initial, incremental, history)
        self._native = _native.TriggeredSnapshot(
            source, selected(symbols, pattern), clock, names(stamp_cols), modes
        )

    def fire(self) -> None:
        """Takes a copy now."""
        self._native.fire()

    def wait(self, timeout: Seconds | None = None) -> bool:
        """Waits for the trigger, and says whether it fired."""
        return self._native.wait(seconds(timeout))

    def table(self) -> Table:
        """The table, after firing if that is due."""
        self._native.wait(0)
        return Table(self._native.table())


class RingTable:
    """The last `capacity` ticks of any symbols, in order of arrival. With `initialize`, a cut comes first."""

    def __init__(
        self,
        source: Reader,
        capacity: int,
        *,
        initialize: bool = True,
        symbols: Names | None = None,
        pattern: str | None = None,
    ) -> None:
        self._native = _native.RingTable(source, selected(symbols, pattern), max(capacity, 0), initialize)

    def wait(self, timeout: Seconds | None = None) -> bool:
        """Waits for a change, and says whether there was one."""
        return self._native.wait(seconds(timeout))

    def table(self) -> Table:
        """The rows as of now, oldest first."""
        return Table(self._native.table())

    @property
    def missed(self) -> int:
        """How many ticks it has missed by being lapped. It starts again from a cut each time."""
        return self._native.missed()


class Blink:
    """Only the ticks since the last call. If some were missed, one call raises `OutrunError`."""

    def __init__(self, source: Reader, *, symbols: Names | None = None, pattern: str | None = None) -> None:
        self._native = _native.Blink(source, selected(symbols, pattern))

    def poll(self) -> Table:
        """The new ticks, if any."""
        return self.wait(0)

    def wait(self, timeout: Seconds | None = None) -> Table:
        """The new ticks, once there is one or `timeout` has passed."""
        return Table(self._native.wait(seconds(timeout)))


class Variable:
    """A named table in this process, which starts empty and outlives this object."""

    def __init__(
        self, name: str, mode: Literal["append", "overwrite", "upsert"] = "append", key: Names | None = None
    ) -> None:
        self._native = _native.Variable(name, mode, names(key) or [])

    @classmethod
    def get(cls, name: str) -> "Variable":
        """The variable that was made under `name`, with what it holds."""
        if (native := _native.Variable.get(name)) is None:
            raise NotFoundError(f"there is no variable {name!r}")
        variable = cls.__new__(cls)
        variable._native = native
        return variable

    def write(self, table: Any) -> None:
        """Takes in a table: adds its rows, keeps it alone, or replaces rows by `key`."""
        self._native.write(batches_of(table))

    def table(self) -> Table | None:
        """What it holds, unless nothing has been written."""
        batches = self._native.table()
        return None if batches is None else Table(batches)
