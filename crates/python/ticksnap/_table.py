"""Tables in and out. No library is imported unless its table is given or asked for."""

import datetime
import html
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native
from ._errors import InvalidError

_SHOWN = 10


class Table:
    """An Arrow table. Anything that takes `__arrow_c_stream__` can use it without a copy."""

    def __init__(self, batches: _native.Batches) -> None:
        self._batches = batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._batches.capsule()

    def __len__(self) -> int:
        return len(self._batches)

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in order."""
        return [name for name, _, _ in self._batches.describe()]

    def __getitem__(self, name: str) -> list[Any]:
        """A column as a list. Times are integers of nanoseconds, which a datetime could not hold."""
        return self._batches.select([name]).column(0, len(self))

    def to_pydict(self) -> dict[str, list[Any]]:
        """Every column as a list, by name."""
        return {name: self._batches.column(index, len(self)) for index, name in enumerate(self.column_names)}

    def to_pylist(self) -> list[dict[str, Any]]:
        """Every row as a dict."""
        columns = self.to_pydict()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def to_pyarrow(self) -> Any:
        """A `pyarrow.Table`."""
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self).read_all()

    def to_polars(self) -> Any:
        """A `polars.DataFrame`."""
        import polars

        return polars.DataFrame(self)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. Numbers with nulls keep their type and digits, rather than become NaN."""
        import pandas

        try:
            table = self.to_pyarrow()
        except ImportError:
            return pandas.DataFrame(
                {name: self._pandas_column(name, *rest) for name, *rest in self._batches.describe()}
            )
        # Arrow would lend its own memory, which pandas could not assign to.
        frame = table.to_pandas(split_blocks=True, use_threads=False).copy()
        for name, is_time, has_null in self._batches.describe():
            if has_null and not is_time:
                frame[name] = pandas.arrays.ArrowExtensionArray(table[name])
        return frame

    def _pandas_column(self, name: str, is_time: bool, has_null: bool) -> Any:
        import pandas

        if is_time:
            return pandas.to_datetime(pandas.array(self[name], dtype="Int64"), unit="ns", utc=True)
        return pandas.Series(self[name], dtype=object if has_null else None)

    def _head(self) -> list[list[str]]:
        """The names, and then the first rows, as text."""
        columns = [
            [_printable(name), *(_cell(value, is_time) for value in self._batches.column(index, _SHOWN))]
            for index, (name, is_time, _) in enumerate(self._batches.describe())
        ]
        return [list(row) for row in zip(*columns, strict=True)]

    def _footer(self) -> str:
        return f"{len(self):,} rows" + (f", the first {_SHOWN} shown" if len(self) > _SHOWN else "")

    def __repr__(self) -> str:
        rows = self._head()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join([*("  ".join(map(str.rjust, row, widths)) for row in rows), f"({self._footer()})"])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        names, *rows = self._head()
        body = "".join(row("td", cells) for cells in rows)
        return f"<table><thead>{row('th', names)}</thead><tbody>{body}</tbody></table><small>{self._footer()}</small>"


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _cell(value: Any, is_time: bool) -> str:
    if is_time and value is not None:
        seconds, fraction = divmod(value, 10**9)
        whole = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)
        return f"{whole.isoformat()}.{fraction:09}Z"
    return "null" if value is None else _printable(str(value))


