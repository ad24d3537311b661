"""The last N market-data ticks per symbol, in memory-mapped files that any process reads without locks."""

from ._errors import (
    AccessError,
    BusyError,
    DamagedError,
    Error,
    InvalidError,
    NotFoundError,
    OutrunError,
    StateError,
    StorageError,
)
from ._functions import (
    alter_snapshot,
    find_snapshot_symbols,
    freeze_snapshot,
    join_with_snapshot,
    read_snapshot,
    remove_snapshot,
    revert_snapshot,
    save_snapshot,
    show_snapshot_list,
    verify_snapshot,
)
from ._native import Series, SeriesId, __version__
from ._reader import Batch, Follower, Reader, Status
from ._table import Table
from ._values import Tick
from ._views import Blink, RingTable, TriggeredSnapshot, Variable
from ._writer import Saved, Writer

__all__ = [
    "AccessError", "Batch", "Blink", "BusyError", "DamagedError", "Error", "Follower", "InvalidError",
    "NotFoundError", "OutrunError", "Reader", "RingTable", "Saved", "Series", "SeriesId", "StateError",
    "Status", "StorageError", "Table", "Tick", "TriggeredSnapshot", "Variable", "Writer", "__version__",
    "alter_snapshot", "find_snapshot_symbols", "freeze_snapshot", "join_with_snapshot", "read_snapshot",
    "remove_snapshot", "revert_snapshot", "save_snapshot", "show_snapshot_list", "verify_snapshot",
]  # fmt: skip
