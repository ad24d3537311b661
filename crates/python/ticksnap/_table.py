"""Tables in and out. No library is imported unless its table is given or asked for."""

import datetime
import html
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native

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
        frame = table.to_pandas(split_blocks=True, use_threads=False)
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
    if hasattr(table, "__arrow_c_stream__"):
        return _native.Batches.from_capsule(table.__arrow_c_stream__())
    if isinstance(table, Mapping):
        for name, column in table.items():
            if isinstance(column, str | bytes) or not isinstance(column, Iterable):
                raise TypeError(f"column {name!r} is {column!r:.40}, not a list of values")
        return _native.Batches.from_columns([(str(name), column) for name, column in table.items()])
    raise TypeError(f"expected a DataFrame, an Arrow table or a dict of columns, not {type(table).__name__}")


def _from_pandas(frame: Any, may_be_nan: Callable[[str], bool]) -> _native.Batches:
    """An index with a name becomes a column, and one of times without a name becomes `TICK_TIME`."""
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns = [
        (level.name or "TICK_TIME", level) for level in levels if level.name or level.dtype.kind == "M"
    ]
    columns = [(str(name), column) for name, column in columns if name not in frame.columns]
    columns += [(str(name), column) for name, column in frame.items()]
    floats = {name for name, column in columns if column.dtype.kind == "f" and may_be_nan(name)}
    try:
        import pyarrow
    except ImportError:
        plain = [(name, column if name in floats else _nulls_as_none(column)) for name, column in columns]
        return _native.Batches.from_columns(plain)
    arrays = [pyarrow.array(column, from_pandas=name not in floats) for name, column in columns]
    return batches_of(pyarrow.table(arrays, names=[name for name, _ in columns]))


def _nulls_as_none(column: Any) -> list[Any]:
    return [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