def batches_of(table: Any, merge: bool = False, schema: Mapping[str, str] | None = None) -> _native.Batches:
    """A pandas, Polars or PyArrow table, anything else with `__arrow_c_stream__`, or a dict of columns.

    NaN is also how pandas says that a value is missing. It stays a NaN only among floats that `schema`
    does not make anything else, and not in a `merge`, where it would replace a price.
    """
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        return _from_pandas(table, lambda name: not merge and (schema or {}).get(name, "f").startswith("f"))
    polars = sys.modules.get("polars")
    if polars and isinstance(table, polars.DataFrame):
        # Polars gives a column of nulls a buffer that Arrow's interface does not allow.
        blank = [name for name, dtype in table.schema.items() if dtype == polars.Null]
        table = table.cast(dict.fromkeys(blank, polars.Boolean)) if blank else table
        return _native.Batches.from_capsule(table.__arrow_c_stream__()).amended(None, blank)
    if hasattr(table, "__arrow_c_stream__"):
        return _native.Batches.from_capsule(table.__arrow_c_stream__())
    if isinstance(table, Mapping):
        for name, column in table.items():
            if isinstance(column, str | bytes) or not isinstance(column, Iterable):
                raise TypeError(f"column {name!r} is {column!r:.40}, not a list of values")
        return _from_values([(str(name), column) for name, column in table.items()])
    raise TypeError(f"expected a DataFrame, an Arrow table or a dict of columns, not {type(table).__name__}")


def _from_values(columns: Iterable[tuple[str, Iterable[Any]]]) -> _native.Batches:
    lists = [(name, list(column)) for name, column in columns]
    return _native.Batches.from_columns([(name, values, _is_local(name, values)) for name, values in lists])


def _is_local(name: str, values: list[Any]) -> bool:
    """Whether the times among `values`, if there are any, have no zone."""
    if not isinstance(next((value for value in values if value is not None), None), datetime.datetime):
        return True
    times = (value for value in values if isinstance(value, datetime.datetime))
    zoned = {time.tzinfo is not None for time in times if type(time).__name__ != "NaTType"}
    if len(zoned) > 1:
        raise InvalidError(f"invalid column: {name!r} has times both with and without a zone")
    return zoned != {True}


def _from_pandas(frame: Any, may_be_nan: Callable[[str], bool]) -> _native.Batches:
    columns, time = _index_columns(frame)
    columns += [(str(name), column) for name, column in frame.items()]
    for name, column in columns:
        if str(column.dtype).startswith("period"):
            raise InvalidError(
                f"invalid column: {name!r} holds periods, which have a start and an end; "
                "choose one with to_timestamp()"
            )
    floats = {name for name, column in columns if column.dtype.kind == "f" and may_be_nan(name)}
    try:
        import pyarrow
    except ImportError:
        plain = [(name, column if name in floats else _nulls_as_none(column)) for name, column in columns]
        return _from_values(plain).amended(time, [])

    def array(name: str, column: Any) -> Any:
        # PyArrow would cut such times to microseconds, and give them all the first one's zone.
        if column.dtype == object and _inferred(column) in ("datetime", "datetime64"):
            return Table(_from_values([(name, _nulls_as_none(column))])).to_pyarrow()[0]
        return pyarrow.array(column, from_pandas=name not in floats)

    table = pyarrow.table([array(*column) for column in columns], names=[name for name, _ in columns])
    return batches_of(table).amended(time, [])


def _index_columns(frame: Any) -> tuple[list[tuple[str, Any]], str | None]:
    """The levels of an index that say something, and the name of the one that is the time.

    A level with no name is left out only if it just numbers or labels the rows.
    """
    columns, times = [], []
    for number in range(frame.index.nlevels):
        level = frame.index.get_level_values(number)
        is_time = level.dtype.kind == "M" or _inferred(level) in ("datetime", "date", "period")
        name = "TICK_TIME" if level.name is None and is_time else level.name
        if name is None and _inferred(level) in ("string", "integer", "floating"):
            name = "index" if _from_values([("index", level[:64])]).looks_like_time() else None
        if name is None:
            continue
        if name in frame.columns:
            if level.equals(type(level)(frame[name])) or not is_time:
                continue
            raise InvalidError(
                f"invalid column: the index and a column are both {name!r}; rename or drop one"
            )
        columns.append((str(name), level))
        times += [str(name)] * is_time
    return columns, times[0] if len(times) == 1 else None


def _inferred(column: Any) -> str:
    import pandas

    return str(pandas.api.types.infer_dtype(column, skipna=True))


def _nulls_as_none(column: Any) -> list[Any]:
    return [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
