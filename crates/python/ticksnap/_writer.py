"""Writing."""

from __future__ import annotations

import atexit
import contextlib
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native, _options
from ._errors import StateError
from ._options import Reading, Seconds, WriterOptions, Writing, seconds
from ._table import batches_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_WRITERS: weakref.WeakSet[Writer] = weakref.WeakSet()


class Saved(NamedTuple):
    """Rows that became ticks, rows that dedup dropped, and the series in the snapshot."""

    stored: int
    dropped: int
    series: int


class Writer(_native.Writer):
    """Appends to a snapshot. One that is left open is closed when the interpreter exits.

    `schema` gives the type of each field of a new snapshot, such as "f64", "string[8]" or, for one that
    may be None, "i64?". `wait` is how long to stand by for another writer to go; None is for ever.
    """

    def __new__(
        cls,
        snapshot_name: str = "VALUE",
        schema: Mapping[str, str] | None = None,
        *,
        wait: Seconds | None = 0,
        **options: Unpack[Writing],
    ) -> Self:
        target = _options.target(snapshot_name, options, Writing)
        writer = super().__new__(cls, target, WriterOptions.of(schema, options), seconds(wait))
        _WRITERS.add(writer)
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def series_in(self, symbol: str, group: Any) -> _native.SeriesId:
        """As `series`, with the group as a tuple or list, or as its one value."""
        return self.series(symbol, *(group if isinstance(group, tuple | list) else [group]))

    def write_table(self, table: Any, **options: Unpack[Reading]) -> Saved:
        """Appends every row of a table, as `save_snapshot` does."""
        _options.refuse_unknown(options, Reading)
        how = _options.reading(options)
        return Saved(*self._write_table(batches_of(table, how["merge"], self.schema), how))


def _close(writer: Writer) -> None:
    # One that came through a fork is its parent's to close.
    with contextlib.suppress(StateError):
        writer.close()


@atexit.register
def _close_all() -> None:
    with contextlib.ExitStack() as each_even_if_another_fails:
        for writer in list(_WRITERS):
            each_even_if_another_fails.callback(_close, writer)
