"""Single ticks, and the values that the native module does not know by itself."""

import collections
import datetime
import functools
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ._errors import InvalidError

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


class Tick(tuple[Any, ...]):
    """A named tuple of a tick's fields, then its `time` in nanoseconds and its `number` in its series.

    `tick["any name"]` reaches every field. If one is called `time`, the tick's own is `TICK_TIME`.
    """

    __slots__ = ()
    _names: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.to_dict()[key]
        return tuple.__getitem__(self, key)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_tick, (self._names, tuple(self))

    @property
    def TICK_TIME(self) -> int:
        """Nanoseconds since the epoch, UTC."""
        return int(self[-2])

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, and `TICK_TIME`."""
        return dict(zip((*self._names, "TICK_TIME"), self, strict=False))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


@functools.cache
def tick_type(names: tuple[str, ...]) -> type[Tick]:
    fields = collections.namedtuple("Tick", [*names, "time", "number"], rename=True)  # type: ignore[misc]
    return type("Tick", (Tick, fields), {"__slots__": (), "_names": names, "__module__": "ticksnap"})


def _restore_tick(names: tuple[str, ...], values: tuple[Any, ...]) -> Tick:
    return tuple.__new__(tick_type(names), values)


def date_of(days: int) -> datetime.date:
    return _EPOCH.date() + datetime.timedelta(days)


def describe(value: Any) -> tuple[str, Any]:
    """A kind and a content, in terms that the native module knows. A time without a zone is UTC."""
    kind = type(value).__name__
    if kind in ("NaTType", "NAType") or (kind == "datetime64" and str(value) == "NaT"):
        return "plain", None
    if isinstance(value, datetime.datetime):
        aware = value if value.utcoffset() is not None else value.replace(tzinfo=datetime.timezone.utc)
        microseconds = datetime.datetime.__sub__(aware, _EPOCH) // datetime.timedelta(microseconds=1)
        return "timestamp", microseconds * 1000 + getattr(value, "nanosecond", 0)
    if isinstance(value, datetime.date):
        return "date", (value - _EPOCH.date()).days
    if isinstance(value, Decimal):
        exponent = value.as_tuple().exponent
        return "decimal", (str(value), min(38, max(0, -exponent)) if isinstance(exponent, int) else 0)
    if isinstance(value, bytearray | memoryview):
        return "plain", bytes(value)
    if kind == "datetime64" and isinstance(value.item(), int):
        return "timestamp", _nanoseconds(value)
    if (
        kind != "timedelta64"
        and hasattr(value, "tolist")
        and type(plain := value.tolist()) is not type(value)
    ):
        return "plain", plain
    if isinstance(value, list | tuple) and not any(isinstance(item, list | tuple) for item in value):
        return "numbers", value
    raise TypeError(f"no field can hold a {kind}: {value!r:.80}")


def _nanoseconds(time: Any) -> int:
    """Of a `numpy.datetime64`, whose own conversion wraps around or rounds without a word."""
    exact = time.astype("datetime64[ns]")
    if exact.astype(time.dtype).view("int64") != time.view("int64"):
        raise InvalidError(
            f"invalid value: {time} is outside the years 1678 to 2261, or finer than a nanosecond"
        )
    return int(exact.view("int64"))
